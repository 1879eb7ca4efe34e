"""A run as a target. The right values are arithmetic on what tests/programs/family.c is told to do."""

import json
import os
import signal

import pytest
from exports import Server
from mono_support import MONO
from support import PATIENCE, TAPLINE, free_port, functions, is_gone, total, wait_until

pytestmark = pytest.mark.daemon
MB = 1_000_000


class Family:
    def __init__(self, tapline, *command):
        for name in range(10):
            if not (tapline.folder / str(name)).exists():
                os.mkfifo(tapline.folder / str(name))
        self.tapline = tapline
        self.process = tapline.spawn(*command)
        self.pids = {0: int(self.process.stdout.readline())}

    def do(self, member, *lines):
        for line in lines:
            (self.tapline.folder / str(member)).write_text(line + "\n")
            if line == "exit":
                pid = self.pids.pop(member)
                wait_until(lambda: is_gone(pid))
            else:
                answer = int(self.process.stdout.readline())
                self.pids[int(line.split()[1]) if line.startswith("fork") else member] = answer

    def finish(self):
        for member in sorted(self.pids, reverse=True):
            self.do(member, "exit")
        assert self.process.wait(PATIENCE) == 0


@pytest.fixture
def family(tapline, build):
    return lambda *options: Family(tapline, TAPLINE, "run", "-q", *options, "--", build("family.c"))


def by_function(report, field):
    sites = report["alloc"]["sites"]
    sums = {name: total(sites, name, field) for name in ("hold", "store", "lose")}
    return {name: value for name, value in sums.items() if value}


def test_sites_are_merged_and_shared_blocks_count_once(tapline, family):
    run = family()
    run.do(0, "hold 10 1000", "map 65536", "fork 1", "fork 2")
    run.do(1, "store 3 500", "fork 3")
    run.do(2, "store 4 500")
    report = tapline.report("r1")
    assert by_function(report, "live_bytes") == by_function(report, "bytes") == {"hold": 10000, "store": 3500}
    assert [report["alloc"][field] for field in ("count", "live_count", "live_bytes", "site_count")] == [17, 17, 13500, 2]
    assert [report["memory"]["mappings"][field] for field in ("mapped_bytes", "map_count")] == [65536, 1]
    assert sum(row["count"] for row in report["sizes"]) == 17
    rows = {row["pid"]: row for row in report["processes"]}
    assert [rows[run.pids[member]]["live_bytes"] for member in range(4)] == [10000, 11500, 12000, 11500]
    assert [rows[run.pids[member]]["count"] for member in range(4)] == [10, 3, 4, 0]
    assert rows[run.pids[3]]["ppid"] == run.pids[1]
    assert all(row["peak_rss_bytes"] > 0 and row["leaked_bytes"] is None for row in rows.values())
    assert [report["session"][key] for key in ("id", "process_count", "state", "complete")] == ["r1", 4, "running", True]
    assert {session["run"] for session in tapline.sessions()} == {"r1"}


def test_inherited_blocks_stay_counted_when_the_parent_lets_them_go(tapline, family):
    run = family()
    run.do(0, "hold 10 1000", "fork 1", "fork 2", "free 6")
    assert tapline.report("r1")["alloc"]["live_bytes"] == 10000
    run.do(0, "exit")
    report = tapline.report("r1")
    assert (by_function(report, "live_bytes"), report["alloc"]["peak_bytes"]) == ({"hold": 10000}, 10000)


def test_an_ended_process_holds_nothing_until_the_whole_run_has_ended(tapline, family):
    run = family()
    run.do(0, "hold 1 1000", "fork 1")
    run.do(1, "store 1 700", "exit")
    report = tapline.report()
    assert (by_function(report, "live_bytes"), report["alloc"]["bytes"]) == ({"hold": 1000}, 1700)
    run.finish()
    report = tapline.report()
    assert by_function(report, "live_bytes") == {"hold": 1000, "store": 700}
    assert (report["session"]["state"], report["session"]["exit_code"]) == ("exited", 0)


@pytest.mark.parametrize("together", [True, False])
def test_the_peak_is_of_what_was_held_at_one_time(tapline, family, together):
    run = family("-o", "all.tap")
    run.do(0, f"hold 1 {MB}", "fork 1")
    run.do(1, f"store 3 {MB}", *["exit"] * (not together))
    run.do(0, "fork 2")
    run.do(2, f"hold 2 {MB}")
    run.finish()
    shares = {"hold": 3 * MB, "store": 3 * MB} if together else {"hold": MB, "store": 3 * MB}
    for target in "r1", "all.tap#run":
        report = tapline.report(target)
        assert by_function(report, "peak_bytes") == shares
        assert (report["alloc"]["peak_bytes"], report["alloc"]["least_peak_bytes"]) == (sum(shares.values()), 4 * MB)
        assert max(point["high_bytes"] for point in report["timeline"]["snapshots"]) == sum(shares.values())


def test_peaks_at_different_times_do_not_add_up(tapline, family):
    run = family()
    run.do(0, "fork 1", "fork 2")
    run.do(1, f"store 3 {MB}", "free 3")
    # Many intervals of the timeline, which are each at most a 64th of the run, however slowly it ends.
    freed_ns = tapline.report(run.pids[0])["session"]["duration_ns"]
    wait_until(lambda: tapline.report(run.pids[0])["session"]["duration_ns"] > 2 * freed_ns + PATIENCE * 1e9 / 64)
    run.do(2, f"hold 2 {MB}", "free 2")
    run.finish()
    assert by_function(tapline.report(), "peak_bytes") == {"store": 3 * MB}


def test_a_recording_and_a_restarted_daemon_give_the_same_report(tapline, family):
    run = family("-o", "all.tap", "--leaks")
    run.do(0, "hold 10 1000", "fork 1", "store 1 50", "fork 2")
    run.do(1, "lose 3 500", "free 2", "fork 3")
    run.do(3, "exec 3", "hold 7 100")
    run.finish()
    live = tapline.report("r1")
    tapline("shutdown")
    assert tapline.report("r1") == tapline.report() == live
    recorded = tapline.report("all.tap#run")
    for part in "session", "alloc", "sizes", "processes", "programs", "heapshots", "timeline":
        assert recorded[part] == live[part], part
    assert "--time needs one session" in tapline("report", "all.tap#run", "--time", "0-1", status=2).stderr


def test_totals_outlast_the_children_that_are_evicted(tapline, family):
    tapline("run", "-q", "--", "sh", "-c", "/bin/true; /bin/true")
    earlier = tapline.sessions()
    run = family()
    run.do(0, "brief 1300 7")
    run.finish()
    for _ in "as summed", "from the store":
        report = tapline.json("report", "r2")
        assert (report["alloc"]["count"], report["alloc"]["bytes"]) == (1300, 1299 * 100 + MB)
        assert (report["session"]["process_count"], len(report["processes"])) == (1301, 20)
        assert [row["session_count"] for row in report["programs"]] == [1301]
        assert by_function(report, "peak_bytes") == {"store": MB}
        assert tapline.report(report["processes"][0]["session"])["alloc"]["peak_bytes"] == MB
        tapline("shutdown")
    listed = tapline.json("ps")
    assert listed["sessions"][: len(earlier)] == earlier
    assert len(listed["sessions"]) <= len(earlier) + 1000
    assert listed["runs"][1] == {"id": "r2", "session_count": 1301}


def test_a_leak_in_one_worker_is_found_and_the_worker_named(tapline, family):
    run = family()
    run.do(0, "hold 10 1000", "fork 1", "fork 2", "fork 3")
    first = tapline.json("heapshot", "r1", "--name", "before")
    run.do(2, "lose 5 4000", "hold 1 10")
    shot = tapline.json("heapshot")
    assert [(each["id"], each["bytes"], each["unreachable_bytes"]) for each in (first, shot)] == [(1, 10000, 0), (2, 30010, 20000)]
    assert (shot["leaks"][0]["function"], shot["graph"]) == ("lose", "complete")
    assert [(row["pid"], row["leaked_bytes"]) for row in shot["processes"]][0] == (run.pids[2], 20000)
    assert "Heaviest processes" in tapline("heapshot").stdout
    change = tapline.json("diff", "r1:before", "r1:2")
    assert (change["delta_bytes"], functions(change["sites"][0])[0]) == (20010, "lose")
    assert "one process" in tapline("why", "r1", "hold", status=2).stderr


def test_a_scan_of_only_the_first_process_is_no_verdict_on_the_run(tapline):
    done = tapline("run", "--", "sh", "-c", "/bin/true; /bin/true")
    assert "1 of the 3 processes had a scan" in done.stderr
    assert [shot["graph"] for shot in tapline.report()["heapshots"]] == ["partial"]


def test_the_summary_shows_the_heaviest_programs_and_their_sites(tapline, build):
    os.mkfifo(tapline.folder / "0")
    script = f"(echo 'hold 5 {MB}'; read x; read x; echo exit >0) <>1 >0 & {build('family.c')} >1; wait"
    os.mkfifo(tapline.folder / "1")
    summary = tapline("run", "--", "sh", "-c", script).stderr
    assert "sh: run r1, " in summary and "tapline report r1" in summary
    assert summary.partition("Heaviest programs")[2].splitlines()[2].split()[-1] == "family"
    assert " hold " in summary.partition("Held by family")[2]


def test_one_process_is_shown_as_before(tapline, family):
    run = family()
    run.do(0, "hold 1 10", "exec 0", "hold 2 100")
    report = tapline.report()
    assert (report["session"]["id"], report["session"]["run"], report["alloc"]["bytes"]) == ("s2", "r1", 200)
    assert "processes" not in report
    assert tapline.report("r1")["alloc"]["bytes"] == 210
    run.finish()
    family().finish()
    whole, own = tapline.report("r2"), tapline.report("s3")
    assert ([row["session"] for row in whole["processes"]], whole["memory"]) == (["s3"], own["memory"])


def test_classes_are_switched_in_every_process_and_in_what_they_start(tapline, family):
    run = family("--paused")
    run.do(0, "fork 1", "hold 1 10")
    assert tapline.json("enable", "r1", "alloc,cpu")["session"]["enabled"] == ["alloc", "cpu"]
    run.do(0, "hold 1 100", "spin 100", "fork 2")
    run.do(1, "hold 1 1000", "spin 100")
    run.do(2, "exec 2", "hold 1 10000")
    tapline("disable", "r1", "alloc,cpu")
    run.do(1, "hold 1 100000")
    report = tapline.report()
    assert (report["alloc"]["bytes"], report["session"]["enabled"]) == (11100, [])
    assert "alloc" in report["session"]["partly_measured"]
    own = [tapline.report(row["session"])["cpu"] for row in report["processes"]]
    assert report["cpu"]["samples"] == sum(cpu["samples"] for cpu in own if cpu) > 0
    run.finish()
    assert "r1 has ended" in tapline("enable", "r1", "cpu", status=1).stderr


def test_deadlocks_of_different_processes_stay_apart(tapline, family):
    run = family()
    run.do(0, "fork 1", "deadlock")
    run.do(1, "deadlock")
    locks = wait_until(lambda: len((found := tapline.report()["locks"])["deadlocks"]) == 2 and found)
    assert len({row["tid"] for row in locks["blocked"]}) == len({cycle[0] for cycle in locks["deadlocks"]}) == 2
    assert [(lock["name"], lock["contentions"]) for lock in locks["locks"]] == [("mutex", 2)]


def test_sampled_counts_keep_their_scale(tapline, family):
    run = family("--sample", "1K")
    run.do(0, "fork 1", "hold 20 100000")
    run.do(1, "hold 30 100000")
    assert tapline.report()["alloc"]["count"] == 50


def test_one_incomplete_process_makes_the_run_so(tapline, family):
    run = family()
    run.do(0, "fork 1")
    assert tapline.report()["session"]["complete"]
    tapline("shutdown")
    session = tapline.report("r1")["session"]
    assert not session["complete"] and session["warnings"][0].startswith("family: ")


def test_a_killed_daemon_counts_no_session_twice(tapline, family):
    run = family()
    run.do(0, "hold 1 10", "brief 5 0")
    store = tapline.folder / "state/tapline"
    wait_until(lambda: len([*store.rglob("*.session"), *store.rglob("r1.run")]) == 7)
    run.do(0, "brief 2 0")
    wait_until(lambda: len(list(store.rglob("*.session"))) == 8)
    daemon = tapline.daemon_pid()
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: is_gone(daemon))
    assert tapline.report("r1")["alloc"]["count"] == 8


def test_rm_takes_the_whole_run(tapline, family):
    run = family()
    run.do(0, "brief 3 0")
    assert "r1 is still running" in tapline("rm", "r1", status=1).stderr
    run.finish()
    tapline("shutdown")
    tapline("rm", "s2")
    assert tapline.report("r1")["alloc"]["count"] == 3
    assert tapline("rm", "r1").stdout == "Removed r1.\n"
    assert (tapline.sessions(), tapline.json("status")["stored_bytes"]) == ([], 0)
    assert not list((tapline.folder / "state").rglob("*.run"))
    tapline("run", "-q", "true")
    assert "the newest runs are r2 (true)" in tapline("report", "r1", status=1).stderr


def test_exports_and_pages_take_a_run(tapline, family):
    server = Server(tapline)
    run = family()
    run.do(0, "hold 10 1000", "fork 1")
    run.do(1, "store 3 500")
    folded = tapline("export", "r1", "--format", "folded", "--metric", "live_bytes", "-o", "-").stdout
    assert sorted(int(line.split()[-1]) for line in folded.splitlines()) == [1500, 10000]
    for name in "html", "flamegraph", "pprof", "speedscope", "massif":
        tapline("export", "r1", "--format", name, "-o", f"out.{name}")
    assert server.metrics("?session=r1")["tapline_live_bytes"] == 11500
    assert all(name in server.get("/debug/pprof/heap?session=r1") for name in (b"hold", b"store"))


def test_a_subscription_follows_growth_across_processes(tapline, family):
    run = family()
    run.do(0, "hold 10 1000", "fork 1", "fork 2")
    with tapline.connect() as connection, connection.makefile("rw") as stream:

        def ask(**more):
            queries = {"ranking": {"fields": ["live_bytes.growth"]}}
            params = {"target": "r1", "queries": queries, "interval_ms": 10, "lean": True, **more}
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "subscribe", "params": params}), file=stream, flush=True)
            return next(reply for reply in map(json.loads, stream) if "id" in reply)["result"]["ranking"]["rows"]

        ask(mark=True)
        run.do(2, "store 3 500")
        run.do(1, "lose 1 70", "store 1 500")
        expected = [("store", 2000), ("lose", 70)]
        wait_until(lambda: [(row["function"], row["live_bytes.growth"]) for row in ask() if row["live_bytes.growth"]] == expected)


def test_an_attach_is_a_run_that_can_be_detached_as_a_whole(tapline, build):
    run = Family(tapline, build("family.c"))
    run.do(0, "fork 1")
    tapline("attach", "--tree", run.pids[0])
    run.do(0, "hold 1 100", "fork 2")
    run.do(1, "store 1 20")
    run.do(2, "store 1 3")
    assert tapline.report()["alloc"]["live_bytes"] == 123
    tapline("detach", "r1")
    run.do(1, "store 1 4000")
    assert [(session["run"], session["state"]) for session in tapline.sessions()] == [("r1", "detached")] * 3
    assert tapline.report("r1")["alloc"]["bytes"] == 123


def test_children_with_different_inherited_blocks_give_the_peak_a_range(tapline, family):
    run = family()
    for member in 1, 2, 3:
        run.do(0, f"hold 1 {MB}", f"fork {member}", "free 1")
    alloc = tapline.report()["alloc"]
    assert alloc["least_peak_bytes"] <= 3 * MB <= alloc["most_peak_bytes"] <= 4 * MB
    assert "if forked processes hold different blocks" in " ".join(tapline("report").stdout.split())


def test_the_summary_of_a_run_over_tcp(tapline):
    address = f"tcp:127.0.0.1:{free_port()}"
    tapline.start_daemon("--listen", address)
    done = tapline("run", "--json", "--connect", address, "--", "sh", "-c", "/bin/true; /bin/true")
    assert [json.loads(done.stderr)["session"][key] for key in ("id", "process_count")] == ["r1", 3]


def test_a_diff_gate_does_not_pass_a_run_with_an_unprofiled_program(tapline, build):
    for program in "/bin/true", build("leaky.c", "-static"):
        tapline("run", "-q", "--", "sh", "-c", f"/bin/true; {program}; true")
    for _ in "as summed", "from the store":
        tapline("diff", "--fail-over", "1M", "r1", "r1")
        assert "statically linked" in tapline("diff", "--fail-over", "1M", "r1", "r2", status=1).stderr
        tapline("shutdown")


def test_the_process_with_the_highest_rss_is_not_evicted(tapline, build):
    run = Family(tapline, TAPLINE, "run", "-q", "--", "sh", "-c", f"{build('toucher.c')} 64 mmap exit >&2; exec {build('family.c')}")
    run.do(0, "hold 1 100000", "brief 1300 7")
    run.finish()
    assert tapline.json("report", "--sort", "peak_rss_bytes")["processes"][0]["name"] == "toucher"


def test_a_name_means_the_child_that_worked_after_its_parents_end(tapline, family):
    run = family()
    run.do(0, "spin 1000", "fork 1", "exit")
    run.do(1, "store 1 5000")
    parent, child = tapline.sessions()
    overlap_ns = (parent["started_unix_ms"] - child["started_unix_ms"]) * MB + parent["duration_ns"]
    wait_until(lambda: tapline.report(child["id"])["session"]["duration_ns"] > 3 * overlap_ns + 10 * MB)
    run.finish()
    wait_until(lambda: tapline.sessions()[1]["state"] == "exited")
    assert tapline.report("family")["alloc"]["live_bytes"] == 5000


def test_a_run_hides_the_wrappers_of_a_mono_program_in_it(tapline, assembly):
    tapline("run", "-q", "--", "sh", "-c", f"{MONO} {assembly('Puppet')}; true", input="keep 100000\n")
    sites = tapline.report("r1")["alloc"]["sites"]
    assert functions(max(sites, key=lambda site: site["count"]))[0].startswith("Puppet:")


def test_ps_of_a_session_points_to_report(tapline):
    tapline("run", "-q", "--", "true")
    assert "'tapline report s1'" in tapline("ps", "s1", status=2).stderr
