"""The daemon's pool: what costs a thread, and that one worker is enough for everything."""

import contextlib
import json
import os
import signal

import pytest
from mlpd_writer import Buffer, header
from support import TAPLINED, free_port, reader_of, stopped, wait_until

pytestmark = pytest.mark.daemon

# The loop, the supervisor, one worker and three in reserve; and one for a sanitizer.
FEW_THREADS = 7


def threads_of(pid):
    return len(os.listdir(f"/proc/{pid}/task"))


def send(connection, method, **params):
    connection.sendall(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")


def result_of(connection):
    return json.loads(connection.makefile().readline())["result"]


def test_status_shows_the_workers(tapline):
    assert tapline.json("status")["workers"] == len(os.sched_getaffinity(0))
    tapline("shutdown")
    tapline.start_daemon("--workers", 5)
    assert "Workers    5" in tapline("status").stdout


@pytest.mark.parametrize("value", ["0", "1025", "many"])
def test_a_number_of_workers_that_makes_no_sense_is_refused(tapline, value):
    daemon = tapline.spawn("sh", "-c", f'exec "{TAPLINED}" --workers {value} 2>&1')
    assert "--workers" in daemon.stdout.read() and daemon.wait() == 2


def test_what_is_idle_has_no_thread(tapline):
    address = f"tcp:127.0.0.1:{free_port()}"
    daemon = tapline.start_daemon("--workers", 1, "--listen", address)
    sleepers = "for i in $(seq 100); do sleep 1000 & done; echo started; wait"
    with contextlib.ExitStack() as held:
        for options in [], ["--connect", address]:
            shell = tapline.spawn(TAPLINED.with_name("tapline"), "run", "-q", *options, "--", "sh", "-c", sleepers)
            held.callback(os.killpg, shell.pid, signal.SIGKILL)
            assert shell.stdout.readline() == "started\n"
        wait_until(lambda: sum(item["name"] == "sleep" for item in tapline.sessions()) == 200)
        for _ in range(100):
            silent, subscriber, log = [held.enter_context(tapline.connect()) for _ in range(3)]
            send(silent, "status")
            send(subscriber, "subscribe", interval_ms=3600000, queries={})
            send(log, "ingest")
            assert [result_of(each) for each in (silent, subscriber, log)]
            log.sendall(header(17) + bytes(Buffer(17).assembly("a")))
        wait_until(lambda: tapline.json("status")["running"] == 302)
        wait_until(lambda: threads_of(daemon.pid) <= FEW_THREADS)


def test_one_worker_serves_while_many_requests_wait(tapline, puppet, build):
    daemon = tapline.start_daemon("--workers", 1)
    tapline.profile(build("known.c"))
    with contextlib.ExitStack() as held:
        waiting = [held.enter_context(tapline.connect()) for _ in range(100)]
        reader = reader_of(daemon.pid)
        with stopped(reader):
            program = tapline.puppet(puppet)
            program.do("hold 7 10")
            for connection in waiting:
                send(connection, "report")
            # Each waits for names, which the stopped process has to read.
            wait_until(lambda: threads_of(daemon.pid) > len(waiting))
            assert program.do("churn 1000000 10")
            assert tapline.json("status")["running"] == 1
        assert all(result_of(connection)["alloc"]["live_count"] >= 7 for connection in waiting)
    wait_until(lambda: threads_of(daemon.pid) <= FEW_THREADS)
    assert reader_of(daemon.pid) == reader
    assert tapline.json("heapshot")["session"]["state"] == "running"
    assert program.finish() == 0 and tapline.report()["alloc"]["count"] == 1000007


def test_a_session_that_waits_for_its_scan_has_only_the_scans_thread(tapline, puppet):
    daemon = tapline.start_daemon("--workers", 1)
    programs = [tapline.puppet(puppet, "--leaks") for _ in range(30)]
    # With all names known, only the scans ask the stopped process, for the names of variables.
    for program in programs:
        program.do("hold 7 10")
        tapline.report(program.pid)
    with stopped(reader_of(daemon.pid)):
        for program in programs:
            program.process.stdin.close()
        wait_until(lambda: all(session["state"] == "exited" for session in tapline.sessions()))
        wait_until(lambda: threads_of(daemon.pid) <= len(programs) + FEW_THREADS)
    assert all(program.finish() == 0 for program in programs)
    assert all(tapline.report(program.pid)["heapshots"][0]["bytes"] >= 70 for program in programs)
