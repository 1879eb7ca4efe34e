"""A daemon that is slow costs a program no more than --max-stall-share, and the session says how."""

import math
import subprocess
import time
import urllib.request

import pytest
from link import daemon_behind_link
from support import ALLOCATORS, DEBUG, PATIENCE, TAPLINE, Puppet, free_port, site, stopped, total, wait_until

pytestmark = pytest.mark.daemon

BLOCKS = 40000
A_DAY = "--max-stall", 86400000
# Even on the busiest machine, a healthy daemon leaves the program this little.
SHARE = "--max-stall-share", "80%"


@pytest.fixture
def flood(build):
    return build("flood.c")


def slow_down(tapline, program, word, condition, pause=0.3):
    """Floods, with the daemon mostly stopped, until the session meets the condition. Returns the rounds."""
    daemon = tapline.daemon_pid()

    def is_met():
        with stopped(daemon):
            time.sleep(pause)
        return condition(tapline.report("--reports", "stats")["session"])

    program.tell(word)
    wait_until(is_met)
    return program.do("stop")


def flood_until_sampled(tapline, program, word="allocate"):
    return slow_down(tapline, program, word, lambda session: session["sampled_from_ns"] is not None, 0.7)


def assert_estimates(found, count, size, report):
    """Samples are a Poisson process over bytes. Six standard errors are passed once in 10^8 times."""
    interval = report["session"]["sample_bytes"]
    margin = 6 * math.sqrt(interval * (count * size + interval))
    assert abs(found - count * size) <= margin < count * size


def live(report, function):
    return tuple(total(report["alloc"]["sites"], function, field) for field in ("live_count", "live_bytes"))


@pytest.mark.parametrize("word", ["allocate", "resize"])
def test_a_session_goes_on_sampled_and_earlier_blocks_stay_exact(tapline, flood, word):
    program = tapline.puppet(flood, *SHARE, "-o", "flood.tap")
    program.do("early")
    tapline("heapshot", program.pid)
    before = tapline.report()
    assert (before["session"]["sample_bytes"], before["session"]["sampled_from_ns"]) == (0, None)

    rounds = flood_until_sampled(tapline, program, word)
    program.answer()
    program.do("change")
    program.tell(word)
    wait_until(lambda: site(tapline.report(), word)["count"] > rounds + 2e6)
    rounds += program.do("stop")
    program.answer()
    program.do("late")
    report = tapline.report()
    session = report["session"]
    assert before["session"]["duration_ns"] < session["sampled_from_ns"] < session["duration_ns"]
    assert session["complete"] and session["stalled_ns"] >= 1e8
    assert session["warnings"][0].startswith(f"allocations are sampled from {session['sampled_from_ns'] / 1e9:.3f} s on")
    assert site(report, "hold_early")["count"] == BLOCKS and live(report, "hold_early") == (BLOCKS / 2, BLOCKS * 50)
    assert live(report, word) == (0, 0)
    assert_estimates(site(report, word)["bytes"], rounds, 100, report)
    assert_estimates(site(report, word)["count"] * 100, rounds, 100, report)
    assert_estimates(live(report, "hold_late")[1], BLOCKS, 20000, report)
    assert_estimates(live(report, "change_early")[1], BLOCKS / 4, 30000, report)
    assert report["heapshots"][0] == before["heapshots"][0]
    assert "Heap figures are estimates" in tapline("report").stdout

    program.do("free")
    assert program.finish() == 0
    report = tapline.report()
    assert [live(report, function) for function in ("hold_early", "hold_late", "change_early")] == [(0, 0)] * 3
    replayed = tapline.report("flood.tap")
    tapline("shutdown")
    for part in "session", "alloc", "sizes", "heapshots", "timeline":
        assert replayed[part] == report[part] == tapline.report()[part]

    seconds = session["sampled_from_ns"] / 1e9
    assert tapline.report("flood.tap", "--time", f"0-{seconds / 2:.6f}")["session"]["sample_bytes"] == 0
    after = tapline.report("flood.tap", "--time", f"{session['duration_ns'] / 1e9:.6f}-1000")["session"]
    assert (after["sample_bytes"], after["sampled_from_ns"]) == (session["sample_bytes"], session["sampled_from_ns"])


def test_a_child_inherits_blocks_of_both_kinds(tapline, flood):
    program = tapline.puppet(flood, *SHARE, "-o", "flood.tap")
    program.do("early")
    flood_until_sampled(tapline, program)
    program.answer()
    program.do("late")
    parent = tapline.report()
    program.do("fork")
    child = wait_until(lambda: [session["id"] for session in tapline.sessions() if session["forked"]])[0]
    report = tapline.report(child)
    assert report["session"]["sampled_from_ns"] == 0
    assert live(report, "hold_late") == live(parent, "hold_late") and live(report, "hold_early") == (BLOCKS, BLOCKS * 100)
    program.do("change")
    report = tapline.report(child)
    assert live(report, "hold_early") == (BLOCKS / 2, BLOCKS * 50)
    assert_estimates(live(report, "change_early")[1], BLOCKS / 4, 30000, report)
    program.do("free")
    assert program.finish() == 0
    report = tapline.report(child)
    assert [live(report, function) for function in ("hold_early", "hold_late", "change_early")] == [(0, 0)] * 3
    assert tapline.report(f"flood.tap#{child}")["alloc"] == report["alloc"]


@pytest.mark.parametrize("library", ALLOCATORS.values(), ids=ALLOCATORS)
def test_earlier_blocks_stay_exact_under_other_allocators(tapline, flood, library):
    # Preloaded for the program alone, since a client with a sanitizer would not start.
    program = Puppet(tapline.spawn(TAPLINE, "run", "-q", *SHARE, "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {library}" exec {flood}'))
    program.do("early")
    flood_until_sampled(tapline, program)
    program.answer()
    program.do("change")
    report = tapline.report()
    assert live(report, "hold_early") == (BLOCKS / 2, BLOCKS * 50) and live(report, "allocate") == (0, 0)
    assert program.finish() == 0


def test_a_sampled_session_goes_on_more_sparsely(tapline, flood):
    program = tapline.puppet(flood, *SHARE, "--sample", 200)
    program.do("early")
    early = live(tapline.report(), "hold_early")
    rounds = flood_until_sampled(tapline, program)
    program.answer()
    program.do("late")
    report = tapline.report()
    assert report["session"]["sample_bytes"] >= 65536 and "more sparsely" in report["session"]["warnings"][0]
    assert live(report, "hold_early") == early and live(report, "allocate") == (0, 0)
    assert_estimates(site(report, "allocate")["bytes"], rounds, 100, report)
    assert_estimates(live(report, "hold_late")[1], BLOCKS, 20000, report)
    program.do("free")
    assert live(tapline.report(), "hold_early") == (0, 0)


def test_attach_keeps_to_a_tenth_by_default_and_the_next_attach_is_exact(tapline, flood):
    program = Puppet(tapline.spawn(flood))
    tapline("attach", *A_DAY, program.pid, env={"TAPLINE_DEBUG": ""})
    slow_down(tapline, program, "allocate", lambda session: session["sample_bytes"])
    program.answer()
    session = tapline.report()["session"]
    assert 1e8 <= session["stalled_ns"] <= session["duration_ns"] / 10 + 6e8
    tapline("detach", program.pid)

    # The addresses that were skipped in the first session must not count as such in the second.
    tapline("attach", *SHARE, program.pid)
    program.do("early")
    flood_until_sampled(tapline, program, "resize")
    program.answer()
    assert live(tapline.report(), "hold_early") == (BLOCKS, BLOCKS * 100)
    program.do("free")
    assert live(tapline.report(), "hold_early") == (0, 0)


def test_a_flood_that_sampling_cannot_thin_gets_a_gap(tapline, flood):
    program = tapline.puppet(flood, *A_DAY, "--max-stall-share", 0.1, env={"TAPLINE_DEBUG": ""})
    rounds = slow_down(tapline, program, "use_pool", lambda session: not session["complete"], 0.8)
    session = tapline.report()["session"]
    assert rounds and session["sample_bytes"] == 0
    assert 5e8 <= session["stalled_ns"] <= session["duration_ns"] / 10 + 6e8
    assert "there is a gap" in session["warnings"][0] and "--max-stall-share" in session["warnings"][0]


@pytest.mark.parametrize("over_tcp", [False, True])
def test_run_stays_exact_and_tells_how_long_it_waited(tapline, flood, over_tcp):
    address, http = f"tcp:127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    tapline.start_daemon("--listen", address, "--http", http)
    program = tapline.puppet(flood, *A_DAY, *["--connect", address] * over_tcp, env={"TAPLINE_DEBUG": DEBUG.replace("patient,", "")})
    rounds = slow_down(tapline, program, "allocate", lambda session: session["warnings"], 1)
    program.answer()
    report = tapline.report()
    session = report["session"]
    assert session["complete"] and session["sample_bytes"] == 0 and site(report, "allocate")["count"] == rounds
    assert 5e8 <= session["stalled_ns"] <= session["duration_ns"] and "the program stalled for" in session["warnings"][0]
    assert tapline.sessions()[0]["stalled_ns"] == session["stalled_ns"]
    assert "The program waited" in tapline("report").stdout
    token = (tapline.folder / "state" / "tapline" / "token").read_text().strip()
    request = urllib.request.Request(f"http://{http}/metrics", headers={"Authorization": f"Bearer {token}"})
    lines = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read().decode().splitlines()
    (line,) = [line for line in lines if line.startswith("tapline_session_stalled_seconds_total")]
    assert float(line.split()[-1]) == pytest.approx(session["stalled_ns"] / 1e9)


def test_a_slow_link_makes_a_session_sampled_and_earlier_blocks_stay_exact(tapline, flood):
    with daemon_behind_link(tapline) as (link, flowing):
        program = tapline.puppet(flood, "--max-stall-share", 60, "--connect", link)
        program.do("early")
        wait_until(tapline.sessions)
        program.tell("scatter")

        def is_sampled():
            flowing.clear()
            time.sleep(2)
            flowing.set()
            return tapline.report("--reports", "stats")["session"]["sample_bytes"]

        wait_until(is_sampled)
        program.do("stop")
        assert program.finish() == 0
        report = tapline.report()
        assert report["session"]["complete"] and report["session"]["state"] == "exited"
        assert live(report, "hold_early") == (BLOCKS, BLOCKS * 100) and live(report, "scatter") == (0, 0)


def test_a_program_that_never_waits_has_not_stalled(tapline):
    assert tapline.profile("true")["session"]["stalled_ns"] == 0


@pytest.mark.parametrize("gate", ["--fail-on-leak", "--max-peak=1G"])
def test_gates_lack_evidence_once_a_session_is_sampled(tapline, flood, gate):
    program = tapline.puppet(flood, *SHARE, gate, stderr=subprocess.PIPE)
    flood_until_sampled(tapline, program)
    assert program.finish() == 1 and "sampled" in program.process.stderr.read()


def test_managed_objects_from_before_stay_exact(tapline, assembly):
    program = Puppet(tapline.spawn(TAPLINE, "run", "-q", *SHARE, "--", "mono", assembly("Flood")))
    rounds = flood_until_sampled(tapline, program)
    report = tapline.report()
    types = {item["name"]: item for item in report["alloc"]["types"]}
    assert (types["Early"]["count"], types["Early"]["live_count"]) == (20000, 10000)
    assert_estimates(types["Passing"]["count"] * 32, rounds, 32, report)
    program.process.communicate("\n", PATIENCE)


@pytest.mark.parametrize("share", ["101", "-1", "tenth", "10ms", ""])
def test_a_share_that_makes_no_sense_is_refused(tapline, share):
    assert "takes a share of at most 100%" in tapline("run", "--max-stall-share", share, "true", status=2).stderr
