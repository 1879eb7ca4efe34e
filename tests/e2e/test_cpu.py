"""CPU sampling. The programs say how much CPU time they used, so load does not matter."""

import re
from pathlib import Path

import pytest
from support import PATIENCE, TAPLINE, functions, state_of, wait_until

pytestmark = pytest.mark.daemon
SYS_PTRACE = 101
FAST = ["--cpu-rate", 1000]


@pytest.fixture
def burner(build):
    return build("burner.c")


def under(cpu, function):
    return sum(site["samples"] for site in cpu["sites"] if function in functions(site))


def burned_ms(tapline, function):
    lines = map(str.split, (tapline.folder / "burned").read_text().splitlines())
    return [int(us) / 1000 for name, us in lines if name == function]


def about(ms):
    """So many samples at the fast rate."""
    return pytest.approx(ms, rel=0.25)


def start(tapline, burner, way, *options):
    process = tapline.spawn(TAPLINE, "run", "-q", *options, "--", burner, way)
    assert process.stdout.readline() == "done\n"
    return process


def burst(process):
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"
    return True


def timer_count(tapline):
    return Path(f"/proc/{tapline.sessions()[0]['pid']}/timers").read_text().count("ClockID:")


def test_a_split_is_measured_within_three_points(tapline, burner):
    report = tapline.profile(burner, "split", options=["--enable", "cpu", "-o", "cpu.tap"])
    cpu = report["cpu"]
    assert (cpu["clock"], cpu["period_ns"], report["session"]["warnings"]) == ("cpu", 10_000_000, [])
    used = {name: burned_ms(tapline, name)[0] for name in ("sixty", "thirty", "ten")}
    assert {name: under(cpu, name) for name in used} == pytest.approx({name: ms / 10 for name, ms in used.items()}, abs=3)
    assert cpu["samples"] == cpu["cpu_ns"] / cpu["period_ns"]
    assert all(each["total_samples"] == under(cpu, each["function"]) for each in cpu["functions"] if each["function"] in used)
    assert sum(line["self_samples"] for line in cpu["lines"]) == cpu["samples"]
    assert cpu["lines"][0]["line"] > 0
    assert tapline.report("cpu.tap")["cpu"] == cpu
    assert "sixty" in tapline("report").stdout.partition("CPU time by function")[2]


def test_cpu_is_off_by_default_and_its_rate_is_checked(tapline, burner):
    assert tapline.profile(burner, "brief")["cpu"] is None
    assert "from 1 to 10000" in tapline("run", "--cpu-rate", 0, "--", "true", status=None).stderr


def test_recursion_counts_once(tapline, burner):
    cpu = tapline.profile(burner, "recursion", options=FAST)["cpu"]
    (recurse,) = [each for each in cpu["functions"] if each["function"] == "recurse"]
    assert recurse["total_samples"] == under(cpu, "recurse") == about(sum(burned_ms(tapline, "burn")))


@pytest.mark.parametrize("flags", [(), ("-O0",)])
def test_stacks_are_whole_from_any_instruction(tapline, build, flags):
    cpu = tapline.profile(build("burner.c", *flags), "awkward", options=["--paused", *FAST])["cpu"]
    frames = [frame for site in cpu["sites"] for frame in site["stack"]]
    assert not [frame for frame in frames if "tapline" in frame.get("module", "")]
    assert [functions(site) for site in cpu["sites"] if functions(site)[-1:] != ["_start"]] == []
    assert min(under(cpu, "realigned"), under(cpu, "in_handler")) > 0
    assert under(cpu, "awkward") >= 450


def test_threads_that_block_all_signals_are_sampled_by_name(tapline, burner):
    cpu = tapline.profile(burner, "threads", options=FAST)["cpu"]
    samples = {thread["name"]: thread["samples"] for thread in cpu["threads"]}
    assert sorted([samples["left"], samples["right"]]) == about(sorted(burned_ms(tapline, "burn")))


def test_the_programs_signals_timers_and_blocking_calls_are_undisturbed(tapline, burner):
    assert under(tapline.profile(burner, "signals", options=FAST)["cpu"], "burn") >= 200


@pytest.mark.parametrize("call", ["poll", "epoll_wait"])
@pytest.mark.parametrize("heap", [[], ["large"]], ids=["in place", "from an image"])
def test_a_sample_during_a_heapshot_interrupts_no_sleep(tapline, build, call, heap):
    process = tapline.spawn(TAPLINE, "run", "-q", "--enable", "+cpu", *FAST, "--", build("attach/sleeper.c"), call, 3600, *heap)
    pid = int(process.stdout.readline())
    wait_until(lambda: state_of(Path(f"/proc/{pid}")) == "S")
    for _ in range(6):
        assert tapline.json("heapshot", pid)["graph"] == "complete"
    assert process.communicate("\n", timeout=PATIENCE)[0] == "1 ok 0\n"


def test_sampling_goes_on_when_libc_starts_the_first_thread(tapline, burner):
    report = tapline.profile(burner, "libc_thread", options=["--enable", "cpu", *FAST])
    assert [under(report["cpu"], "burn")] == about(burned_ms(tapline, "burn"))
    assert "sampled only once found" in str(report["session"]["warnings"])


def test_a_c11_thread_is_sampled_from_its_start(tapline, burner):
    report = tapline.profile(burner, "c11_thread", options=["--enable", "cpu", *FAST])
    assert [under(report["cpu"], "burn")] == about(burned_ms(tapline, "burn"))
    assert "sampled only once found" not in str(report["session"]["warnings"])


def test_wall_mode_sees_through_the_lock_hooks(tapline, build):
    tapline.spawn(TAPLINE, "run", "-q", "--enable", "cpu,locks", "--wall", "--", build("contention.c"), "deadlock").stdout.readline()
    cpu = wait_until(lambda: under(cpu := tapline.report()["cpu"], "take_first_then_second") > 10 and cpu)
    assert "tapline" not in str(cpu["functions"])


def test_a_child_is_sampled_before_and_after_exec(tapline, burner):
    tapline("run", "-q", *FAST, "--", burner, "forks")
    _, forked, replaced = [tapline.report(session["id"])["cpu"] for session in tapline.sessions()]
    assert [under(forked, "thirty"), under(replaced, "ten")] == about(burned_ms(tapline, "thirty") + burned_ms(tapline, "ten"))


@pytest.mark.parametrize("way", ["on_request", "on_poll"])
def test_sampling_is_switched_in_a_program_that_calls_no_hook(tapline, burner, way):
    process = start(tapline, burner, way, "--paused")
    assert timer_count(tapline) == 0
    for _ in range(2):
        before = under(tapline.report()["cpu"] or {"sites": []}, "burn")
        tapline("enable", "burner", "cpu")
        wait_until(lambda: burst(process) and under(tapline.report()["cpu"], "burn") > before)
        tapline("disable", "burner", "cpu")
        samples = tapline.report()["cpu"]["samples"]
        wait_until(lambda: burst(process) and timer_count(tapline) == 0)
        assert tapline.report()["cpu"]["samples"] == samples
    process.stdin.close()
    assert (process.wait(), tapline.report()["session"]["warnings"]) == (0, [])


def assert_switching_is_unnoticed(tapline, process, times):
    """For napper.c under `run`."""
    pid = int(process.stdout.readline())
    timers = Path(f"/proc/{pid}/timers")
    for _ in range(times):
        tapline("enable", pid, "cpu")
        wait_until(timers.read_text)
        tapline("disable", pid, "cpu")
        wait_until(lambda: not timers.read_text())
    assert process.communicate("", timeout=PATIENCE)[0] == "0 interrupted\n"
    assert tapline.report()["session"]["warnings"] == []


def test_switching_sampling_on_interrupts_no_sleep(tapline, build):
    process = tapline.spawn(TAPLINE, "run", "-q", "--paused", *FAST, "--", build("napper.c"))
    assert_switching_is_unnoticed(tapline, process, 30)


def start_daemon_without_ptrace(tapline, build):
    # In a build with AddressSanitizer, its search for leaks would need ptrace too.
    env = {"ASAN_OPTIONS": tapline.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    tapline.start_daemon(behind=[build("refusing.c"), SYS_PTRACE], env=env)


@pytest.mark.parametrize("classes", [["--paused"], []], ids=["paused", "recording"])
def test_without_ptrace_sampling_starts_at_an_allocation(tapline, build, classes):
    start_daemon_without_ptrace(tapline, build)
    process = tapline.spawn(TAPLINE, "run", "-q", *classes, *FAST, "--", build("napper.c"), "allocating")
    assert_switching_is_unnoticed(tapline, process, 3)


def test_sampling_that_cannot_be_started_safely_is_reported(tapline, build):
    start_daemon_without_ptrace(tapline, build)
    process = tapline.spawn(TAPLINE, "run", "-q", "--", build("napper.c"))
    tapline("enable", process.stdout.readline().strip(), "cpu")
    (warning,) = wait_until(lambda: tapline.sessions()[0]["warnings"])
    assert "may not trace" in warning and not tapline.sessions()[0]["complete"]
    assert process.communicate("", timeout=PATIENCE)[0] == "0 interrupted\n"


def test_attach_samples_and_detach_deletes_the_timers(tapline, burner):
    process = tapline.spawn(burner, "on_request")
    assert process.stdout.readline() == "done\n"
    for _ in range(2):
        tapline("attach", "-q", *FAST, process.pid)
        burst(process)
        assert under(tapline.report()["cpu"], "burn") == about(burned_ms(tapline, "burn")[-1])
        assert timer_count(tapline) == 2
        tapline("detach", process.pid)
        assert timer_count(tapline) == 0
    process.stdin.close()
    assert process.wait() == 0


def test_a_program_switches_its_own_sampling_at_once(tapline, burner):
    cpu = tapline.profile(burner, "by_itself", options=["--paused", *FAST])["cpu"]
    assert [under(cpu, "ten"), under(cpu, "sixty"), under(cpu, "thirty")] == [0, about(burned_ms(tapline, "sixty")[0]), 0]


def test_the_timers_of_ended_threads_are_deleted(tapline, burner):
    start(tapline, burner, "short_threads", "--enable", "cpu")
    assert 1 <= timer_count(tapline) < 50


@pytest.mark.parametrize("flags", [(), ("-O0", "-fno-omit-frame-pointer", "-no-pie")])
def test_wall_mode_samples_blocked_threads_without_waking_them(tapline, build, flags):
    process = start(tapline, build("burner.c", *flags), "sleepy", "--wall", "-o", "wall.tap")
    wait_until(lambda: under(tapline.report()["cpu"], "nap") >= 10)
    report = tapline.report()
    (napper,) = [thread for thread in report["threads"] if thread["name"] == "napper"]
    schedule = Path(f"/proc/{report['session']['pid']}/task/{napper['tid']}/schedstat")
    before = schedule.read_text()
    wait_until(lambda: min(under(tapline.report()["cpu"], name) for name in ("nap", "main")) >= 40)
    assert schedule.read_text() == before
    process.stdin.close()
    assert process.wait() == 0

    cpu = tapline.report()["cpu"]
    (nap,) = [site for site in cpu["sites"] if "nap" in functions(site) and site["samples"] >= 40]
    assert functions(nap)[-4:] == ["nap", "napper", "start_thread", functions(nap)[-1]]
    assert re.fullmatch("_*clone3?", functions(nap)[-1])
    assert (cpu["clock"], cpu["cpu_ns"]) == ("wall", pytest.approx(burned_ms(tapline, "burn")[0] * 1e6, abs=30e6))
    assert tapline.report("wall.tap")["cpu"] == cpu


@pytest.mark.parametrize("size", ["4096", "count * 4096"])
def test_wall_mode_says_when_it_had_to_search_for_a_frame(tapline, build, size):
    tapline.spawn(TAPLINE, "run", "-q", "--wall", "--", build("big_frame.c", "-fno-omit-frame-pointer", f"-DSIZE={size}"))
    wait_until(lambda: tapline.sessions() and under(tapline.report()["cpu"] or {"sites": []}, "wait_with_buffer") >= 2)
    report = tapline.report()
    (site,) = [site for site in report["cpu"]["sites"] if "wait_with_buffer" in functions(site)]
    assert functions(site)[1:3] == ["wait_with_buffer", "main"] and functions(site)[-1] == "_start"
    assert ["may be wrong" in warning for warning in report["session"]["warnings"]] == [True] * ("count" in size)
