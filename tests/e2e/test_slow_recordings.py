"""A recording that is read slowly holds up its own run, and costs nothing else."""

import fcntl
import os
import resource
import time

import pytest
from support import PATIENCE, TAPLINE, site, wait_until

pytestmark = pytest.mark.daemon
F_SETPIPE_SZ = 1031


@pytest.fixture
def pipe(tapline):
    """The reading end of a small FIFO named `pipe`."""
    os.mkfifo(tapline.folder / "pipe")
    with open(os.open(tapline.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        os.set_blocking(reader.fileno(), True)
        fcntl.fcntl(reader, F_SETPIPE_SZ, 4096)
        yield reader


def test_ended_sessions_wait_without_threads(tapline, pipe):
    daemon = tapline.start_daemon("--workers", 2)
    script = "for i in $(seq 400); do /bin/true; done"
    run = tapline.spawn(TAPLINE, "run", "-q", "-o", "pipe", "--", "sh", "-c", script)
    wait_until(lambda: sum(each["state"] == "exited" for each in tapline.sessions()) >= 150)
    assert len(os.listdir(f"/proc/{daemon.pid}/task")) < 100
    tapline("run", "-q", "--fail-on-leak", "--", "/bin/true")
    (tapline.folder / "run.tap").write_bytes(pipe.read())
    assert run.wait(PATIENCE) == 0
    recorded = tapline.sessions("run.tap")
    assert sum(each["name"] == "true" for each in recorded) == 400
    assert all(each["complete"] for each in recorded)


def test_a_program_outwaits_a_full_queue(tapline, build, pipe):
    program = tapline.puppet(build("flood.c"), "--max-stall", 2000, "-o", "pipe")
    program.tell("scatter")
    time.sleep(5)  # the reader's pause is the input: longer than --max-stall
    reader = tapline.spawn("dd", "if=pipe", "of=/dev/null", "status=none")
    rounds = program.do("stop")
    assert program.finish() == 0 and reader.wait(PATIENCE) == 0
    report = tapline.report()
    assert report["session"]["complete"] and site(report, "scatter")["count"] == rounds


def test_a_refused_process_makes_its_run_incomplete(tapline):
    script = """
import os, stat
os.system("/bin/true")
for fd in map(int, os.listdir("/proc/self/fd")):
    if os.path.exists(f"/proc/self/fd/{fd}") and stat.S_ISSOCK(os.fstat(fd).st_mode) and os.get_inheritable(fd) and fd > 2:
        os.write(fd, b"no hello")
os.system("/bin/true")
"""
    wait = "import sys; sys.stdin.read()"
    run = tapline.spawn(TAPLINE, "run", "-q", "-o", "run.tap", "--", "/usr/bin/python3", "-c", script + wait)
    wait_until(lambda: any(not each["complete"] for each in tapline.sessions()))
    run.stdin.close()
    assert run.wait(PATIENCE) == 0
    for target in "r1", "run.tap#run":
        assert "the run is incomplete" in tapline("report", target).stdout


def test_a_file_size_limit_is_named(tapline):
    tapline.start_daemon()
    done = tapline("run", "-q", "--", "/bin/true", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (102400, 102400)))
    assert "file size limit" in done.stderr
