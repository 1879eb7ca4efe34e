"""Recordings, whole and damaged."""

import os
import re
import shutil
import struct

import pytest
from mlpd_writer import Buffer, header
from support import site, wait_until

pytestmark = pytest.mark.daemon
FRAME_HEADER = struct.Struct("<6xH36xI8x")  # its kind and size
FRAME_EVENTS, FRAME_SEAL = 5, 12


def frames(data):
    start = 0
    while start < len(data):
        kind, size = FRAME_HEADER.unpack_from(data, start)
        yield kind, start
        start += FRAME_HEADER.size + size


@pytest.fixture
def recording(tapline, build):
    tapline("run", "-q", "-o", "ring.tap", "--", build("ring.c"))
    return tapline.folder / "ring.tap"


def test_a_recording_equals_the_live_session(tapline, recording):
    live = tapline.report()
    tapline("shutdown")
    assert tapline.report(recording) == live
    with recording.open() as stream:
        assert tapline.report("-", stdin=stream) == live
    assert [session["id"] for session in tapline.sessions(recording)] == ["s1"]
    assert not (tapline.folder / "tapline" / "control.sock").exists()


def test_a_recording_carries_its_symbols(tapline, build):
    program = shutil.copy(build("known.c"), tapline.folder / "gone")
    tapline("run", "-q", "-o", "%p.tap", "--", program)
    program.unlink()
    assert site(tapline.report(f"{tapline.sessions()[0]['pid']}.tap"), "leak")["count"] == 100


def test_a_time_range_reads_only_its_blocks(tapline, puppet):
    program = tapline.puppet(puppet, "-o", "run.tap")
    program.do("churn 3000000 10")
    first, second = (tapline.report()["session"]["duration_ns"] for _ in range(2))
    program.do("hold 7 10")
    program.finish()
    middle = (first + second) / 2e9
    whole, before, after = (
        tapline.report("run.tap", "--reports", "alloc,stats", "--time", span)
        for span in ("0-", f"-{middle}", f"{middle}-")
    )
    assert (before["alloc"]["count"], after["alloc"]["count"]) == (3000000, 7)
    assert after["stats"]["blocks"] < whole["stats"]["blocks"] / 2
    assert "needs a recording" in tapline("report", "--time", "0-1", status=1).stderr


def test_stats(tapline, recording):
    stats = tapline.report(recording, "--reports", "stats")["stats"]
    kinds = {kind["name"]: kind for kind in stats["kinds"]}
    assert kinds["realloc"]["count"] + kinds["alloc"]["count"] == tapline.report()["alloc"]["count"]
    assert all(kind["min"] * kind["count"] <= kind["bytes"] <= kind["max"] * kind["count"] for kind in kinds.values())
    assert stats["events"] == sum(kind["count"] for kind in kinds.values())
    assert stats["compressed_bytes"] == recording.stat().st_size - 2 * FRAME_HEADER.size  # the opening and the seal


@pytest.mark.parametrize("harm", ["cut", "flip"])
def test_damage_gives_the_rest_and_a_warning(tapline, recording, harm):
    whole = tapline.report(recording)["alloc"]["count"]
    data = bytearray(recording.read_bytes())
    blocks = [start for kind, start in frames(data) if kind == FRAME_EVENTS]
    middle = blocks[len(blocks) // 2] + FRAME_HEADER.size
    data[middle] ^= 0xFF
    recording.write_bytes(data[:middle] if harm == "cut" else data)
    report = tapline.report(recording)
    assert 0 < report["alloc"]["count"] < whole
    assert not report["session"]["complete"]
    assert any("recording" in text for text in report["session"]["warnings"])


def test_no_cut_between_frames_hides_a_session(tapline, build):
    tapline("run", "-q", "-o", "all.tap", "--", "sh", "-c", '"$0"; exec "$0"', build("known.c"))
    data = (tapline.folder / "all.tap").read_bytes()
    sessions = tapline.sessions("all.tap")
    assert len(sessions) >= 3 and all(session["complete"] for session in sessions)
    for size in [start for _, start in frames(data)][2:] + [len(data) - 1]:
        (tapline.folder / "cut.tap").write_bytes(data[:size])
        assert not any(session["complete"] for session in tapline.sessions("cut.tap"))
        assert "was cut" in " ".join(tapline("ps", "cut.tap").stdout.split())
        assert tapline("diff", "--fail-over", "1G", "all.tap", "cut.tap", status=1).stderr


def test_a_process_that_outlives_the_run_moves_the_seal(tapline):
    os.mkfifo(tapline.folder / "go")
    tapline("run", "-q", "-o", "late.tap", "--", "sh", "-c", "(read x <go; exec /bin/true) >/dev/null 2>&1 &")
    wait_until(lambda: tapline.report("late.tap")["session"]["complete"])  # it is not during a write
    (tapline.folder / "go").write_text("\n")
    wait_until(lambda: [item["state"] for item in tapline.sessions() if item["name"] == "true"] == ["exited"])
    tapline("shutdown")
    kinds = [kind for kind, _ in frames((tapline.folder / "late.tap").read_bytes())]
    assert kinds.index(FRAME_SEAL) == len(kinds) - 1
    sessions = tapline.sessions("late.tap")
    assert sessions[-1]["name"] == "true" and all(session["complete"] for session in sessions)


def test_a_recording_that_could_not_be_written_to_its_end(tapline, build):
    tapline("run", "-q", "-o", "whole.tap", "--", build("known.c"))
    tapline("shutdown")
    tapline.start_daemon(behind=["prlimit", "--fsize=1000000"])
    assert "stops early: File too large" in tapline("run", "-q", "-o", "x.tap", "--", build("ring.c"), status=1).stderr
    assert "could not be written" in tapline("diff", "--fail-over", "1G", "whole.tap", "x.tap", status=1).stderr
    assert "No space left" in tapline("run", "-q", "-o", "/dev/full", "--", "true", status=1).stderr
    tapline("run", "-q", "-o", "/dev/full", "--", "sh", "-c", "exit 7", status=7)


def test_two_runs_do_not_write_one_file(tapline, puppet):
    program = tapline.puppet(puppet, "--force", "-o", "run.tap")
    program.do("hold 10 100")
    assert "another run is writing run.tap" in tapline("run", "--force", "-o", "run.tap", "--", "true", status=1).stderr
    assert program.finish() == 0 and tapline.report("run.tap")["alloc"]["live_bytes"] == 1000
    tapline("run", "-q", "--force", "-o", "run.tap", "--", "true")
    assert [session["name"] for session in tapline.sessions("run.tap")] == ["true"]


@pytest.mark.parametrize(
    "harm, cause",
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:-1], "cut or damaged"),
        (lambda data: data[:100], "cut or damaged"),
        (lambda data: bytes(len(data)), "cut or damaged"),
        (lambda data: data[:-70] + bytes([data[-70] ^ 1]) + data[-69:], "cut or damaged"),
    ],
)
def test_a_damaged_stored_session_is_listed_and_kept(tapline, harm, cause):
    for _ in range(2):
        tapline("run", "-q", "--", "true")
    tapline("shutdown")
    path = tapline.folder / "state" / "tapline" / "s2.session"
    path.write_bytes(harm(path.read_bytes()))
    tapline.start_daemon()
    whole, damaged = tapline.sessions()
    assert whole["complete"] and (damaged["id"], damaged["complete"]) == ("s2", False)
    assert cause in damaged["warnings"][0] and cause in " ".join(tapline("ps").stdout.split())
    for command in ["report"], ["report", "s2"], ["export", "-f", "folded", "s2"]:
        assert cause in tapline(*command, status=1).stderr
    tapline("shutdown")
    tapline.start_daemon("--quota", 1)
    tapline("run", "-q", "--", "true")
    wait_until(lambda: [session["id"] for session in tapline.sessions()] == ["s2", "s3"])
    tapline("rm", "s2")
    assert not path.exists()


def test_an_existing_recording_is_kept_without_force(tapline):
    path = tapline.folder / "old.tap"
    path.write_text("precious")
    assert "--force" in tapline("run", "-o", path, "--", "touch", "ran", status=1).stderr
    assert path.read_text() == "precious" and not (tapline.folder / "ran").exists()
    assert "not a recording" in tapline("report", path, status=1).stderr
    tapline("run", "-o", path, "--force", "--", "true")
    assert tapline.report(path)["session"]["name"] == "true"


def test_max_size(tapline, build):
    done = tapline("run", "-q", "-o", "x.tap", "--max-size", "1M", "--", build("ring.c"))
    assert "--max-size" in done.stderr and (tapline.folder / "x.tap").stat().st_size <= 1 << 20
    assert not tapline.report("x.tap")["session"]["complete"]
    assert tapline.report()["session"]["complete"]


def test_a_report_on_a_range_says_so(tapline, puppet):
    program = tapline.puppet(puppet, "-o", "run.tap")
    program.do("hold 1000 1000")
    start = tapline.report()["session"]["duration_ns"] + 1000
    program.do("hold 3000 1000")
    tapline.report()
    program.finish()
    span = f"{start / 1e9:.9f}-"
    assert tapline.report("run.tap", "--time", span)["session"]["range"] == {"from_ns": pytest.approx(start, abs=1), "to_ns": None}
    whole, part = tapline("report", "run.tap").stdout, tapline("report", "run.tap", "--time", span).stdout
    assert "Where the RSS" in whole and "Where the RSS" not in part
    assert "to the end only" in part and "at exit" not in part


def test_what_needs_a_session_refuses_a_recording(tapline):
    tapline("run", "-q", "-o", "run.tap", "--", "true")
    for command in ["rm", "run.tap"], ["heapshot", "run.tap"], ["enable", "run.tap", "cpu"]:
        assert "run.tap is a file" in tapline(*command, status=1).stderr


def test_a_number_keeps_its_unit_on_its_line(tapline, build):
    tapline("run", "-q", "-o", "run.tap", "--", build("known.c"))
    for columns in range(40, 64):
        text = tapline("report", "run.tap", "--reports", "alloc", env={"COLUMNS": str(columns)}).stdout
        assert not re.search(r"^ +([KM]?i?B|[num]?s)\b", text, re.M), text


def test_a_managed_thread_has_no_live_figures_before_a_heap_walk(tapline):
    events = Buffer(17).klass(0x1000, "Order").vtable(0x1000).alloc(0x1000, 0x7E00_0000_1000, 24)
    (tapline.folder / "app.mlpd").write_bytes(header(17) + bytes(events))
    (thread,) = tapline.report("app.mlpd")["threads"]
    assert (thread["bytes"], thread["live_bytes"], thread["temporary_count"]) == (24, None, None)
    assert "EiB" not in tapline("report", "app.mlpd", "--reports", "threads").stdout
