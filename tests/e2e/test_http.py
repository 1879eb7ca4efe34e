"""`taplined --http`. Prometheus and pprof themselves read it in tests/interop."""

import base64
import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from exports import TOKEN, Server
from support import PATIENCE, TAPLINE, TAPLINED, free_port, reader_of, wait_until

pytestmark = pytest.mark.daemon


@pytest.fixture
def server(tapline):
    return Server(tapline)


def basic(password):
    return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()


def request_for(path):
    return f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()


def connect(server):
    host, port = server.address.split(":")
    return socket.create_connection((host, int(port)), PATIENCE)


def ask_for_cpu(server):
    """Returns the connection, with the request under way."""
    connection = connect(server)
    connection.sendall(request_for("/debug/pprof/profile?seconds=600"))
    return connection


def samples_cpu(tapline):
    return "cpu" in tapline.sessions()[0]["enabled"]


def test_every_page_needs_the_token(server):
    pages = server.get("/").split()
    assert {"/metrics", "/discovery", "/debug/pprof/heap", "/debug/pprof/profile"} < set(pages)
    for page in *pages, "/nonesuch":
        for wrong in None, "Bearer ", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", basic(""), basic("x"), "Basic !":
            assert "token" in server.get(page, 401, wrong)
    assert server.get("/discovery", authorization=basic(TOKEN)) == "[]\n"


def test_metrics_are_those_of_the_report(tapline, server, puppet):
    program = tapline.puppet(puppet)
    program.do("hold 10 100")
    program.do("free 3")
    program.do("churn 5 8")
    labels = f'{{session="s1",pid="{program.pid}",program="puppet"}}'
    every, own = server.metrics(), server.metrics("?session=s1")
    expected = {"allocations_total": 15, "allocated_bytes_total": 1040, "live_blocks": 7, "live_bytes": 700}
    for name, value in {**expected, "peak_bytes": 1000, "session_complete": 1}.items():
        assert every[f"tapline_{name}{labels}"] == own[f"tapline_{name}"] == value
    assert "tapline_cpu_samples_total" not in own
    tapline("disable", "s1", "alloc")
    assert (own["tapline_session_partly_measured"], server.metrics("?session=s1")["tapline_session_partly_measured"]) == (0, 1)
    tapline.report()
    status = Path(f"/proc/{reader_of(tapline.daemon_pid())}/status").read_text()
    reader_bytes = int(status.split("VmRSS:")[1].split()[0]) * 1024
    assert tapline.json("status")["reader_rss_bytes"] == server.metrics()["tapline_reader_rss_bytes"] == reader_bytes
    (group,) = json.loads(server.get("/discovery"))
    assert group["targets"] == [server.address] and group["labels"]["__param_session"] == "s1"

    program.finish()
    assert server.get("/discovery") == "[]\n" and not any("{" in series for series in server.metrics())
    assert "has ended" in server.get("/metrics?session=s1", 404)
    assert b"inuse_space" in server.get("/debug/pprof/heap?session=s1")


@pytest.mark.parametrize("session, script", [("s1", "{}"), ("s2", "({}) & wait")], ids=["parent", "child"])
def test_metrics_count_cpu_samples(tapline, server, session, script):
    script = script.format("echo; while :; do :; done")
    tapline.spawn(TAPLINE, "run", "-q", "--enable", "+cpu", "sh", "-c", script).stdout.readline()
    wait_until(lambda: tapline.report(session)["cpu"]["samples"])
    before = tapline.report(session)["cpu"]["samples"]
    scraped = server.metrics(f"?session={session}")["tapline_cpu_samples_total"]
    assert before <= scraped <= tapline.report(session)["cpu"]["samples"]


def test_series_are_bounded(tapline, server):
    shell = tapline.spawn(TAPLINE, "run", "-q", "sh", "-c", "for i in $(seq 260); do sleep 600 & done; echo; wait")
    shell.stdout.readline()
    wait_until(lambda: server.metrics()["tapline_sessions_omitted"] == 5)
    wait_until(lambda: len(json.loads(server.get("/discovery"))) == 256)
    wait_until(lambda: sum(series.startswith("tapline_live_bytes{") for series in server.metrics()) == 256)


@pytest.mark.parametrize(
    "path, status, cause",
    [
        ("/debug/pprof/heap?session=s9", 404, "no session"),
        ("/debug/pprof/heap?session=%0a%ff", 404, "'?\ufffd'"),
        ("/debug/pprof/heap?seconds=soon", 400, "from 0 to 600"),
        ("/debug/pprof/profile?seconds=601", 400, "from 0 to 600"),
        ("/debug/pprof/profile?seconds=1", 404, "has ended"),
        ("/debug/pprof/heap?seconds=1", 404, "has ended"),
        ("/debug/pprof/goroutine", 404, "no such page"),
    ],
)
def test_a_bad_request_is_told_why(tapline, server, path, status, cause):
    tapline.profile("true")
    assert cause in server.get(path, status)


def test_only_reading_is_served(server):
    assert "only GET" in server.get("/metrics", 405, method="DELETE")
    assert server.get("/metrics", method="HEAD") == ""


def test_cpu_is_sampled_only_while_a_scraper_waits(tapline, server, puppet):
    tapline.puppet(puppet)
    with ask_for_cpu(server):
        wait_until(lambda: samples_cpu(tapline))
        assert b"nanoseconds" in server.get("/debug/pprof/profile?seconds=0.01")
        assert samples_cpu(tapline)
    wait_until(lambda: not samples_cpu(tapline))

    tapline("enable", "s1", "cpu")
    server.get("/debug/pprof/profile?seconds=0.01")
    assert samples_cpu(tapline)


def test_a_scraper_that_leaves_with_a_second_request_unread_is_noticed(tapline, server, puppet):
    tapline.puppet(puppet)
    with ask_for_cpu(server) as connection:
        wait_until(lambda: samples_cpu(tapline))
        connection.sendall(request_for("/metrics"))
        assert "tapline" in server.get("/metrics") and samples_cpu(tapline)
    wait_until(lambda: not samples_cpu(tapline))


def test_open_connections_and_waiting_scrapers_have_no_thread(tapline, puppet):
    server = Server(tapline, "--workers", "2")
    tapline.puppet(puppet)
    with contextlib.ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(ask_for_cpu(server))
            idle = stack.enter_context(connect(server))
            idle.sendall(request_for("/"))
            assert idle.recv(12) == b"HTTP/1.1 200"
        wait_until(lambda: samples_cpu(tapline) and len(os.listdir(f"/proc/{server.process.pid}/task")) < 10)
    wait_until(lambda: not samples_cpu(tapline))


def test_sigterm_stops_the_daemon_in_the_middle_of_a_request(tapline, server, puppet):
    program = tapline.puppet(puppet)
    program.do("hold 10 100")
    with ask_for_cpu(server):
        wait_until(lambda: samples_cpu(tapline))
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(PATIENCE) == 0
    assert program.do("hold 1 1") and tapline.report("s1")["alloc"]["live_bytes"] == 1000


def test_a_stop_switches_off_the_sampling_that_a_scraper_began_on_another_machine(tapline, puppet):
    address = f"tcp:127.0.0.1:{free_port()}"
    server = Server(tapline, "--listen", address)
    program = tapline.puppet(puppet, "--connect", address, env={"TAPLINE_TOKEN": TOKEN})
    wait_until(tapline.sessions)
    with ask_for_cpu(server):
        wait_until(lambda: samples_cpu(tapline))
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(PATIENCE) == 0
    assert program.do("hold 1 1") and not samples_cpu(tapline)


def test_sigterm_stops_the_daemon_while_requests_keep_coming(tapline):
    request = request_for("/metrics?session=none")
    for _ in range(3):
        server = Server(tapline)
        with contextlib.ExitStack() as stack:
            scrapers = [stack.enter_context(connect(server)) for _ in range(16)]
            server.process.send_signal(signal.SIGSTOP)
            for scraper in scrapers:
                scraper.sendall(request * 200)
            server.process.send_signal(signal.SIGCONT)
            assert scrapers[-1].recv(1)
            server.process.send_signal(signal.SIGTERM)
            assert server.process.wait(PATIENCE) == 0


def test_an_address_that_cannot_be_served_is_an_error(tapline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, status, cause in (taken.getsockname()[1], 1, "already in use"), ("/tmp/x", 2, "takes IP:PORT"):
            command = [TAPLINED, "--http", str(address)]
            done = subprocess.run(command, env=tapline.env, capture_output=True, text=True, timeout=PATIENCE)
            assert done.returncode == status and cause in done.stderr


def test_lock_waits_are_in_seconds(tapline, server, build):
    program = tapline.spawn(TAPLINE, "run", "-q", build("contention.c"), "on_request")
    program.stdin.write("\n\n")
    program.stdin.flush()
    assert [program.stdout.readline() for _ in range(2)] == ["held\n", "free\n"]
    metrics, locks = server.metrics("?session=s1"), tapline.report()["locks"]
    assert metrics["tapline_lock_contentions_total"] == locks["contentions"] == 1
    assert metrics["tapline_lock_wait_seconds_total"] == pytest.approx(locks["wait_ns"] / 1e9)


def test_a_scrape_has_every_process_that_began_before_it(tapline, server, puppet):
    program = tapline.puppet(puppet)
    with contextlib.closing(http.client.HTTPConnection(server.address, timeout=PATIENCE)) as scraper:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        scraper.request("GET", "/", headers=headers)
        scraper.getresponse().read()
        server.process.send_signal(signal.SIGSTOP)
        children = [program.do("fork") for _ in range(8)]
        scraper.request("GET", f"/metrics?session={children[-1]}", headers=headers)
        server.process.send_signal(signal.SIGCONT)
        assert scraper.getresponse().status == 200
