"""Wall-clock mode on short lives. The program measures them itself, so load does not matter."""

import time

import pytest
from support import TAPLINE, Puppet, stopped

pytestmark = pytest.mark.daemon


def test_a_short_process_is_counted_to_its_end(tapline, build):
    program = build("short_lives.c")
    for _ in range(10):
        began = time.monotonic()
        lived_ms = int(tapline("run", "-q", "--wall", "--cpu-rate", 1000, "--", program, 0, 30).stdout)
        at_most_ms = (time.monotonic() - began) * 1000
        assert lived_ms - 2 <= tapline.report()["cpu"]["samples"] <= at_most_ms + 2


def test_the_time_of_short_threads_is_called_an_estimate(tapline, build):
    report = tapline.profile(build("short_lives.c"), 50, 20, options=["--wall"])
    assert "short-lived threads is an estimate" in str(report["session"]["warnings"])


SHORT_THREADS = """
import os, threading, time
print(os.getpid())
input()
threads = [threading.Thread(target=time.sleep, args=[0.1]) for _ in range(100)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(os.getpid())
"""


def test_threads_that_a_stopped_daemon_never_saw_get_the_warning_too(tapline, build):
    daemon = tapline.start_daemon()
    command = "/usr/bin/python3", "-uc", SHORT_THREADS
    program = Puppet(tapline.spawn(TAPLINE, "run", "-q", "--enable", "cpu", "--wall", "--", *command))
    with stopped(daemon.pid):
        program.do("go")
    assert program.finish() == 0
    assert "short-lived threads is an estimate" in str(tapline.report(program.pid)["session"]["warnings"])
