"""The daemon's memory follows the live blocks, and never time."""

import json
from pathlib import Path

import pytest
from support import TAPLINE, functions, wait_until


def peak_bytes(tapline):
    lines = Path(f"/proc/{tapline.daemon_pid()}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


def test_new_thread_names_do_not_grow_the_daemon(tapline, build):
    peaks = []
    for count in 100_000, 800_000:
        report = tapline.profile(build("renamer.c"), count)
        assert [thread["name"] for thread in report["threads"]] == [f"req-{count}"]
        peaks.append(peak_bytes(tapline))
    # The added names and their index would take over 30 MB.
    assert peaks[1] - peaks[0] < 12 << 20


def test_the_scan_at_exit_takes_little_for_each_block(tapline, build):
    count, kept = 2_000_000, 500_000
    tapline.profile(build("long_list.c"), 2, 1)
    before = peak_bytes(tapline)
    tapline("run", "-q", "--summary", "summary.json", "--", build("long_list.c"), count, kept)
    shot = json.loads((tapline.folder / "summary.json").read_text())["heapshots"][-1]
    assert (shot["graph"], shot["unreachable_count"]) == ("complete", count - kept)
    # 16 bytes in the table of live blocks and 25 in the analysis, should the two overlap.
    assert peak_bytes(tapline) - before < 55 * count


@pytest.mark.parametrize("mode", ["idle", "busy"])
def test_forked_children_share_their_parents_tables(tapline, build, mode):
    stacks, children = 30_000, 80
    program = build("../bench/workloads/forks.c")
    run = tapline.spawn(TAPLINE, "run", "-q", "--", program, stacks, children, mode)
    assert run.stdout.readline() == "started\n"
    wait_until(lambda: len(tapline.sessions()) == children + 1)
    # A copy of the sites alone, for each child, would take 290 MB.
    assert peak_bytes(tapline) < 200 << 20
    child = next(session for session in tapline.sessions() if session["forked"])
    alloc = tapline.json("report", "--reports", "alloc", "--traces", child["id"])["alloc"]
    assert alloc["live_bytes"] == alloc["peak_bytes"] == 16 * stacks
    assert functions(alloc["sites"][0])[0] == "leaf"
