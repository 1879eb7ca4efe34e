"""A session's events and requests go on while a file that the daemon uses for it does not."""

import fcntl
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, functions, site, wait_until

pytestmark = pytest.mark.daemon
F_SETPIPE_SZ = 1031
MIB = 1 << 20


@pytest.fixture
def pipe(tapline):
    """The reading end of the FIFO named `pipe`."""
    os.mkfifo(tapline.folder / "pipe")
    with open(os.open(tapline.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        os.set_blocking(reader.fileno(), True)
        yield reader


def fill(tapline, pipe):
    """Leaves no room in the pipe. Returns the number of bytes that this took."""
    return (tapline.folder / "pipe").write_bytes(bytes(fcntl.fcntl(pipe, F_SETPIPE_SZ, 4096)))


def assert_recorded(tapline, data, live):
    (tapline.folder / "run.tap").write_bytes(data)
    replayed = tapline.report("run.tap")
    assert replayed["session"]["complete"]
    assert (replayed["alloc"], replayed["stats"]) == (live["alloc"], live["stats"])


@pytest.mark.parametrize("workers", [1, 2])
def test_requests_are_answered_while_nothing_reads_the_recording(tapline, puppet, pipe, workers):
    tapline.start_daemon("--workers", workers)
    filler = fill(tapline, pipe)
    program = tapline.puppet(puppet, "-o", "pipe")
    program.do("churn 300000 10")
    assert tapline.report()["alloc"]["count"] == 300000
    tapline("enable", program.pid, "locks")
    program.tell("exit 0")
    wait_until(lambda: tapline.sessions()[0]["state"] == "exited")
    assert tapline.report()["alloc"]["count"] == 300000
    assert program.process.poll() is None, "run has to wait for its recording"
    data = pipe.read()[filler:]
    assert program.finish() == 0
    assert_recorded(tapline, data, tapline.report())


def test_a_daemon_that_stops_writes_what_is_queued(tapline, puppet, pipe):
    daemon = tapline.start_daemon()
    filler = fill(tapline, pipe)
    program = tapline.puppet(puppet, "-o", "pipe")
    program.do("churn 300000 10")
    assert tapline.report()["alloc"]["count"] == 300000
    daemon.terminate()
    program.tell("exit 0")
    (tapline.folder / "run.tap").write_bytes(pipe.read()[filler:])
    assert daemon.wait(PATIENCE) == 0 and program.finish() == 0
    assert tapline.report("run.tap")["alloc"]["count"] == 300000


def test_the_queue_of_a_slow_recording_is_bounded(tapline, build, pipe):
    program = tapline.puppet(build("flood.c"), "-o", "pipe")
    data, may_hurry = bytearray(), threading.Event()

    def read():
        while chunk := pipe.read(1 << 16):
            data.extend(chunk)
            may_hurry.wait(0.02)

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            program.tell("scatter")
            wait_until(lambda: len(data) > 3 * MIB)
            rounds = program.do("stop")
            assert site(tapline.report(), "scatter")["count"] == rounds
            written = len(data)
        finally:
            may_hurry.set()
            assert program.finish() == 0
        reading.result(PATIENCE)
    # The queue's 8 MiB, the block that filled it, and the block that was still open.
    assert len(data) - written <= 10 * MIB
    assert_recorded(tapline, data, tapline.report())


@pytest.mark.root
def test_events_go_on_while_the_state_of_a_thread_is_read(tapline, puppet):
    daemon = tapline.start_daemon(behind=["unshare", "--mount"])
    program = tapline.puppet(puppet, "--enable", "+cpu", "--wall")
    os.mkfifo(tapline.folder / "slow")
    in_daemon = "nsenter", "--mount", "--target", str(daemon.pid)
    schedule = f"/proc/{program.pid}/task/{program.pid}/schedstat"
    subprocess.run([*in_daemon, "mount", "--bind", tapline.folder / "slow", schedule], check=True)
    # This returns once the daemon has opened the file. Its read then waits until ours is closed.
    with open(tapline.folder / "slow", "w"):
        try:
            program.do("churn 1000 10")
            assert tapline.json("enable", program.pid, "locks")["session"]["state"] == "running"
            assert tapline.sessions()[0]["state"] == "running"
        finally:
            subprocess.run([*in_daemon, "umount", "--lazy", schedule], check=True)
    wait_until(lambda: any("main" in functions(each) for each in tapline.report()["cpu"]["sites"]))
    assert program.finish() == 0
