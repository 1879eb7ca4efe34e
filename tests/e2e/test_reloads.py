"""A library that is rebuilt has the right names, or none and a warning."""

import pytest
from support import TAPLINE, functions, stopped, wait_until

pytestmark = pytest.mark.daemon


@pytest.fixture(params=["none", "sha1"])
def plugin(request, build):
    """Without a build id, two of them differ only in their symbols and debug information."""
    return lambda name, *flags: build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-Wl,--build-id={request.param}", *flags)


def names_by_size(sites):
    return {item["bytes"]: functions(item)[0] for item in sites if item["stack"][0].get("module") == "plugin.so"}


def is_unnamed(report, size):
    warned = any("plugin.so have no names" in text for text in report["session"]["warnings"])
    return warned and names_by_size(report["alloc"]["sites"])[size].startswith("plugin.so+0x")


def use(how, library, size, *more):
    return [f"{how}:{library}", "load", f"call:{size}", *more, "unload"]


def run_in_steps(tapline, program, words):
    """Has the names read at each "wait"."""
    process = tapline.spawn(TAPLINE, "run", "-q", "--", program, *words)
    while process.stdout.readline():
        tapline.report()
        print(file=process.stdin, flush=True)
    assert process.wait() == 0


@pytest.mark.parametrize("how", ["move", "write"])
def test_in_one_process_and_across_runs(tapline, build, plugin, how):
    steps = use(how, plugin("one"), 1000, "wait") + use(how, plugin("two"), 2000, "wait")
    run_in_steps(tapline, build("reloader.c"), steps)
    assert names_by_size(tapline.report()["alloc"]["sites"]) == {1000: "one", 2000: "two"}
    report = tapline.profile(build("reloader.c"), *use(how, plugin("six"), 3000))
    assert names_by_size(report["alloc"]["sites"]) == {3000: "six"} and not report["session"]["warnings"]


def test_a_file_that_is_overwritten_before_the_daemon_reads_it(tapline, build, plugin):
    steps = ["wait", *use("write", plugin("one"), 1000), *use("write", plugin("two"), 2000), "wait"]
    process = tapline.spawn(TAPLINE, "run", "-q", "--", build("reloader.c"), *steps)
    process.stdout.readline()
    with stopped(tapline.daemon_pid()):
        print(file=process.stdin, flush=True)
        process.stdout.readline()
    process.communicate("\n")
    report = tapline.report()
    assert is_unnamed(report, 1000) and names_by_size(report["alloc"]["sites"])[2000] == "two"


def test_a_file_that_is_replaced_before_its_first_use(tapline, build, plugin):
    steps = [f"move:{plugin('one')}", "load", f"move:{plugin('two')}", "call:1000"]
    report = tapline.profile(build("reloader.c"), *steps)
    assert names_by_size(report["alloc"]["sites"]) == {1000: "one"} and not report["session"]["warnings"]


def test_a_child_keeps_the_names_of_a_file_that_was_replaced(tapline, build, plugin):
    steps = [f"move:{plugin('one')}", "load", "call:1000", f"move:{plugin('two')}", "fork", "call:2000"]
    tapline("run", "-q", "--", build("reloader.c"), *steps)
    (child,) = [each["id"] for each in tapline.sessions() if each["forked"]]
    assert names_by_size(tapline.report(child)["alloc"]["sites"])[2000] == "one"


@pytest.mark.parametrize("flags", [(), ("-DOWN_FREE",)])
def test_frames_of_another_size_at_the_same_address(tapline, build, plugin, flags):
    steps = use("move", plugin("one", "-DMAPS=200"), 1 << 20) + use("move", plugin("two", "-DMAPS=900"), 2 << 20)
    tapline("run", "-q", "--", build("reloader.c", *flags), *steps)
    sites = tapline.report("--reports", "memory")["memory"]["mappings"]["sites"]
    assert {item["mapped_bytes"] >> 20: functions(item)[:3] for item in sites if item["stack"][0]["module"] == "plugin.so"} == {1: ["one", "enter", "main"], 2: ["two", "enter", "main"]}


def test_a_blocked_thread_in_a_library_that_has_come_back(tapline, build):
    one, two = (build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", "-DBLOCKS") for name in ("one", "two"))
    process = tapline.spawn(TAPLINE, "run", "-q", "--wall", "--", build("loader.c"), one, two, one)

    def samples(name):
        report = tapline.report("--reports", "cpu", status=None) if tapline.sessions() else {}
        return sum(item["samples"] for item in (report.get("cpu") or {}).get("sites", []) if name in functions(item))

    for name, other in ("one", "two"), ("two", "one"), ("one", "two"):
        # Once the other's count stands still, the program has moved on.
        wait_until(lambda: (before := (samples(name), samples(other))) and samples(name) > before[0] and samples(other) == before[1])
        print(end="x", file=process.stdin, flush=True)
    assert process.wait() == 0
