"""Allocation figures on programs whose answers are known."""

import re
import subprocess

import pytest
from support import ALLOCATORS, DEBUG, ROOT, functions, site, total

FIELDS = ["count", "bytes", "live_count", "live_bytes", "peak_bytes", "temporary_count"]
KNOWN = {
    "leak": [100, 100000, 100, 100000, 100000, 0],
    "spike": [10, 1000000, 0, 0, 1000000, 1],
    "temporaries": [50000, 1200000, 0, 0, 0, 50000],
    "grow": [5, 1500, 1, 500, 0, 4],
    "inlined_helper": [1, 77, 1, 77, 0, 0],
    "recurse": [1, 33, 1, 33, 0, 0],
    "xmalloc": [1, 5000, 1, 5000, 0, 0],
}
REAL_PROGRAMS = {
    "sqlite3": [
        "sqlite3",
        "-init",
        "/dev/null",
        ":memory:",
        "with recursive c(x) as (select 1 union all select x+1 from c where x<6000) "
        "select count(distinct hex(x*x)) from c",
    ],
    "python": ["/usr/bin/python3", "-S", "-c", "print(len({str(i): [i] for i in range(3000)}))"],
}


@pytest.mark.daemon
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_figure_is_exact(tapline, build, compiler):
    report = tapline.profile(build("known.c", compiler=compiler))
    sites = report["alloc"]["sites"]
    assert {name: [total(sites, name, field) for field in FIELDS] for name in KNOWN} == KNOWN
    assert [report["alloc"][field] for field in FIELDS] == list(map(sum, zip(*KNOWN.values())))
    session = report["session"]
    assert (session["state"], session["exit_code"], session["signal"]) == ("exited", 0, None)
    assert session["complete"] and not session["warnings"]


def test_a_deep_stack_keeps_its_innermost_128_frames(tapline, build):
    assert functions(site(tapline.profile(build("known.c")), "recurse"))[:202] == ["recurse"] * 201 + ["main"]


def test_sizes_fall_into_their_classes(tapline, build):
    sizes = {row["max"]: row["count"] for row in tapline.profile(build("known.c"))["sizes"]}
    assert sizes == {32: 50000, 64: 1, 128: 2, 256: 1, 512: 3, 1024: 100, 8192: 1, 131072: 10}


@pytest.mark.parametrize("library", ["", *ALLOCATORS.values()])
@pytest.mark.parametrize("linked", [False, True])
def test_each_entry_point_counts_once(tapline, build, library, linked):
    flags = ["-Wl,--no-as-needed", f"-l:{library}"] if linked and library else []
    program = build("entry_points.cpp", "-std=c++17", *flags)
    report = tapline.profile(program, *library.split(), env={"LD_PRELOAD": "" if linked else library})
    sites = report["alloc"]["sites"]
    c_sizes = [1001, 1002, 1003, 1004, 1005, 1007, 1008, 1009, 1024]
    for function, sizes in ("c_forms(bool)", c_sizes), ("cpp_forms()", list(range(2001, 2013))):
        ours = [item for item in sites if functions(item)[0] == function]
        assert sorted(item["bytes"] for item in ours) == sizes
        assert {(item["count"], item["live_count"]) for item in ours} == {(1, 0)}
    assert sorted(item["bytes"] for item in sites if "string_forms()" in functions(item)) == [3101, 3501]
    assert site(report, "shop::Cart<int>::leaked(int)")["live_bytes"] == 3000
    assert report["session"]["complete"]


@pytest.mark.daemon
@pytest.mark.parametrize("debug", ["", "no-tsc"])
def test_threads_that_free_each_others_blocks(tapline, build, debug):
    tunables = "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"
    report = tapline.profile(build("ring.c"), env={"GLIBC_TUNABLES": tunables, "TAPLINE_DEBUG": f"{DEBUG},{debug}"})
    assert report["session"]["complete"], report["session"]["warnings"]
    for function, count, size in ("make", 800000, 48), ("resize", 200000, 200):
        figures = [total(report["alloc"]["sites"], function, field) for field in FIELDS[:4]]
        assert figures == [count, count * size, 0, 0]
    # Each slot and each thread holds at most one block; 2304 bytes are the threads' own.
    assert report["alloc"]["peak_bytes"] <= (64 + 8) * 200 + 4096
    assert sorted(thread["count"] for thread in report["threads"])[1:] == [125000] * 8


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_totals_agree_with_valgrind(tapline, name):
    env = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}
    valgrind = ["valgrind", "--run-libc-freeres=no", *REAL_PROGRAMS[name]]
    log = subprocess.run(valgrind, env={**tapline.env, **env}, cwd=tapline.folder, capture_output=True, text=True).stderr
    count, size = re.search(r"([\d,]+) allocs, [\d,]+ frees, ([\d,]+) bytes", log).groups()
    alloc = tapline.profile(*REAL_PROGRAMS[name], env=env)["alloc"]
    # CPython copies its environment, to which each tool adds.
    slack = 0.002 if name == "python" else 0
    assert alloc["count"] == pytest.approx(int(count.replace(",", "")), rel=slack)
    assert alloc["bytes"] == pytest.approx(int(size.replace(",", "")), rel=slack)


@pytest.mark.parametrize("name", [*REAL_PROGRAMS, "g++"])
def test_the_cached_unwinder_agrees_with_the_general_one(tapline, name):
    source = ROOT / "tests" / "programs" / "entry_points.cpp"
    command = REAL_PROGRAMS.get(name) or ["g++", "-std=c++17", "-O1", "-S", source, "-o", "/dev/null"]
    tapline("run", "-q", "--", *command, env={"TAPLINE_DEBUG": f"{DEBUG},check-stacks", "PYTHONMALLOC": "malloc"})
    warnings = [text for session in tapline.sessions() for text in session["warnings"]]
    checks = [re.match(r"(\d+) of (\d+) stacks differed", text).groups() for text in warnings]
    assert sum(int(differing) for differing, _ in checks) == 0
    assert sum(int(checked) for _, checked in checks) > 5000


def test_sampling_estimates_small_and_large_blocks(tapline, puppet):
    program = tapline.puppet(puppet, "--sample", "4K")
    for line in "hold 400000 100", "churn 1000 100000", "free 200000":
        program.do(line)
    report = tapline.report()
    assert report["session"]["sample_bytes"] == 4096
    # About 5,000 samples stay live, so a tenth is seven standard deviations.
    held = site(report, "hold")
    assert held["count"] == pytest.approx(400000, rel=0.1)
    assert held["bytes"] == pytest.approx(40000000, rel=0.1)
    assert held["live_bytes"] == pytest.approx(20000000, rel=0.1)
    assert site(report, "churn")["count"] == 1000
    assert "estimates" in tapline("report").stdout


@pytest.mark.daemon
def test_a_report_for_one_thread(tapline, puppet):
    program = tapline.puppet(puppet)
    program.do("hold 3 10")
    program.do("thread worker")
    (worker,) = [thread for thread in tapline.report()["threads"] if thread["name"] == "worker"]
    for name in worker["id"], worker["tid"], "worker":
        alloc = tapline.report("--thread", name)["alloc"]
        assert (alloc["count"], alloc["bytes"]) == (1, 4242)
    assert "no thread" in tapline("report", "--thread", "nobody", status=1).stderr
