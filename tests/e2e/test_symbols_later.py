"""--symbols: names for stripped programs, afterwards and at once."""

import contextlib
import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from screen import Screen
from shipping import CACHED_BYTES, Shipment, build_id_of, check_named, check_unnamed, module, step
from support import ROOT, TAPLINE, free_port, functions, site, wait_until

pytestmark = pytest.mark.daemon
RELEASED = ROOT / "tests" / "e2e" / "released"


@pytest.fixture
def ship(tapline, build):
    return lambda name, *flags: Shipment(build("shipped.c", *flags), tapline.folder / name)


@pytest.fixture
def app(ship):
    return ship("one")


@pytest.fixture
def other(ship):
    return ship("two", "-DCACHED=5", "-O1")


def start(tapline, app, *options):
    process = tapline.spawn(TAPLINE, "run", "-q", *options, "--", app.program, "wait")
    process.stdout.readline()
    return process


def finders(tapline):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_text() == "tapline-finder\n" and (process / "cwd").samefile(tapline.folder):
                found.append(process)
    return found


def figures(report):
    """What names decide, without addresses and times."""
    (shot,) = report["heapshots"]
    return report["alloc"]["sites"], report["alloc"]["top"], shot["groups"], shot["retainers"], shot["leaks"]


@pytest.mark.parametrize("flags", [(), ("-no-pie",)])
def test_files_and_sessions_get_the_figures_that_symbols_would_have_given(tapline, ship, flags):
    app = ship("one", *flags)
    expected = tapline.profile(app.unstripped, options=["--leaks"])
    bare = tapline.profile(app.program, options=["--leaks", "-o", "app.tap"])
    check_unnamed(bare)
    app.program.unlink()
    tapline("shutdown")
    for target in "app.tap", "app.tap#run", "s2", "r2":
        report = tapline.report(target, "--symbols", app.debug)
        check_named(report)
        assert report["heapshots"][0]["retainers"][0]["retained_bytes"] == CACHED_BYTES
        assert target[-3:] == "run" or target == "r2" or figures(report) == figures(expected)
        (path,) = tapline.json("why", target, "fill_cache", "--symbols", app.debug)["paths"]
        assert (path["root"]["name"], path["root"]["offset"], path["bytes"]) == ("cache", 0, CACHED_BYTES)
    assert "main;fill_cache;new_page 6000" in tapline("export", "s2", "-f", "folded", "--metric", "bytes", "--symbols", app.debug).stdout
    assert "new_page" in tapline("top", "app.tap", "--symbols", app.debug).stdout
    check_unnamed(tapline.report("s2"))


def test_build_ids_are_in_json_and_pprof_and_the_report_gives_advice(tapline, app):
    summary = tapline("run", "-o", "app.tap", "--", app.program).stderr
    assert f"  app\n    build id {app.build_id}\n" in summary and "--symbols" in summary
    for target in "app.tap", "s1":
        report = tapline.report(target)
        assert module(report) == {"name": "app", "path": str(app.program), "build_id": app.build_id, "symbols": "none", "unnamed_percent": 100}
    libc = module(report, "libc.so.6")
    assert libc["build_id"] == build_id_of(libc["path"])
    assert app.build_id.encode() in gzip.decompress(tapline("export", "app.tap", "-f", "pprof", text=False).stdout)
    assert "--symbols" not in tapline("report", "app.tap", "--symbols", app.debug).stdout


def test_a_folder_of_any_layout(tapline, app, other):
    tapline("run", "-q", "-o", "app.tap", "--", app.program)
    store = tapline.folder / "store"
    (store / "a" / "b").mkdir(parents=True)
    shutil.copy(app.debug, tapline.folder / "linked")
    (store / "a" / "b" / "7").symlink_to(tapline.folder / "linked")
    shutil.copy(app.program, store / "0")
    shutil.copy(other.debug, store / "app.debug")
    (store / "a" / "loop").symlink_to(store)
    (store / "cut").write_bytes(app.debug.read_bytes()[:100])
    os.mkfifo(store / "pipe")
    done = tapline("report", "--json", "app.tap", "--symbols", other.unstripped.parent, "--symbols", "store")
    check_named(json.loads(done.stdout))
    assert not done.stderr


def test_another_build_is_refused_by_name(tapline, app, other):
    said = tapline("run", "-q", "-o", "app.tap", "--symbols", other.debug, "--", app.program).stderr
    check_unnamed(tapline.report())
    assert said == f"tapline: refused {other.debug}: it is of another build; it has the build id {other.build_id}, and {app.program} has {app.build_id}\n"
    for target, path in ("app.tap", other.debug), ("s1", other.debug.parent):
        done = tapline("report", "--json", target, "--symbols", path)
        check_unnamed(json.loads(done.stdout))
        assert done.stderr == said
    assert "is stripped" in tapline("report", "--symbols", app.program).stderr
    for path, cause in ("absent", "No such file"), ("app.tap", "not a folder or a 64-bit ELF file"):
        assert cause in tapline("run", "--symbols", path, "--", "touch", "ran", status=1).stderr
    assert not (tapline.folder / "ran").exists()
    assert "would replace" in tapline("report", "--symbols", app.debug, "--out", app.debug, status=2).stderr


def test_a_file_that_is_cut_short_is_refused_by_name(tapline, app):
    tapline("run", "-q", "--", app.program)
    whole = app.debug.read_bytes()
    for size in len(whole) - 1, 2000, 100:
        app.debug.write_bytes(whole[:size])
        for path in app.debug, app.debug.parent:
            assert tapline("report", "--symbols", path).stderr == f"tapline: refused {app.debug}: the file is cut short\n"


def test_a_debug_file_beside_the_target_of_a_link(tapline, app, other):
    (tapline.folder / "lib").mkdir()
    tapline("run", "-q", "--", app.program)
    app.program.symlink_to(app.program.rename(tapline.folder / "lib" / "app"))
    app.debug.rename(tapline.folder / "lib" / "app.debug")
    check_named(tapline.report("--symbols", other.debug.parent))


def test_why_says_that_names_are_missing(tapline, app):
    tapline("run", "-q", "--leaks", "--", app.program)
    assert "--symbols" in tapline("why", "s1", "fill_cache", status=1).stderr
    assert "--symbols" not in tapline("why", "s1", "absent", "--symbols", app.debug, status=1).stderr


def test_without_a_build_id_the_checksum_decides(tapline, ship):
    app, other = ship("one", "-Wl,--build-id=none"), ship("two", "-Wl,--build-id=none", "-DCACHED=5")
    check_named(tapline.profile(app.program, options=["--symbols", app.debug]))
    assert f"refused {other.debug}" in tapline("run", "-q", "--symbols", other.debug, "--", app.program).stderr
    check_unnamed(tapline.report())
    check_named(tapline.report("--symbols", app.debug.parent))


def test_dwarf_that_is_shared_or_packaged(tapline, build, ship):
    twins = [shutil.copy(build("shipped.c"), tapline.folder / name) for name in ("first", "second")]
    subprocess.run(["dwz", "-m", "common", "-M", "/absent/common", *twins], cwd=tapline.folder, check=True)
    # A build of its own, since its units are deleted.
    split = build.__wrapped__("shipped.c", "-gsplit-dwarf", "-gdwarf-4")
    (tapline.folder / "packages").mkdir()
    subprocess.run(["dwp", "-e", split, "-o", tapline.folder / "packages" / "app.dwp"], cwd=split.parent, check=True)
    for unit in split.parent.glob("*.dwo"):
        unit.unlink()
    for built, more in (twins[0], "common"), (split, "packages/app.dwp"):
        app = Shipment(built, tapline.folder / f"with-{more[:3]}")
        options = ["--symbols", app.debug, "--symbols", more]
        assert not tapline("run", "-q", *options, "--", app.program).stderr
        check_named(tapline.report())
        check_unnamed(tapline.profile(app.program))
        check_named(tapline.report(*options))


def test_a_run_has_names_for_its_suppressions_gates_and_recording(tapline, app):
    (tapline.folder / "known").write_text("leak:^lose$\n")
    gate = "--fail-on-leak", "--suppressions", "known"
    assert "app+0x" in tapline("run", "-q", *gate, "--", app.program, status=23).stderr
    done = tapline("run", *gate, "--symbols", "one/symbols", "-o", "app.tap", "--", app.program)
    assert "new_page" in done.stderr and "suppressed" in done.stderr and "refused" not in done.stderr
    check_named(tapline.report("app.tap"))
    assert tapline.json("why", "app.tap", "fill_cache")["paths"][0]["root"]["name"] == "cache"
    check_unnamed(tapline.profile(app.program))


def test_a_run_finds_the_symbols_of_a_program_that_it_has_built(tapline, app):
    (tapline.folder / "new").mkdir()
    script = f"cp {app.debug} {app.program} new && mkdir built && mv new/app built && built/app"
    tapline("run", "-q", "--symbols", "new", "--", "sh", "-c", script)
    check_named(tapline.report("app"))


def test_a_run_of_several_processes(tapline, app):
    tapline("run", "-q", "--leaks", "-o", "app.tap", "--", "sh", "-c", f"{app.program}; true")
    recorded, stored = (tapline.report(target, "--symbols", app.debug) for target in ("app.tap#run", "r1"))
    for report in recorded, stored:
        check_named(report)
        assert [(leak["function"], leak["unreachable_bytes"]) for leak in report["heapshots"][0]["leaks"] if leak["module"] == "app"] == [("lose", 200)]
    # The daemon's sum has no graph, and the sizes of the two unnamed sites would add up to more.
    retained = [next(row for row in report["heapshots"][0]["top"] if row["function"] == "new_page")["retained_bytes"] for report in (recorded, stored)]
    assert retained == [CACHED_BYTES, None]


def test_an_attach_names_frames_after_the_command_has_returned(tapline, app, other):
    process = tapline.spawn(app.program, "wait")
    process.stdout.readline()
    said = tapline("attach", process.pid, "--symbols", "one/symbols/app.debug", "--symbols", other.debug).stderr
    assert said.count("refused") == 1 and f"refused {other.debug}" in said
    step(process)
    check_named(tapline.report())
    assert len(finders(tapline)) == 1
    tapline("detach", process.pid)
    wait_until(lambda: not finders(tapline))


def test_a_running_session_over_tcp(tapline, app):
    address = f"tcp:127.0.0.1:{free_port()}"
    tapline.env["TAPLINE_TOKEN"] = "0123456789abcdef0123456789abcdef"
    tapline.start_daemon("--listen", address)
    step(start(tapline, app))
    options = "--connect", address, "--symbols", app.debug
    assert tapline.json("why", "app", "fill_cache", *options)["paths"][0]["root"]["name"] == "cache"
    shot = tapline.json("heapshot", *options)
    assert (shot["id"], shot["leaks"][0]["function"], shot["session"]["id"]) == (2, "lose", "s1")
    assert "new_page" in tapline("top", *options).stdout
    assert "new_page" in tapline("run", *options, "--", app.program).stderr


def test_the_dashboard_names_new_frames(tapline, app):
    process = start(tapline, app)
    screen = Screen(tapline)
    try:
        screen.start("tapline", "top", "--symbols", app.debug)
        step(process)
        screen.wait("new_page")
        screen.press("h", then="lose")
    finally:
        screen.close()


def test_a_diff_of_two_stripped_builds(tapline, app, other):
    for name, program in ("a.tap", app), ("again.tap", app), ("b.tap", other):
        tapline("run", "-q", "-o", name, "--", program.program)
    assert "sites in app cannot be matched" in tapline("diff", "a.tap", "b.tap", "--fail-over", "1M").stdout
    assert tapline.json("diff", "a.tap", "again.tap")["unmatched_modules"] == []
    assert tapline.json("diff", "a.tap", "s3", "--symbols", app.debug)["unmatched_modules"] == ["app"]
    done = tapline("diff", "--json", "a.tap", "s3", "--symbols", app.debug, "--symbols", other.debug)
    diff = json.loads(done.stdout)
    assert (diff["unmatched_modules"], done.stderr) == ([], "")
    assert [(functions(item)[0], item["delta_bytes"]) for item in diff["sites"]] == [("new_page", 4000)]


def test_a_released_recording_is_recognized_by_the_programs_file(tapline, app):
    recording, ran, unstripped = (RELEASED / name for name in ("stripped.tap", "app.stripped", "app.unstripped"))
    subprocess.run(["objcopy", "--only-keep-debug", unstripped, "app.debug"], cwd=tapline.folder, check=True)
    for paths in [unstripped], ["app.debug", ran]:
        report = tapline.report(recording, *(f"--symbols={path}" for path in paths))
        assert functions(site(report, "new_page"))[:3] == ["new_page", "fill_cache", "main"]
    for path in "app.debug", app.unstripped:
        done = tapline("report", "--json", recording, "--symbols", path)
        check_unnamed(json.loads(done.stdout))
        assert f"refused {path}: no build id of" in done.stderr


def test_later_names_tell_locks_from_idle_waits(tapline, build):
    app = Shipment(build("futexes.rs"), tapline.folder / "rust")
    tapline("run", "-q", "-o", "app.tap", "--", app.program, "confusing")
    expected = {"futexes::QUEUE": 1, "futexes::TABLE": 2}
    assert sorted(lock["contentions"] for lock in tapline.report()["locks"]["locks"]) != sorted(expected.values())
    for target in "app.tap", "s1":
        locks = tapline.report(target, "--symbols", app.debug)["locks"]["locks"]
        assert {lock["name"]: lock["contentions"] for lock in locks} == expected
