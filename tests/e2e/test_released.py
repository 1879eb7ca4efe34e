"""Files that a release wrote open whole. The figures follow from the programs beside them."""

import shutil

import pytest
from support import ROOT, functions, site

pytestmark = pytest.mark.daemon
RELEASED = ROOT / "tests" / "e2e" / "released"
RECORDINGS = {"s1": "fork.tap", "s2": "fork.tap#s2", "s3": "leaks.tap", "s4": "threads.tap", "s5": "mono.tap"}


@pytest.fixture(params=["recorded", "stored"])
def report_of(request, tapline):
    shutil.copytree(RELEASED, tapline.folder / "state" / "tapline", ignore=shutil.ignore_patterns("*.tap"))
    if request.param == "stored":
        tapline.start_daemon()
        assert sorted(session["id"] for session in tapline.sessions()) == list(RECORDINGS)
        later = "stalled_ns", "title", "live_bytes", "peak_bytes", "rss_bytes", "peak_rss_bytes"
        assert all(session[field] is None for session in tapline.sessions() for field in later)

    def report(name):
        found = tapline.report(name if request.param == "stored" else RELEASED / RECORDINGS[name])
        assert figures(found["session"], "id", "exit_code", "complete", "stalled_ns") == (name, 0, True, None)
        return found

    return report


def figures(item, *fields):
    return tuple(item[field] for field in fields)


@pytest.mark.parametrize("name", ["fork.tap", "mono.tap"])
def test_a_recording_is_listed_with_its_figures(tapline, name):
    for session in tapline.sessions(RELEASED / name):
        heap = tapline.report(f"{RELEASED / name}#{session['id']}")["alloc"]
        assert figures(session, "live_bytes", "peak_bytes") == figures(heap, "live_bytes", "peak_bytes")
    assert ("  `-" in tapline("ps", RELEASED / name).stdout) == (name == "fork.tap")


def test_allocations_and_a_fork(report_of):
    fields = "count", "bytes", "live_bytes", "peak_bytes", "inherited_bytes"
    parent, child = report_of("s1"), report_of("s2")
    assert figures(parent["alloc"], *fields) == (1020, 1000 * 48 + 20 * 1000, 20000, 20000, 0)
    assert figures(child["alloc"], *fields) == (30, 30 * 64, 20000, 20064, 20000)
    assert site(parent, "churn")["temporary_count"] == 1000
    assert figures(site(child, "hold")["stack"][0], "function", "line") == ("hold", 23)


def test_leaks_and_a_deep_stack(report_of):
    report = report_of("s3")
    (shot,) = report["heapshots"]
    assert figures(shot, "count", "bytes", "unreachable_count", "unreachable_bytes") == (27, 22100, 7, 2100)
    assert [leak["function"] for leak in shot["leaks"]] == ["leak"]
    deep = site(report, "descend")
    assert deep["bytes"] == 4096 and functions(deep)[:128] == ["descend"] * 128


def test_a_lock_and_cpu_time(report_of):
    report = report_of("s4")
    (lock,) = report["locks"]["locks"]
    assert figures(lock, "name", "contentions") == ("ledger_lock", 1) and round(lock["wait_ns"] / 1e7) == 30
    assert [functions(lock[side][0])[0] for side in ("waiters", "holders")] == ["wait_for_ledger", "hold_ledger"]
    assert figures(report["cpu"]["functions"][0], "function", "self_samples") == ("burn", 50)
    assert report["cpu"]["cpu_ns"] == 500_000_000


def test_a_mono_program(report_of):
    report = report_of("s5")
    (orders,) = [item for item in report["alloc"]["types"] if item["name"] == "Order"]
    assert figures(orders, "count", "bytes", "live_count") == (500, 500 * 24, 100)
    (shot,) = report["heapshots"]
    assert shot["name"] == "orders"
    assert sum(group["count"] for group in shot["groups"] if group.get("type") == "Order") == 100
    assert report["exceptions"]["throws"] == 3


@pytest.mark.parametrize("size", [-1, 566], ids=["in the last block", "before it"])
def test_a_cut_shows_without_a_seal(tapline, size):
    (tapline.folder / "cut.tap").write_bytes((RELEASED / "leaks.tap").read_bytes()[:size])
    session = tapline.report("cut.tap")["session"]
    assert not session["complete"] and "cut" in session["warnings"][-1]
