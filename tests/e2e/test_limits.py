"""The limits of taplined(1). Not for the sanitizers, which cannot start under a memory cap."""

import contextlib
import json
import re
import resource
import socket
import subprocess
from pathlib import Path

import pytest
from mlpd_writer import Buffer, header
from support import PATIENCE, free_port, wait_until

MIB = 1 << 20
TOKEN = {"TAPLINE_TOKEN": "secret"}


def cap(daemon, spare_bytes):
    """Leaves the daemon so much address space, or with None all that it had at first."""
    used = int(re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]) * 1024
    hard = resource.prlimit(daemon.pid, resource.RLIMIT_AS)[1]
    resource.prlimit(daemon.pid, resource.RLIMIT_AS, (hard if spare_bytes is None else used + spare_bytes, hard))


@pytest.fixture
def daemon(tapline):
    # With more arenas, malloc has reserved space in each that a cap no longer counts against it.
    return tapline.start_daemon(env={"MALLOC_ARENA_MAX": "1"})


def ask(connection, method, **params):
    connection.sendall(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
    return json.loads(connection.makefile().readline())


def test_stacks_past_the_limit_share_a_row(tapline, daemon, build):
    cap(daemon, 2048 * MIB)
    tapline("run", "-q", "--max-stall", 60000, "--", build("branches.c"), 95000)
    report = tapline.json("report", "--limit", 1, "--sort", "count")
    (overflow,) = report["alloc"]["sites"]
    assert report["alloc"]["count"] == 95000 and overflow["stack"] == [] and 0 < overflow["count"] < 10000


def test_a_report_that_does_not_fit_is_refused_and_not_cut(tapline, daemon, build):
    tapline("run", "-q", "--", build("branches.c"), 200)
    with tapline.connect() as connection:
        whole = ask(connection, "report", limit=0)["result"]
        assert len(whole["alloc"]["sites"]) == 200
    tapline("shutdown")
    daemon = tapline.start_daemon(env={"MALLOC_ARENA_MAX": "1"})
    with tapline.connect() as connection:
        ask(connection, "status")
        refused = 0
        for spare in [0, 2, 4, 8, 12, 128]:
            cap(daemon, spare * MIB)
            reply = ask(connection, "report", limit=0)
            assert "memory" in reply["error"]["message"] if "error" in reply else reply["result"] == whole
            refused += "error" in reply
        assert refused > 1 and "result" in reply


def test_live_blocks_past_the_daemons_memory_are_told(tapline, daemon, puppet):
    # A large socket could hold all of the events until the cap is lifted.
    program = tapline.puppet(puppet, env={"TAPLINE_DEBUG": "small-buffer"})
    program.do("hold 1 10")
    tapline.report()
    cap(daemon, MIB)
    program.do("hold 1000000 10")
    cap(daemon, None)
    session = tapline.report()["session"]
    assert not session["complete"] and "out of memory" in "".join(session["warnings"])
    assert program.finish() == 0


def test_connections_past_the_daemons_memory_are_refused(tapline, daemon):
    cap(daemon, 64 * MIB)
    with contextlib.ExitStack() as held:
        replies = []
        while not replies or "result" in replies[-1]:
            assert len(replies) < 100
            replies.append(ask(held.enter_context(tapline.connect()), "status"))
        assert "out of memory" in replies[-1]["error"]["message"]
    cap(daemon, None)
    assert tapline.profile("true")["session"]["complete"]


def test_a_process_that_the_daemon_has_no_memory_for_is_told(tapline, daemon, puppet):
    program = tapline.puppet(puppet, stderr=subprocess.PIPE)
    cap(daemon, 32 * MIB)
    for _ in range(20):
        assert program.do("fork") and program.do("hold 1 10")
    tapline("status", status=None)  # answered or refused only after the hellos before it
    cap(daemon, None)
    assert program.finish() == 0 and "was not profiled" in program.process.stderr.read()


@pytest.mark.daemon
def test_peers_without_the_token_cannot_keep_the_owner_out(tapline):
    port = free_port()
    tapline.start_daemon("--listen", f"tcp:127.0.0.1:{port}", env=TOKEN)
    with contextlib.ExitStack() as held:

        def connect():
            return held.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))

        trusted = connect()
        assert "result" in ask(trusted, "status", token="secret")
        last = [connect() for _ in range(257)][-1]
        assert "have not given the token" in last.makefile().readline()
        assert "result" in ask(trusted, "status") and tapline.profile("true")["session"]["complete"]
    wait_until(lambda: tapline("ps", "--connect", f"tcp:127.0.0.1:{port}", env=TOKEN, status=None).returncode == 0)


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 6000), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_connections_past_the_limit_are_refused(tapline, daemon, many_files):
    with contextlib.ExitStack() as held:
        for _ in range(5120):
            connection = held.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(str(tapline.folder / "tapline" / "control.sock"))
        assert "too many connections" in tapline("ps", status=1).stderr
    wait_until(lambda: tapline("ps", status=None).returncode == 0)


def test_sessions_past_the_limit_are_refused(tapline, daemon, many_files):
    # Logs of Mono's profiler make the cheapest sessions.
    with contextlib.ExitStack() as held:
        for _ in range(4096):
            connection = held.enter_context(tapline.connect())
            ask(connection, "ingest")
            connection.sendall(header(17) + bytes(Buffer(17).assembly("a")))
        wait_until(lambda: tapline.json("status")["running"] == 4096)
        done = tapline("run", "-q", "--", "echo", "unharmed")
        assert done.stdout == "unharmed\n" and "already has 4096 running sessions" in done.stderr
        daemon.kill()  # sooner than storing them all
