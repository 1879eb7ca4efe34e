"""Clauses, wrappers and methods without statements, against arithmetic and Mono's own profiler."""

import pytest
from mono_support import MONO, log, named

pytestmark = pytest.mark.daemon

GETPPID = "(wrapper managed-to-native) Counts:getppid ()"


def calls(report, word=""):
    return {item["name"]: item["calls"] for item in report["calls"]["methods"] if word in item["name"]}


def test_every_clause_that_runs_is_counted(tapline, assembly):
    ours = tapline.profile(MONO, assembly("Counts"))["exceptions"]["clauses"]
    assert ours == {"catch": 5, "filter": 5, "finally": 300 + 40 + 5, "fault": 0}
    assert ours == tapline.report(log(tapline, "exception", assembly("Counts")))["exceptions"]["clauses"]


def test_wrappers_are_counted_as_by_monos_own_profiler(tapline, assembly):
    tapline("run", "-q", "--enable", "+calls", "--", MONO, assembly("Counts"))
    ours = tapline.report("--wrappers")
    theirs = tapline.report(log(tapline, "calls", assembly("Counts")), "--wrappers")
    assert calls(ours, "Counts:") == calls(theirs, "Counts:")
    assert calls(ours)[GETPPID] == 300
    for word in "(wrapper stelemref)", "Monitor:":
        assert calls(ours, word) == calls(theirs, word)


def test_callbacks_on_threads_that_mono_has_not_met_are_counted(tapline, assembly):
    tapline("run", "-q", "--enable", "calls", "--", MONO, assembly("Counts"), "call back")
    assert list(calls(tapline.report("--wrappers"), "Counts:CallBack").values()) == [5, 5]


def test_without_the_option_only_the_wrappers_of_extern_methods_show(tapline, assembly):
    report = tapline.profile(MONO, assembly("Counts"), options=["--enable", "calls"])
    assert all(name.startswith("(wrapper managed-to-native)") and "__icall" not in name for name in calls(report, "(wrapper"))
    methods = report["calls"]["methods"]
    assert [(item["name"], item["calls"]) for item in named(methods, GETPPID)["callers"]] == [("Counts:Main (string[])", 300)]
    assert (named(methods, "Counts:Main (string[])")["calls"], named(methods, "Counts:Main (string[])")["callers"]) == (1, [])
    folded = dict(line.rsplit(" ", 1) for line in tapline("export", "--format", "folded", "--metric", "calls").stdout.splitlines())
    assert (folded["Counts:Main (string[])"], folded[f"Counts:Main (string[]);{GETPPID}"]) == ("1", "300")
    assert sum(map(int, folded.values())) == report["calls"]["calls"] == sum(calls(report).values())


@pytest.mark.parametrize("options", [["coverage"], ["coverage,calls"], ["coverage,calls", "--callspec", "T:Counts"]])
def test_coverage_counts_the_calls_of_methods_without_statements(tapline, assembly, options):
    report = tapline.profile(MONO, assembly("Counts"), options=["--enable", *options])
    covered = {item["name"]: item["calls"] for item in report["coverage"]["methods"]}
    known = {"Plain:.ctor ()": 40, "Plain:get_Number ()": 40, "Plain:set_Number (int)": 0, "Unused:.ctor ()": 0}
    known.update({"Boxed`1:.ctor ()": 15, "Counts:Numbers ()": 5})
    assert {name: covered[name] for name in known} == known
    if "calls" in options[0]:
        assert calls(report).get("Plain:.ctor ()") == (None if "--callspec" in options else 40)
        assert [item["name"] for item in named(report["calls"]["methods"], GETPPID)["callers"]] == ["Counts:Main (string[])"]
