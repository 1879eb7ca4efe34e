"""Fresh recordings by Mono's log profiler: known answers, and agreement with Mono's own reader."""

import collections
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from mono_support import write_log
from support import PATIENCE, PROGRAMS, TAPLINE, wait_until

pytestmark = pytest.mark.daemon

ORIGINAL = "/usr/bin/mprof-report"
RECORDINGS = {
    "events": ("everything", "alloc,legacy,jit,heapshot"),
    "calls": ("everything", "alloc,legacy,calls,zip"),
    "samples": ("spin", "sample=500"),
}
CHAIN = [f"Logged:Level{level} (bool)" for level in (3, 2, 1, 0)]
# The runtime allocates these before it defines them, and the original never learns their names.
EARLY_TYPES = "unresolved class", "System.RuntimeType", "System.Threading.Thread", "System.Threading.InternalThread"


@pytest.fixture(scope="session")
def logged(tmp_path_factory):
    program = tmp_path_factory.mktemp("mlpd") / "Logged.exe"
    subprocess.run(["mcs", f"-out:{program}", PROGRAMS / "mlpd" / "Logged.cs", "-warn:0"], check=True)
    return program


@pytest.fixture(scope="session")
def recorded(logged):
    """All at once, since the profiler takes a second to stop."""
    paths = {name: logged.with_name(f"{name}.mlpd") for name in RECORDINGS}
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(write_log, paths[name], options, logged, part, mono="mono") for name, (part, options) in RECORDINGS.items()]
    for run in runs:
        run.result()
    return paths


def both(tapline, path, *options):
    theirs = subprocess.run([ORIGINAL, *options, path], capture_output=True, text=True, check=True, timeout=PATIENCE)
    ours = tapline("mprof-report", *options, path)
    assert ["a function nearby" in line for line in ours.stderr.splitlines()] == [True] * (path.stem == "samples")
    # Mono 6.12 has a stray letter in one format.
    mended = re.sub(r"(?<=\d)d objects", " objects", theirs.stdout)
    return ours.stdout, re.sub(r"(?m)^unmatched leave.*\n", "", mended)


def rows(text):
    """Rows of three numbers by name, each with its traces by their frames."""
    found = {}
    for *numbers, name, rest in re.findall(r"(?m)^\t? *(\d+) +(\d+) +(\d+) (.*?)(?: \(bytes: .*)?\n((?:\t\d+ \w+ from:\n|\t\t.*\n)*)", text):
        assert name not in found or "wrapper" in name or name.startswith(EARLY_TYPES)
        found[name] = (*map(int, numbers), traces(rest))
    return found


def traces(text):
    found = collections.Counter()
    for count, frames in re.findall(r"\t(\d+) \w+ from:\n((?:\t\t.*\n)+)", text):
        found[tuple(frames.strip().split("\n\t\t"))] += int(count)
    return found


def without(names, found):
    return {name: row for name, row in found.items() if not name.startswith(names)}


def shots(text):
    return re.split(r"Heap shot \d+ at", text)[1:]


@pytest.mark.parametrize("name", RECORDINGS)
def test_plain_reports_read_as_the_originals(tapline, recorded, name):
    ours, theirs = both(tapline, recorded[name], "--reports=header,jit,gc,metadata,exception,monitor,domain,context,counters,stats")
    assert re.sub(r"\tGC handles pinned.*\n", "", ours) == theirs
    for options in ["--reports=metadata"], ["--reports=counters", "--counters-sort=category"]:
        ours, theirs = both(tapline, recorded[name], "--verbose", *options)
        assert sorted(ours.splitlines()) == sorted(theirs.splitlines())
    ours, theirs = both(tapline, recorded[name], "--verbose", "--reports=counters,thread")
    assert set(theirs.splitlines()) <= set(ours.splitlines())


@pytest.mark.parametrize("name", ["events", "calls"])
def test_allocations_and_throws_agree(tapline, recorded, name):
    ours, theirs = both(tapline, recorded[name], "--traces", "--maxframes=100", "--reports=alloc")
    assert ours.splitlines()[-1] == theirs.splitlines()[-1]
    assert "unresolved" not in ours
    assert {name: row[:3] for name, row in without(EARLY_TYPES, rows(ours)).items()} == {
        name: row[:3] for name, row in without(EARLY_TYPES, rows(theirs)).items()
    }
    assert [rows(ours)[name] for name in ("Link", "Scrap", "Traced")] == [rows(theirs)[name] for name in ("Link", "Scrap", "Traced")]
    assert [rows(ours)[name][1] for name in ("Link", "Scrap", "Traced")] == [5023, 2000, 1010]

    # By default, the frames that stay are the innermost.
    text = tapline("mprof-report", "--traces", "--reports=alloc", recorded[name]).stdout
    assert all([frame for frame in frames if "Level" in frame] == CHAIN for frames in rows(text)["Traced"][3])
    text = tapline("mprof-report", "--traces", "--maxframes=4", "--reports=exception,gc,monitor,thread", recorded[name]).stdout
    assert traces(text)[tuple(CHAIN)] == 1010
    assert all(int(re.search(rf"{label}: (\d+)", text)[1]) >= 1010 for label in ("Throws", "catch clauses", "finally clauses"))
    assert "GC handles pinned: created:" in text and "Lock failures: 1\n" in text
    assert all(f'name: "{thread}"' in text for thread in ("Main", "Finalizer", "first", "second", "trier"))


@pytest.mark.parametrize("most", [7, 8, 9])
def test_traces_have_the_originals_frames(tapline, logged, recorded, most):
    """The stack has seven frames above the allocator's two wrappers."""
    options = "--traces", f"--maxframes={most}", "--reports=alloc"
    for name in "calls", "events":
        ours, theirs = both(tapline, recorded[name], *options)
        assert rows(ours)["Traced"] == rows(theirs)["Traced"]
    tapline("run", "-q", "-o", "own.tap", "--", "mono", logged, "everything")
    assert rows(tapline("mprof-report", *options, "own.tap").stdout)["Traced"] == rows(theirs)["Traced"]


def test_calls_agree(tapline, recorded):
    ours, theirs = both(tapline, recorded["calls"], "--verbose", "--traces", "--maxframes=2", "--reports=call")
    assert ours.splitlines()[-1] == theirs.splitlines()[-1]
    mine, original = ({name: row for name, row in rows(text).items() if name.startswith("Logged:")} for text in (ours, theirs))
    assert {name: row[2:] for name, row in mine.items()} == {name: row[2:] for name, row in original.items()}
    assert all(mine[name][:2] == original[name][:2] for name in [*CHAIN, "Logged:Waste (int)"])
    assert [mine[name][2] for name in (*CHAIN, "Logged:Fib (int)", "Logged:Main (string[])")] == [2020] * 4 + [177, 1]
    assert mine[CHAIN[3]][3] == {tuple(CHAIN[1:3]): 2020}
    native = [row[2] for name, row in rows(ours).items() if "Logged:qsort" in name or "Logged:CallBack" in name]
    assert native == [1, 1, 1]
    by_calls = tapline("mprof-report", "--verbose", "--method-sort=calls", "--reports=call", recorded["calls"]).stdout
    counts = [row[2] for row in rows(by_calls).values()]
    assert counts == sorted(counts, reverse=True)


def test_heapshots_agree(tapline, recorded):
    ours, theirs = map(shots, both(tapline, recorded["events"], "--verbose", "--traces", "--reports=heapshot"))
    assert len(ours) == len(theirs) == 3
    for mine, original in zip(ours, theirs):
        assert mine.split(", class count")[0] == original.split(", class count")[0]
        assert without(EARLY_TYPES, rows(mine)) == without(EARLY_TYPES, rows(original))
    for shot, count in zip(ours, (5000, 5023)):
        assert re.search(rf" {count} +32 Link.*\n.*root references.*\n\t\t{count - 1} references from: Link\n\t\t300 references from: Link\[\]\n", shot)
    assert "Link (bytes: +736, count: +23)" in ours[1]


def test_samples_agree(tapline, recorded):
    ours, theirs = both(tapline, recorded["samples"], "--verbose", "--reports=sample")
    assert "Logged:Spin (double)" in ours
    managed = re.compile(r"(?m)^.*(?:anaged hits:|Logged:).*")
    assert sorted(managed.findall(ours)) == sorted(managed.findall(theirs))


def test_find_and_track_agree(tapline, recorded):
    ours, theirs = both(tapline, recorded["events"], "--find=T:Link[]")
    assert "created (Link[], 2432 bytes)" in ours
    # The original goes on with whatever object is made at that address next.
    assert ours == re.split(r"(?m)^Object \w+ created \((?!Link\[\])", theirs)[0]
    address = ours.split()[1]
    assert ours in tapline("mprof-report", f"--track={address}", recorded["events"]).stdout
    assert "Allocation summary" in tapline("mprof-report", "--find=S:999999999", recorded["events"]).stdout


def test_taplines_own_commands_read_them(tapline, recorded):
    path = recorded["events"]
    report = tapline.report(path)
    assert report["session"]["complete"]
    fates = [{item["name"]: (item["survived_count"], item["died_count"]) for item in summary["types"]} for summary in report["gc"]["summaries"]]
    assert [fate["Link"] for fate in fates] == [(5000, 0), (5023, 0), (5023, 0)]
    assert sum(fates[0]["Scrap"]) == 2000 and fates[0]["Scrap"][0] < 10
    assert {item["name"]: item["count"] for item in report["gc"]["finalizers"]["types"]}["Doomed"] == 40
    assert {item["name"]: item["count"] for item in report["exceptions"]["types"]}["System.FormatException"] == 1010
    assert [lock["contentions"] for lock in report["locks"]["locks"] if lock["failed"]] == [3]
    assert "Logged" in tapline("why", f"{path}:2", "Link[]").stdout
    assert "Link" in tapline("diff", f"{path}:1", f"{path}:2").stdout
    assert "Logged:Keep (int) 5023\n" in tapline("export", "--format", "folded", "--metric", "count", "-o", "-", path).stdout
    assert "Level2 (bool);Logged:Level1 (bool) 2020\n" in tapline("export", "--format", "folded", "--metric", "calls", "-o", "-", recorded["calls"]).stdout
    assert "Exceptions by type" in tapline("report", path).stdout


def test_a_link_serves_the_profilers_own_report_option(tapline, logged):
    (tapline.folder / "mprof-report").symlink_to(TAPLINE)
    path = {"PATH": f"{tapline.folder}:{tapline.env['PATH']}"}
    run = tapline.spawn("mono", "--profile=log:report,alloc,output=report.txt", logged, "wait", env=path)
    assert run.communicate("\n", PATIENCE)[0] == "kept\n"
    text = (tapline.folder / "report.txt").read_text()
    assert rows(text.partition("Allocation summary")[2])["Link"][:3] == (22400, 700, 32)
    assert "System.RuntimeType" in text


def test_wrong_options_are_named(tapline):
    for option in "--reports=alloc,nope", "--alloc-sort=size", "--maxframes=x", "--track=zz", "--nope":
        assert option.split("=")[0] in tapline("mprof-report", option, "any.mlpd", status=2).stderr
    assert "cannot open ./s1" in tapline("mprof-report", "s1", status=1).stderr
    assert "--counters-sort" in tapline("mprof-report", "--help").stdout


def test_a_live_stream_becomes_a_session(tapline, logged):
    run = tapline.spawn("mono", f"--profile=log:alloc,heapshot,output=|{TAPLINE} ingest", logged, "wait")
    assert run.stdout.readline() == "kept\n"

    def live_links():
        report = tapline.sessions() and tapline.report(run.pid)
        return report and [item for item in report["alloc"]["types"] if item["name"] == "Link" and item["live_count"]]

    assert wait_until(live_links)[0]["live_count"] == 700
    assert tapline.sessions()[0]["state"] == "running"
    assert "takes no commands" in tapline("heapshot", run.pid, status=1).stderr
    run.communicate("\n", PATIENCE)
    (session,) = tapline.sessions()
    assert (session["state"], session["runtime"], session["complete"]) == ("exited", "mono", True)
    before = tapline.report(session["id"])
    tapline("shutdown")
    assert tapline.report(session["id"]) == before


def test_a_recording_of_our_own_has_the_same_layout(tapline, logged):
    tapline("run", "-q", "--enable", "+calls", "-o", "own.tap", "--", "mono", logged, "everything")
    text = tapline("mprof-report", "--traces", "--verbose", "--maxframes=4", "--reports=alloc,exception,monitor,thread,stats", "own.tap").stdout
    assert rows(text)["Link"][:3] == (160736, 5023, 32)
    assert [count for frames, count in traces(text.partition("Exception summary")[2]).items() if "Level0" in frames[-1]] == [1010]
    assert "Lock failures: 1\n" in text and 'name: "trier"' in text and "Event details:" in text


def test_a_cut_between_the_last_buffers_shows(tapline, recorded):
    data = recorded["events"].read_bytes()
    assert tapline.report(recorded["events"])["session"]["complete"]
    for buffer in list(re.finditer(b"\x01LPM", data))[-8:]:
        (tapline.folder / "cut.mlpd").write_bytes(data[: buffer.start()])
        session = tapline.report("cut.mlpd", "--reports", "session")["session"]
        assert not session["complete"] and "cut" in session["warnings"][-1]
