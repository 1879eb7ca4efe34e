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


@pytest.mark.parametrize("rounds, ms", [(20, 100), (50, 40), (100, 20)])
def test_short_threads_add_up_to_their_lifetimes(tapline, build, rounds, ms):
    lived_ms = int(tapline("run", "-q", "--wall", "--", build("short_lives.c"), rounds, ms).stdout)
    report = tapline.report()
    assert report["cpu"]["samples"] * 10 == pytest.approx(lived_ms, rel=0.15)
    assert "short-lived threads is an estimate" in str(report["session"]["warnings"])
