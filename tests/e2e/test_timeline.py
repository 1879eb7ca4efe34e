"""The timeline, diff, the gates and the triggers."""

import json
import re
import subprocess

import pytest
from support import functions, wait_until

pytestmark = pytest.mark.daemon


def massif_peak(folder, command):
    options = "--tool=massif", "--peak-inaccuracy=0", "--heap-admin=0", f"--massif-out-file={folder}/massif"
    subprocess.run(["valgrind", *options, *command], check=True, capture_output=True)
    return max(map(int, re.findall(r"mem_heap_B=(\d+)", (folder / "massif").read_text())))


def test_the_peak_equals_massifs(tapline, build):
    program = build("spikes.c")
    snapshots = tapline.profile(program)["timeline"]["snapshots"]
    (peak,) = [snapshot for snapshot in snapshots if snapshot["kind"] == "peak"]
    assert peak["heap_bytes"] == massif_peak(tapline.folder, [program])
    assert sum(row["bytes"] for row in peak["top"]) == peak["heap_bytes"]
    assert peak["top"][0]["function"] == "spike"
    assert max(snapshot["high_bytes"] for snapshot in snapshots if snapshot is not peak) == peak["heap_bytes"]


def test_a_recording_has_the_live_timeline(tapline, build):
    live = tapline.profile(build("spikes.c"), options=("-o", "s.tap"))["timeline"]
    assert live == tapline.report("s.tap")["timeline"]
    times = [snapshot["time_ns"] for snapshot in live["snapshots"]]
    assert times == sorted(times) and {snapshot["kind"] for snapshot in live["snapshots"]} == {"normal", "detailed", "peak"}
    chart = tapline("report", "--reports", "timeline", "s.tap").stdout
    assert len(re.findall(r"^.{10} \|[ :.]*#", chart, re.M)) == 10 and re.search(r"peak .* spike", chart)


def test_overhead_and_stacks_are_apart_from_the_heap(tapline, puppet):
    program = tapline.puppet(puppet)
    program.do("hold 1000 1")
    program.do("hold 1000 100")
    now = wait_until(lambda: (last := tapline.report()["timeline"]["snapshots"][-1])["stack_bytes"] and last)
    assert (now["heap_bytes"], now["overhead_bytes"], now["allocations"]) == (101_000, 31_000 + 12_000, 2000)
    assert now["stack_bytes"] < now["rss_bytes"]


def test_growth_finds_a_leak_in_a_live_session(tapline, puppet):
    program = tapline.puppet(puppet)

    def suspects():
        program.do("hold 10 1000")
        program.do("churn 10 5000")
        return tapline.report("--reports", "growth")["growth"]["sites"]

    assert [functions(site)[0] for site in wait_until(suspects)] == ["hold"]
    wait_until(lambda: suspects() and "hold  puppet.c" in tapline("report", "--reports", "growth").stdout)


def test_what_grows_until_shutdown_is_a_suspect_live_stored_and_recorded(tapline, build):
    tapline("run", "-q", "-o", "g.tap", "--", build("growing.c"))
    live = tapline.report("--reports", "growth")["growth"]
    found = {site["function"]: (site["kind"], site["freed_at_shutdown"]) for site in live["sites"]}
    heap, freed, kept = ("heap", True), ("mapping", True), ("mapping", False)
    assert found == {"cache": heap, "enlarge": heap, "map": freed, "remap": freed, "move_break": kept}
    assert re.search(r"mapped since .* freed at shutdown", tapline("report", "--reports", "growth").stdout)
    tapline("shutdown")
    assert tapline.report("--reports", "growth")["growth"] == live == tapline.report("--reports", "growth", "g.tap")["growth"]


def test_diff_between_heapshots(tapline, puppet):
    program = tapline.puppet(puppet, "-o", "p:1.tap")
    for line in "hold 10 100", "heapshot warm:up", "hold 500 64", "heapshot later", "free 300":
        program.do(line)
    diff = tapline.json("diff", "puppet:warm:up", "puppet:last")
    assert (diff["delta_bytes"], diff["delta_count"], diff["before_bytes"]) == (32_000, 500, 1000)
    assert [(functions(site)[0], site["delta_bytes"]) for site in diff["sites"]] == [("hold", 32_000)]
    assert tapline.json("diff", "s1:peak", "s1")["delta_bytes"] == -19_200
    assert re.search(r"\+31.2 KiB +\+500 .* hold", tapline("diff", "s1:1", "s1:2").stdout)
    tapline("diff", "--fail-over", 32_000, "s1:1", "s1:2")
    assert "32,000" in tapline("diff", "--fail-over", 31_999, "s1:1", "s1:2", status=23).stderr
    tapline("diff", "--fail-over", 0, "s1:2", "s1:1")
    assert "no heapshot '9'" in tapline("diff", "s1:1", "s1:9", status=1).stderr
    tapline("diff", "--sort", "peak_bytes", "s1:1", "s1:2", status=2)

    with tapline.connect() as connection:
        params = {"before": {"target": "s1", "shot": "1"}, "after": {"target": "s1", "shot": "later"}}
        connection.sendall(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "diff", "params": params}).encode() + b"\n")
        assert json.loads(connection.makefile().readline())["result"]["sites"] == diff["sites"]
    program.finish()
    assert tapline.json("diff", "p:1.tap:1", "s1:2")["sites"] == diff["sites"]


def test_diff_matches_two_builds_by_function(tapline, build):
    other = tapline.folder / "renamed"
    other.write_bytes(build("puppet.c", "-fno-omit-frame-pointer").read_bytes())
    other.chmod(0o755)
    tapline("run", "-q", "--", build("puppet.c"), input="hold 10 100\n")
    tapline("run", "-q", "--", other, input="hold 30 100\n")
    (site,) = tapline.json("diff", "s1", "s2")["sites"]
    assert (functions(site)[0], site["before_bytes"], site["after_bytes"]) == ("hold", 1000, 3000)


def test_gates_do_not_pass_what_was_not_measured(tapline, build, puppet):
    assert "not fully measured" in tapline("run", "-q", "--max-peak", "1G", "--", build("own_malloc.c"), status=1).stderr
    tapline("diff", "--fail-over", "1G", "s1", "s1", status=1)
    tapline("run", "--max-peak", "1G", "--enable", "locks", "--", puppet, status=2)


def test_max_peak(tapline, puppet):
    def run(limit, script, status):
        return tapline("run", "-q", "--max-peak", limit, "--", *script, input="churn 1 5000000\n", status=status)

    run(5_000_000, [puppet], 0)
    assert re.search("(?s)5,000,000 .* churn", run(4_999_999, [puppet], 23).stderr)
    assert "puppet" in run("1M", ["sh", "-c", f"{puppet}; true"], 23).stderr
    run("1M", ["sh", "-c", f"{puppet}; exit 3"], 3)


def heapshots(tapline):
    return tapline.report("--reports", "heapshots")["heapshots"]


def test_heapshot_every(tapline, puppet):
    tapline.puppet(puppet, "--heapshot-every", "0.05")
    shots = wait_until(lambda: len(found := heapshots(tapline)) >= 3 and found)
    assert {shot["name"] for shot in shots} == {"timer"}
    assert all(b["time_ns"] - a["time_ns"] >= 50_000_000 for a, b in zip(shots, shots[1:]))
    tapline("run", "--heapshot-every", "0", "--", puppet, status=2)


def test_heapshot_at_rss_outlives_a_kill(tapline, puppet):
    program = tapline.puppet(puppet, "--heapshot-at-rss", "30M")
    program.do("hold 1000 1000")
    assert heapshots(tapline) == []
    program.do("hold 40000 1000")
    wait_until(lambda: heapshots(tapline))
    program.do("hold 1000 1000")
    program.do("raise 9")
    program.finish()
    (shot,) = heapshots(tapline)
    assert shot["name"] == "rss" and shot["bytes"] > 20_000_000
