"""Steering a running program: from the client, on either kind of socket, and from inside."""

import pytest
from support import Puppet, free_port, site, total, wait_until

pytestmark = pytest.mark.daemon


@pytest.fixture(params=["unix", "tcp"])
def remote(request, tapline):
    if request.param == "tcp":
        address = f"tcp:127.0.0.1:{free_port()}"
        tapline.start_daemon("--listen", address)
        tapline.env["TAPLINE_CONNECT"] = address
    return tapline


def test_a_live_report_has_every_earlier_event(remote, puppet):
    program = remote.puppet(puppet)
    for step in range(1, 4):
        program.do("hold 40001 8")
        report = remote.report(program.pid)
        assert (report["session"]["state"], site(report, "hold")["count"]) == ("running", 40001 * step)
    assert report["memory"]["rss_bytes"] > report["alloc"]["live_bytes"]
    program.finish()
    assert remote.sessions()[0]["state"] == "exited"


def test_disable_and_enable(remote, puppet):
    program = remote.puppet(puppet)
    program.do("hold 100 10")
    assert "alloc" not in remote.json("disable", "puppet", "alloc")["session"]["enabled"]
    for line in "free 60", "churn 1000 10":
        program.do(line)
    assert "alloc" in remote.json("enable", "puppet", "alloc")["session"]["enabled"]
    program.do("churn 7 10")
    program.finish()
    report = remote.report()
    assert (report["alloc"]["count"], report["alloc"]["live_count"]) == (107, 40)
    assert report["session"]["complete"]
    assert "has ended" in remote("enable", "s1", "alloc", status=1).stderr


def test_nothing_is_counted_after_disable_returns(remote, puppet):
    program = remote.puppet(puppet)
    program.tell("churn 100000000000 10")
    wait_until(lambda: remote.report()["alloc"]["count"])
    remote("disable", "s1", "alloc")
    count = remote.report()["alloc"]["count"]
    wait_until(lambda: remote.report()["alloc"]["live_count"] == 0)
    assert remote.report()["alloc"]["count"] == count


def test_paused_records_nothing_until_enabled(remote, puppet):
    program = remote.puppet(puppet, "--paused")
    program.do("hold 5 10")
    assert remote.report()["alloc"] is None
    remote("enable", program.pid, "alloc")
    for line in "free 5", "hold 2 10":
        program.do(line)
    assert remote.report()["alloc"]["live_count"] == 2


def test_heapshots(remote, puppet):
    program = remote.puppet(puppet)
    program.do("hold 10 100")
    first = remote.json("heapshot", "puppet")
    assert (first["id"], first["count"], total(first["groups"], "hold", "bytes")) == (1, 10, 1000)
    program.do("free 3")
    assert "Heapshot 2 (later)" in remote("heapshot", "puppet", "--name", "later").stdout
    assert [shot["bytes"] for shot in remote.report()["heapshots"]] == [1000, 700]


def test_a_fork_inherits(remote, puppet):
    program = remote.puppet(puppet)
    program.do("hold 10 100")
    assert site(remote.report(program.do("fork")), "hold")["live_bytes"] == 1000


def test_the_program_steers_itself(tapline, puppet):
    lines = ["hold 2 10", "heapshot two", "disable alloc", "hold 5 10", "enable alloc", "pool 4 32"]
    for program in Puppet(tapline.spawn(puppet)), tapline.puppet(puppet):
        assert all(program.do(line) for line in lines)
    report = tapline.report()
    assert report["alloc"]["count"] == 2
    assert [(shot["name"], shot["bytes"]) for shot in report["heapshots"]] == [("two", 20)]
    (pool,) = report["alloc"]["pools"]
    assert (pool["name"], pool["count"], pool["live_bytes"], pool["peak_bytes"]) == ("arena", 4, 96, 128)
    assert pool["sites"][0]["stack"][0]["function"] == "use_pool"


def test_a_pool_is_reset_in_a_child_alone(tapline, puppet):
    def pool_bytes(pid):
        (pool,) = tapline.report(pid)["alloc"]["pools"]
        assert sum(site["live_bytes"] for site in pool["sites"]) == pool["live_bytes"]
        return pool["live_bytes"]

    program = tapline.puppet(puppet)
    program.do("pool 4 32")
    child = program.do("fork")
    assert pool_bytes(child) == 96
    program.do("reset")
    assert (pool_bytes(program.pid), pool_bytes(child)) == (96, 0)
    program.do("pool 3 8")
    assert pool_bytes(child) == 16


def test_targets(tapline, puppet):
    first = tapline.puppet(puppet)
    first.do("fork")
    assert tapline.report("puppet")["session"]["pid"] == first.pid
    second = tapline.puppet(puppet)
    message = tapline("report", "puppet", status=1).stderr
    assert f"s1 (pid {first.pid})" in message and f"s3 (pid {second.pid})" in message
    assert tapline.report()["session"]["id"] == "s3"
    assert "no session" in tapline("report", "s9", status=1).stderr
