"""What is tried in more than one setting, with the right answers."""

from pathlib import Path

from support import await_input
from test_attach import assert_work_is_counted
from test_leaks import LOST, shoot, verdicts


def children_faults(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[8])


def heapshot(tapline, pid):
    """Of a program that waits for input. Also says whether it was scanned from an image."""
    await_input(pid)
    # The kernel adds up the page faults of the children that a process has collected.
    before = children_faults(pid)
    shot = shoot(tapline, pid)
    return shot, "image" if children_faults(pid) > before else "in place"


def scan_lost(tapline, pid):
    """Checks a heapshot of `lost keep lose wait`, and says how it was scanned."""
    shot, way = heapshot(tapline, pid)
    assert (shot["graph"], shot["warning"]) == ("complete", None)
    assert verdicts(shot) == LOST
    return way


def attach_to_servant(tapline, host):
    for _ in range(2):
        tapline("attach", host.pid)
        assert host.do("work") == "ok"
        shot, _ = heapshot(tapline, host.pid)
        tapline("detach", host.pid)
        assert (host.do("allocator"), host.do("work")) == ("libc.so.6", "ok")
        report = tapline.report(host.pid)
        assert_work_is_counted(report)
        assert (shot["graph"], shot["bytes"]) == ("partial", report["alloc"]["live_bytes"])
    host.finish()
