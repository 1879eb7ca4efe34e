"""The main commands. An ordinary user runs these, and test_container.py runs them in a container."""

import pytest
from checks import attach_to_servant, scan_lost
from support import PATIENCE, TAPLINE, functions, site, wait_until
from test_attach import Host
from test_cpu import about, burned_ms, burst, start, under
from test_leaks import LOST, verdicts


def test_run_counts_exactly(tapline, build):
    report = tapline.profile(build("known.c"))
    figures = [(site(report, name)["count"], site(report, name)["live_bytes"]) for name in ("leak", "spike", "temporaries")]
    assert figures == [(100, 100000), (10, 0), (50000, 0)]
    assert (report["alloc"]["peak_bytes"], report["session"]["complete"]) == (1100000, True)


@pytest.mark.parametrize("limit, status", [(1100000, 0), (1099999, 23)])
def test_the_gate_on_the_peak(tapline, build, limit, status):
    tapline("run", "-q", "--max-peak", limit, "--", build("known.c"), status=status)


@pytest.mark.parametrize(
    "steps, status, leaks",
    [(["keep"], 0, {}), (["keep", "threads", "lose"], 23, {**LOST, "lose_in_thread": (700, 0)})],
)
def test_the_gate_on_leaks(tapline, lost, steps, status, leaks):
    tapline("run", "-q", "--fail-on-leak", "--", lost, *steps, status=status)
    (shot,) = tapline.report()["heapshots"]
    assert (shot["graph"], verdicts(shot)) == ("complete", leaks)


@pytest.mark.parametrize("size, way", [([], "in place"), (["large"], "image")])
def test_a_heapshot(tapline, lost, size, way):
    process = tapline.spawn(TAPLINE, "run", "-q", "--", lost, *size, "keep", "lose", "wait")
    assert scan_lost(tapline, process.stdout.readline().split()[0]) == way
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def test_attach_and_detach(tapline, servant):
    attach_to_servant(tapline, Host(tapline, servant))


def test_samples_match_the_cpu_time_that_the_kernel_counted(tapline, build):
    cpu = tapline.profile(build("burner.c"), "split", options=["--enable", "cpu"])["cpu"]
    for name in "sixty", "thirty":
        assert under(cpu, name) * cpu["period_ns"] / 1e6 == about(burned_ms(tapline, name)[0])


@pytest.mark.parametrize("way", ["on_request", "on_poll"])
def test_enable_cpu_starts_sampling_and_interrupts_no_sleep(tapline, build, way):
    process = start(tapline, build("burner.c"), way, "--paused")
    tapline("enable", "burner", "cpu")
    wait_until(lambda: burst(process) and under(tapline.report()["cpu"], "burn"))
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def test_wall_names_the_call_in_which_a_thread_sleeps(tapline, build):
    process = start(tapline, build("burner.c"), "sleepy", "--wall")
    wait_until(lambda: under(tapline.report()["cpu"], "nap") >= 20)
    process.stdin.close()
    assert process.wait(PATIENCE) == 0
    naps = [item for item in tapline.report()["cpu"]["sites"] if "nap" in functions(item)]
    call, *callers = functions(max(naps, key=lambda item: item["samples"]))
    assert "poll" in call and callers[:2] == ["nap", "napper"]
