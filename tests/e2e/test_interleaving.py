"""Threads whose events interleave, for any number of the daemon's workers."""

import pytest
from support import stopped, total

pytestmark = pytest.mark.daemon


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_interleaved_threads_have_exact_figures(tapline, build, workers):
    tapline.start_daemon("--workers", workers)
    program = tapline.puppet(build("turns.c"), "-o", "turns.tap")
    # One cut then takes all of the turns, as when a daemon has many cores' events to read.
    with stopped(tapline.daemon_pid()):
        program.do("go")
    assert program.finish() == 0
    kept = 300 * sum(range(100, 108))
    for report in tapline.report("s1"), tapline.report("turns.tap"):
        assert report["session"]["complete"], report["session"]["warnings"]
        figures = {
            function: [total(report["alloc"]["sites"], function, field) for field in ("count", "temporary_count", "live_bytes", "peak_bytes")]
            for function in ("keep", "borrow")
        }
        assert figures == {"keep": [2400, 0, 0, kept], "borrow": [4800, 4800, 0, 5000]}


@pytest.mark.parametrize("overlap", [[], ["overlap"]])
def test_children_say_if_another_thread_changed_the_heap_during_the_fork(tapline, build, overlap):
    tapline("run", "-q", "-o", "forks.tap", build("overlapped_fork.c"), *overlap)
    for prefix in "", "forks.tap#":
        warnings = [tapline.report(prefix + session)["session"]["warnings"] for session in ("s1", "s2", "s3")]
        assert [len(each) for each in warnings] == [0, len(overlap), len(overlap)]
        assert all("during the fork" in warning for each in warnings for warning in each)
