"""DEBUGINFOD_URLS, against a server of the test's own."""

import http.server
import json
import socket
import threading

import pytest
from shipping import Shipment, check_named, check_unnamed
from support import PATIENCE, TAPLINE, free_port, wait_until

pytestmark = pytest.mark.daemon


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        _, _, build_id, _ = self.path.split("/")
        server.asked.append(build_id)
        if build_id not in server.files:
            return self.send_error(404)
        body = server.files[build_id].read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:1000])
        if server.goes_on.wait(PATIENCE) and not server.is_closed:
            self.wfile.write(body[1000:])

    def log_message(self, *_):
        pass


@pytest.fixture
def app(tapline, build):
    return Shipment(build("shipped.c"), tapline.folder / "one")


@pytest.fixture
def server(tapline, app):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.goes_on, server.is_closed = {app.build_id: app.debug}, [], threading.Event(), False
        server.goes_on.set()
        server.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "DEBUGINFOD_CACHE_PATH": str(tapline.folder / "cache"), "no_proxy": "*"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.is_closed = True
        server.goes_on.set()
        server.shutdown()


def test_only_the_environment_of_the_command_counts(tapline, app, server):
    tapline.start_daemon(env=server.env)
    check_unnamed(tapline.profile(app.program, options=["-o", "app.tap"]))
    check_named(tapline.report("--symbols", app.debug))
    assert not server.asked
    for target in "s1", "app.tap":
        check_named(tapline.report(target, env=server.env))
    assert "new_page" in tapline("top", env=server.env).stdout
    assert server.asked.count(app.build_id) == 1
    check_unnamed(tapline.report())


def test_a_local_file_is_preferred(tapline, app, server):
    check_named(tapline.profile(app.unstripped, env=server.env))
    check_named(tapline.profile(app.program, options=["--symbols", app.debug], env=server.env))
    assert app.build_id not in server.asked


def test_a_download_shows_progress_and_holds_up_no_other_run(tapline, app, server):
    tapline.start_daemon()
    server.goes_on.clear()
    (tapline.folder / "known").write_text("leak:^lose$\n")
    log = tapline.folder / "log"
    with log.open("w") as errors:
        gate = "--fail-on-leak", "--suppressions", "known"
        slow = tapline.spawn(TAPLINE, "run", *gate, "--", app.program, env={**server.env, "DEBUGINFOD_TIMEOUT": "0"}, stderr=errors)
    wait_until(lambda: app.build_id in server.asked and "downloading the symbols of app: " in log.read_text())
    check_named(tapline.profile(app.unstripped, options=["--leaks"]))
    assert slow.poll() is None
    server.goes_on.set()
    assert slow.wait(PATIENCE) == 0
    check_named(tapline.report("s1"))


@pytest.mark.parametrize("limit, is_mute", [("DEBUGINFOD_TIMEOUT", True), ("DEBUGINFOD_TIMEOUT", False), ("DEBUGINFOD_MAXTIME", False)])
def test_a_server_that_stalls_is_given_up(tapline, app, server, limit, is_mute):
    server.goes_on.clear()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        urls = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{mute.getsockname()[1]}"} if is_mute else {}
        report = tapline.profile(app.program, env={**server.env, **urls, limit: "2" if is_mute else "1"})
    check_unnamed(report)
    (warning,) = report["session"]["warnings"]
    assert "gave up downloading the symbols of" in warning and limit in warning
    server.goes_on.set()
    check_named(tapline.report(env=server.env))


def test_a_wrong_file_and_a_dead_server(tapline, app, build, server):
    server.files[app.build_id] = build("shipped.c", "-DCACHED=5", "-O1")
    tapline("run", "-q", "--", app.program)
    done = tapline("report", "--json", env=server.env)
    check_unnamed(json.loads(done.stdout))
    assert f"refused {tapline.folder}/cache/{app.build_id}/debuginfo" in done.stderr
    dead = {**server.env, "DEBUGINFOD_URLS": f"http://127.0.0.1:{free_port()}", "DEBUGINFOD_CACHE_PATH": str(tapline.folder / "empty")}
    assert tapline("report", env=dead).stderr.count("cannot download the symbols of") == 1


def test_a_server_that_sends_part_of_a_file(tapline, app, server):
    tapline("run", "-q", "--", app.program)
    app.debug.write_bytes(app.debug.read_bytes()[:-100])
    assert "it is cut short; delete it" in tapline("report", env=server.env).stderr
    server.goes_on.clear()
    server.is_closed = True
    log = tapline.folder / "log"
    with log.open("w") as errors:
        report = tapline.spawn(TAPLINE, "report", env={**server.env, "DEBUGINFOD_CACHE_PATH": str(tapline.folder / "empty")}, stderr=errors)
    wait_until(lambda: "1000 B of" in log.read_text())
    server.goes_on.set()
    assert report.wait(PATIENCE) == 0 and "the server broke off" in log.read_text()


def test_a_system_without_the_library(tapline, app, server):
    tapline("run", "-q", "--", app.program)
    (tapline.folder / "libdebuginfod.so.1").touch()
    done = tapline("report", env={**server.env, "LD_LIBRARY_PATH": str(tapline.folder)})
    assert "app+0x" in done.stdout and "no server is asked without libdebuginfod" in done.stderr
