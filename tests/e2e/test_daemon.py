"""The daemon's life, its store and its control protocol."""

import json
import os
import signal
import socket

import pytest
from support import PATIENCE, TAPLINE, free_port, is_gone, site, stopped, wait_until

pytestmark = pytest.mark.daemon


def exchange(connection, text, pieces=1):
    data = text.encode() + b"\n"
    for start in range(0, len(data), -(-len(data) // pieces)):
        connection.sendall(data[start : start - (-len(data) // pieces)])
    return json.loads(connection.makefile().readline())


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": "x", "method": method, "params": params})


def kill_daemon(tapline):
    pid = tapline.daemon_pid()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: is_gone(pid))


def test_sessions_outlive_the_daemon_and_ids_are_not_reused(tapline, build):
    before = tapline.profile(build("known.c"))
    tapline.profile("true")
    tapline("rm", "s2")
    tapline("shutdown")
    assert tapline.report() == before
    assert tapline.profile("true")["session"]["id"] == "s3"
    assert [session["id"] for session in tapline.sessions()] == ["s1", "s3"]


def test_the_program_survives_a_killed_daemon_and_its_session_is_lost(tapline, puppet):
    program = tapline.puppet(puppet)
    program.do("hold 10 100")
    tapline.report()
    stored = tapline.folder / "state" / "tapline" / "s1.session"
    seen = set()

    def saved_twice():
        tapline.report()
        seen.update([stored.stat().st_mtime_ns] if stored.exists() else [])
        return len(seen) > 1

    wait_until(saved_twice)
    kill_daemon(tapline)
    assert program.do("churn 2000000 10")
    assert program.finish() == 0
    report = tapline.report("s1")
    assert (report["session"]["state"], report["session"]["complete"]) == ("lost", False)
    assert site(report, "hold")["live_bytes"] == 1000


def test_shutdown_keeps_what_a_running_session_has(tapline, puppet):
    program = tapline.puppet(puppet)
    program.do("hold 10 100")
    tapline("shutdown")
    assert program.do("churn 1000000 10")
    report = tapline.report("s1")
    assert (report["session"]["state"], report["alloc"]["count"]) == ("lost", 10)


def test_sigterm_keeps_every_event_of_programs_that_are_ahead_of_the_daemon(tapline, puppet):
    daemon = tapline.start_daemon()
    programs = [tapline.puppet(puppet) for _ in range(8)]
    for program in programs:
        program.tell("churn 1000000 10")
    assert all(program.answer() for program in programs)
    daemon.terminate()
    assert daemon.wait(PATIENCE) == 0
    assert [tapline.report(session["id"])["alloc"]["count"] for session in tapline.sessions()] == [1000000] * 8


def test_a_stopped_daemon_leaves_a_gap_that_is_reported(tapline, puppet):
    program = tapline.puppet(puppet, "--max-stall", "20")
    with stopped(tapline.daemon_pid()):
        program.do("churn 10000000 10")
    tapline.report()
    program.do("hold 5 10")
    report = tapline.report()
    assert site(report, "hold")["count"] == 5
    assert not report["session"]["complete"] and "gap" in report["session"]["warnings"][0]


def test_many_clients_start_one_daemon(tapline, build):
    runs = [tapline.spawn(TAPLINE, "run", "-q", "--", build("known.c")) for _ in range(12)]
    assert [run.wait(PATIENCE) for run in runs] == [0] * 12
    assert [tapline.report(session["id"])["alloc"]["count"] for session in tapline.sessions()] == [50118] * 12


def test_the_quota_evicts_children_first_and_killed_sessions_last(tapline):
    tapline.start_daemon("--quota", "12K")
    tapline("run", "-q", "--paused", "--", "sh", "-c", "kill -9 $$", status=-9)
    tapline("run", "-q", "--paused", "--", "sh", "-c", "/bin/true; /bin/true; /bin/true; :")
    for _ in range(2):
        tapline("run", "-q", "--paused", "--", "true")
    wait_until(lambda: len(tapline.sessions()) == 3)
    assert [(item["name"], item["state"]) for item in tapline.sessions()] == [("sh", "killed")] + [("true", "exited")] * 2


def test_a_running_session_cannot_be_removed(tapline, puppet):
    tapline.puppet(puppet)
    assert "still running" in tapline("rm", "s1", status=1).stderr


def test_json_rpc(tapline):
    tapline.profile("true")
    with tapline.connect() as connection:
        reply = exchange(connection, request("ps"), pieces=20)
        assert reply == {"jsonrpc": "2.0", "id": "x", "result": tapline.json("ps")}
        assert exchange(connection, request("report", target="s1"))["result"] == tapline.json("report")
        for text, code in [
            ("{nonsense", -32700),
            ('{"id": 1}', -32600),
            (request("nonesuch"), -32601),
            (request("report", limit=-1), -32602),
            (request("report", target="s9"), -32000),
        ]:
            assert exchange(connection, text)["error"]["code"] == code
        assert len(exchange(connection, f"[{request('ps')}, {request('status')}]")) == 2


def test_tcp_needs_the_token(tapline):
    port = free_port()
    address = f"tcp:127.0.0.1:{port}"
    tapline.start_daemon("--listen", address)
    token = tapline.folder / "state" / "tapline" / "token"
    assert token.stat().st_mode & 0o077 == 0
    with socket.create_connection(("127.0.0.1", port)) as connection:
        assert exchange(connection, request("ps"))["error"]["code"] == -32001
    for command in ["ps"], ["run", "true"]:
        assert "token" in tapline("--connect", address, *command, env={"TAPLINE_TOKEN": "wrong"}, status=1).stderr
    tapline("ps", "--connect", address, env={"TAPLINE_TOKEN": token.read_text()})


def test_the_socket_folder_is_private(tapline):
    tapline("status")
    folder = tapline.folder / "tapline"
    assert {path.stat().st_mode & 0o777 for path in [folder, *folder.glob("*.sock")]} == {0o700}
    tapline("shutdown")
    folder.chmod(0o777)
    assert "mode 0700" in tapline("status", status=1).stderr
