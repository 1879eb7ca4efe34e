"""Figures that come from files in /proc, which change as they are read, against the kernel's totals."""

import re
import subprocess
from pathlib import Path

import pytest
from support import PATIENCE, TAPLINE, Puppet, functions, total, wait_until

pytestmark = pytest.mark.daemon
MIB = 1 << 20


@pytest.fixture
def changing(build):
    return build("changing.c")


def kernel_figure(pid, label):
    texts = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return int(re.search(rf"{label}:\s+(\d+)", texts)[1]) * 1024


def near(size):
    """Exit touches a few more pages, and many kernels let their counters lag."""
    return pytest.approx(size, abs=2 * MIB)


@pytest.mark.parametrize(
    "words",
    ["grow peak", "orphan grow peak", "orphan spike peak", "spike peak exec", "spike peak _exit", "vfork spike peak", "peak"],
)
def test_the_peak_is_the_kernels(tapline, changing, words):
    kernel = int(tapline("run", "-q", "-o", "r.tap", "--", changing, *words.split()).stdout)
    report = tapline.report("s1")
    memory = report["memory"]
    assert memory["peak_rss_bytes"] == near(kernel) and not memory["peak_rss_may_be_higher"]
    assert max(point["rss_bytes"] or 0 for point in report["timeline"]["snapshots"]) <= memory["peak_rss_bytes"]
    if "grow" in words:
        parts = memory["resident"]["parts"]
        assert sum(parts.values()) == memory["rss_bytes"] == near(kernel)
        assert (parts["heap_bytes"], parts["free_bytes"]) == (near(60_000_000), near(0))


def test_a_killed_process_may_have_had_a_higher_peak(tapline, changing):
    program = Puppet(tapline.spawn(TAPLINE, "run", "--", changing, "grow", "wait", "spike", "kill", stderr=subprocess.PIPE))
    wait_until(lambda: tapline.report()["memory"]["peak_rss_bytes"])
    summary = program.process.communicate("\n", PATIENCE)[1]
    assert re.search("RSS .* peak at least", summary) and tapline.report()["memory"]["peak_rss_may_be_higher"]


def test_a_mapping_that_moves_is_counted_once(tapline, changing):
    program = Puppet(tapline.spawn(TAPLINE, "run", "-q", "--", changing, "move", "wait"))
    wait_until(lambda: kernel_figure(program.pid, "VmRSS") > 32 * MIB)
    times = set()

    def has_surveyed_often():
        memory = tapline.report("--reports", "memory")["memory"]
        assert memory["peak_rss_bytes"] == near(kernel_figure(program.pid, "VmHWM"))
        if memory["resident"] and (times or memory["resident"]["rss_bytes"] > 32 * MIB):
            assert memory["resident"]["rss_bytes"] == near(kernel_figure(program.pid, "VmRSS"))
            times.add(memory["resident"]["time_ns"])
        return len(times) == 10

    wait_until(has_surveyed_often)


@pytest.mark.parametrize("guard", [0, 4096, 2 * MIB])
def test_stacks_are_known_whatever_their_guard(tapline, changing, guard):
    program = Puppet(tapline.spawn(TAPLINE, "run", "-q", "--", changing, f"guard={guard}", "wait"))
    live = wait_until(lambda: (found := tapline.report()["memory"]["resident"]) and found["rss_bytes"] > 13 * MIB and found)
    program.finish()
    for resident in live, tapline.report()["memory"]["resident"]:
        assert 12 * MIB <= resident["parts"]["stack_bytes"] < 16 * MIB and resident["parts"]["other_bytes"] < MIB


@pytest.mark.parametrize("how", ["run", "attach"])
def test_a_process_outlives_its_main_thread(tapline, changing, how):
    command = changing, "orphan", "wait", "grow", "lose", "wait"
    options = "-q", "--enable", "+cpu", "--wall"
    program = Puppet(tapline.spawn(*((TAPLINE, "run", *options, "--") if how == "run" else ()), *command))
    if how == "attach":
        tapline("attach", *options, program.pid)
    program.do("")

    def current_report():
        report = tapline.report()
        is_current = report["memory"]["resident"] and report["memory"]["resident"]["rss_bytes"] > 60_000_000
        return is_current and any("await_line" in functions(each) for each in report["cpu"]["sites"]) and report

    report = wait_until(current_report)
    assert report["memory"]["rss_bytes"] == near(kernel_figure(program.pid, "VmRSS"))
    assert (report["session"]["warnings"], total(report["alloc"]["sites"], "grow", "live_bytes")) == ([], 60_000_000)
    assert "orphan wait" in report["session"]["command"]
    tapline("heapshot", "changing")
    assert tapline.report("--reports", "heapshots")["heapshots"][0]["bytes"] >= 60_012_345


def test_the_exit_scan_outlives_the_main_thread(tapline, changing):
    assert re.search(r"12.1 KiB .* lose", tapline("run", "--fail-on-leak", "--", changing, "orphan", "lose", "peak", status=23).stderr)
