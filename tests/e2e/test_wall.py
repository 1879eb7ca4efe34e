"""Wall-clock mode on short lives. The program measures them itself, so load does not matter."""

import time

import pytest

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
