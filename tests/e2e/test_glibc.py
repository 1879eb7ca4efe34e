"""What differs between versions of glibc, and what happens on one that is not as expected."""

import re
import subprocess
from pathlib import Path

import pytest
from support import AGENT, PATIENCE, PROGRAMS, ROOT, TAPLINE, functions, site, total, wait_until

KIB = 1024


@pytest.fixture
def guarded(build):
    return build("guarded.c")


def lost_bytes(shot):
    assert (shot["graph"], shot.get("warning")) == ("complete", None)
    return shot["unreachable_bytes"], sorted({functions(group)[0] for group in shot["groups"] if group["unreachable_count"]})


def test_the_agent_needs_only_libc():
    dynamic = subprocess.run(["readelf", "-d", AGENT], capture_output=True, text=True, check=True).stdout
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6", "ld-linux-x86-64.so.2"]


def test_guards_between_stacks_are_no_reason_for_doubt(tapline, guarded):
    assert tapline("run", "-q", "--fail-on-leak", "--", guarded, "work", "work", "work", "keep").stderr == ""


@pytest.mark.parametrize("when", ["at exit", "in place", "from an image"])
def test_dead_parts_of_joined_stacks_hide_no_leak(tapline, guarded, when):
    steps = ["lose", "stay", "work", "lose", "stay", "lose", "keep"]
    if when == "at exit":
        (shot,) = tapline.profile(guarded, *steps, options=["--leaks"])["heapshots"]
    else:
        process = tapline.spawn(TAPLINE, "run", "-q", "--", guarded, *steps, *["large"] * (when == "from an image"), "wait")
        shot = tapline.json("heapshot", "--limit", 0, process.stdout.readline().strip())
    assert lost_bytes(shot) == (3 * 100 + 2 * 3000, ["lose_deep_down"])


@pytest.mark.parametrize("guard_size", [0, 4096, 1 << 20])
@pytest.mark.parametrize("alignment", [64, 1 << 16])
def test_dead_parts_of_glibcs_own_stacks_hide_no_leak(tapline, build, guard_size, alignment):
    steps = [f"guard={guard_size}", "lose", "stay", "large", "lose", "stay", "lose"]
    (shot,) = tapline.profile(build("guarded.c", f"-DALIGNMENT={alignment}"), *steps, options=["--leaks"])["heapshots"]
    assert lost_bytes(shot) == (3 * 100 + 2 * 3000, ["lose_deep_down"])


def test_joined_stacks_count_as_stacks_in_the_rss(tapline, guarded):
    def stack_bytes(*steps):
        return tapline.profile(guarded, *steps)["memory"]["resident"]["parts"]["stack_bytes"]

    assert 4 * 128 * KIB <= stack_bytes(*["fill"] * 4) - stack_bytes() <= 4 * 160 * KIB


@pytest.mark.parametrize("way", ["run", "attach"])
def test_a_program_that_gets_its_threads_from_a_library(tapline, build, way):
    library = build("late_threads.c", "-DLIBRARY", "-shared", "-fPIC")
    # Not by the fixture, which links libpthread.
    program = tapline.folder / "late_threads"
    subprocess.run(["gcc", "-O2", "-g", f"-I{ROOT}/src", PROGRAMS / "late_threads.c", "-o", program, "-ldl"], check=True)
    process = tapline.spawn(*[TAPLINE, "run", "-q", "--cpu-rate", 1000, "--"] * (way == "run"), program, library)
    pid = int(process.stdout.readline())
    if way == "attach":
        tapline("attach", "--cpu-rate", 1000, pid)
    assert (process.communicate("\n", timeout=PATIENCE)[0], process.returncode) == ("", 0)
    report = tapline.report(pid)
    assert [site(report, name)["bytes"] for name in ("before_threads", "wait_for_lock")] == [1000, 4242]
    locks = {lock["type"]: lock for lock in report["locks"]["locks"]}
    assert total(locks["mutex"]["waiters"], "wait_for_lock", "contentions") == 1
    assert locks["rwlock"]["failed"] == 1
    assert sum(site["samples"] for site in report["cpu"]["sites"] if "spin" in functions(site)) == pytest.approx(100, rel=0.25)
    assert "late" in [thread["name"] for thread in report["threads"]]


@pytest.mark.parametrize("subject", ["locks", "signals", "threads"])
def test_a_glibc_that_differs_loses_one_feature_and_says_so(tapline, build, subject):
    other = build("other_glibc.c", f"-DOTHER_{subject.upper()}", "-shared", "-fPIC", "-Wl,-z,now")
    command = "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{other}" exec "$0"', build("leaky.c", "-Wl,--no-as-needed", "-lpthread")
    report = tapline.profile(*command, options=["--enable", "alloc,locks,cpu", "--leaks"])
    (shot,) = report["heapshots"]
    missing = {"locks": report["locks"] is None, "signals": report["cpu"] is None, "threads": shot["graph"] == "partial"}
    assert [name for name in missing if missing[name]] == [subject]
    (warning,) = [*report["session"]["warnings"], *filter(None, [shot.get("warning")])]
    assert re.match(f"the {subject} of .*glibc.* are not as Tapline knows them", warning)
    assert report["alloc"]["count"] == tapline.profile(command[-1])["alloc"]["count"]


@pytest.mark.parametrize("call", ["read", "poll", "epoll_wait", "nanosleep", "sigsuspend"])
def test_a_blocked_thread_counts_for_the_call_that_it_made(tapline, build, call):
    process = tapline.spawn(TAPLINE, "run", "-q", "--wall", "--", build("attach/sleeper.c"), call, 3600)
    pid = int(process.stdout.readline())
    wait_until(lambda: Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "S")
    cpu = wait_until(lambda: (cpu := tapline.report()["cpu"])["samples"] >= 20 and cpu)
    assert re.fullmatch(f"_*(libc_|clock_)?{call}", cpu["functions"][0]["function"])
    assert tapline("export", "--format", "folded", "--metric", "samples", "-o", "-").stdout.count("syscall_cancel") == 0


def test_a_wait_on_a_futex_counts_for_the_call_or_its_caller(tapline, build):
    """sem_timedwait jumps on to a function that only libc's debug information names."""
    process = tapline.spawn(TAPLINE, "run", "-q", "--wall", "--", build("attach/sleeper.c"), "sem_timedwait", 3600)
    process.stdout.readline()
    cpu = wait_until(lambda: (cpu := tapline.report()["cpu"])["samples"] >= 20 and cpu)
    assert re.search("sem_(timed)?wait|^block$", cpu["functions"][0]["function"])
