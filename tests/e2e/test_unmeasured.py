"""No output gives an all-clear for what was not measured."""

import json

import pytest
from support import AGENT, ALLOCATORS

ALL_CLEARS = ["no block was found unreachable", "no thread had to wait", "No site's live bytes keep rising"]


def all_clears(tapline):
    texts = [tapline("report", "--reports", name).stdout for name in ("heapshots", "locks", "growth")]
    return [phrase for phrase in ALL_CLEARS if phrase in " ".join(" ".join(texts).split())]


def profile(tapline, *command, options=(), **more):
    """With a summary, and so with a scan at exit."""
    tapline("run", *options, "--", *command, **more)
    return tapline.report()


def test_a_session_that_saw_everything_gives_them(tapline, puppet):
    session = profile(tapline, puppet, input="")["session"]
    assert (all_clears(tapline), session["partly_measured"]) == (ALL_CLEARS, [])


def test_a_malloc_in_the_program(tapline, build):
    summary = tapline("run", "--", build("own_malloc.c")).stderr
    assert "Leaks       not measured" in summary and "Live heap   not measured" in summary
    (shot,) = tapline.report()["heapshots"]
    assert [shot.get(field) for field in ("count", "unreachable_count", "leaks")] == [None] * 3


def test_an_allocator_that_is_preloaded_ahead_of_the_agent(tapline, puppet):
    tapline("run", "-q", "--", "sh", "-c", f"LD_PRELOAD={ALLOCATORS['jemalloc']}:{AGENT} exec {puppet}", input="hold 3 10\n")
    (session,) = [session for session in tapline.sessions() if session["name"] == "puppet"]
    assert (tapline.report(session["id"])["alloc"], session["complete"]) == (None, False)


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-fno-plt",), ("-fcf-protection", "-Wl,-z,now,-z,ibtplt")])
@pytest.mark.parametrize("pool", [False, True])
def test_an_operator_new_in_a_library(tapline, build, flags, pool):
    library = build("own_new.cpp", "-shared", "-fPIC", *flags, *["-DPOOL"] * pool)
    session = profile(tapline, build(library, compiler="g++"))["session"]
    assert (session["complete"], "own operator new" in str(session["warnings"])) == (not pool, pool)
    assert ALL_CLEARS[0] not in all_clears(tapline) or not pool


def test_a_partial_scan(tapline, puppet, build):
    library = build("leaks/bump_library.c", "-shared", "-fPIC", "-fno-builtin", "-DRAW")
    summary = tapline("run", "--", "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {library}" exec {puppet}', input="hold 1 10\n").stderr
    assert "Leaks       not measured in full" in summary


def test_classes_that_were_off_for_a_while(tapline, puppet):
    program = tapline.puppet(puppet)
    for verb in "disable", "enable":
        tapline(verb, program.pid, "alloc,locks")
        program.do("hold 1 10")
    tapline("heapshot", program.pid)
    program.finish()
    assert (all_clears(tapline), tapline.report()["session"]["partly_measured"]) == ([], ["alloc", "locks"])


def test_sampling_clears_no_site(tapline, puppet):
    profile(tapline, puppet, options=["--sample", "1G"], input="hold 1 10\n")
    assert all_clears(tapline) == ["no thread had to wait"]


def test_a_plugin_that_binds_deeply_is_seen(tapline, build):
    plugin = build("deep.c", "-DPLUGIN", "-shared", "-fPIC")
    report = profile(tapline, build("deep.c"), plugin)
    assert report["locks"]["contentions"] == 1
    assert '"work"' in json.dumps(report["memory"]["mappings"])


def test_another_namespace(tapline, build):
    plugin = build("deep.c", "-DPLUGIN", "-shared", "-fPIC")
    profile(tapline, build("deep.c"), plugin, "dlmopen")
    assert all_clears(tapline) == []
