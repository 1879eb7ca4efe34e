"""Coverage, ahead-of-time profiles and iomap, against known answers and Mono's own tools."""

import collections
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support import BUILD, PATIENCE, PROGRAMS, TAPLINE, Puppet, functions, wait_until

pytestmark = pytest.mark.daemon

SOURCE = PROGRAMS / "mono" / "Covered.cs"
COVERAGE = ["--enable", "+coverage"]
UTF8 = {"LC_ALL": "C.UTF-8"}


def call(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, timeout=PATIENCE, **options).stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("covered")
    call("mcs", "-debug", f"-out:{folder}/Covered.exe", SOURCE)
    call("mcs", f"-out:{folder}/Bare.exe", SOURCE)
    call("mcs", f"-out:{folder}/Paths.exe", PROGRAMS / "mono" / "Paths.cs")
    (folder / "hidden").mkdir()
    (folder / "Part.cs").write_text("public class Part { public int Number = 42; }")
    call("mcs", "-target:library", f"-out:{folder}/hidden/Part.dll", folder / "Part.cs")
    call("mcs", "-debug", f"-r:{folder}/hidden/Part.dll", f"-out:{folder}/Host.exe", PROGRAMS / "mono" / "Host.cs")
    return folder


def method(report, word):
    (found,) = [item for item in report["coverage"]["methods"] if f":{word}" in item["name"]]
    return found


def await_method(tapline, word, calls):
    """A report waits only briefly for a reading, so it may have an earlier one, or none."""

    def counts():
        methods = (tapline.report()["coverage"] or {}).get("methods", [])
        return [item["calls"] for item in methods if f":{word}" in item["name"]]

    wait_until(lambda: counts() == [calls])


def lcov_lines(text):
    return {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)$", text, re.M)}


def test_lines_have_their_known_counts_and_agree_with_mono(tapline, built):
    report = tapline.profile("mono", built / "Covered.exe", options=[*COVERAGE, "-o", "run.tap"])
    assert report["session"]["warnings"] == []
    assert [item["name"] for item in report["coverage"]["assemblies"]] == ["Covered"]
    assert [method(report, name)["calls"] for name in ("Sort", "Same", "Never")] == [30, 5, 0]
    assert tapline.report("run.tap")["coverage"] == report["coverage"]
    text = tapline("report", "--reports", "coverage").stdout
    assert "(never called) Shapes.Covered:Never (int,int)" in text and "not run: Covered.cs:35\n" in text

    ours = lcov_lines(tapline("export", "--format", "lcov").stdout)
    marks = [re.search(r"// (\d+)$", line) for line in SOURCE.read_text().splitlines()]
    known = {number: int(mark[1]) for number, mark in enumerate(marks, 1) if mark}
    assert len(known) == 11 and {line: ours[line] for line in known} == known

    call("mono", "--debug", "--profile=coverage:output=theirs.xml", built / "Covered.exe", cwd=tapline.folder)
    statements = collections.Counter()
    for item in ElementTree.parse(tapline.folder / "theirs.xml").iterfind("method[@assembly='Covered']"):
        for statement in item if item.get("filename") else []:
            statements[item.get("token"), statement.get("offset"), int(statement.get("line"))] += int(statement.get("counter"))
    assert ours == {line: max(runs for key, runs in statements.items() if key[2] == line) for _, _, line in statements}
    assert report["coverage"]["covered_statements"] == sum(runs > 0 for runs in statements.values())


def test_genhtml_reads_the_export(tapline, built):
    coverage = tapline.profile("mono", built / "Covered.exe", options=COVERAGE)["coverage"]
    tapline("export", "-o", "app.info")
    summary = call("genhtml", "-o", "html", "app.info", cwd=tapline.folder)
    (file,) = coverage["files"]
    assert f"({file['covered_lines']} of {file['line_count']} lines)" in summary
    assert f"({file['covered_methods']} of {file['method_count']} functions)" in summary


def test_coverage_is_read_while_the_program_runs(tapline, built):
    command = ["--paused", "--cover", "nothing,cov*", "--", "mono", built / "Covered.exe", "wait"]
    puppet = Puppet(tapline.spawn(TAPLINE, "run", "-q", *command))
    assert tapline.report()["coverage"] is None
    tapline("enable", puppet.pid, "coverage")
    for calls in 2, 3:
        puppet.do("again")
        await_method(tapline, "Echo", calls)
    assert puppet.finish() == 0
    assert method(tapline.report(), "Echo")["calls"] == 3


def test_unloaded_domains_keep_their_counts(tapline, built):
    options = [*COVERAGE, "--cover", "Covered"]
    report = tapline.profile("mono", built / "Bare.exe", "domains", built / "Covered.exe", options=options)
    assert [method(report, name)["calls"] for name in ("Sort", "Same", "Never")] == [90, 15, 0]
    assert report["session"]["warnings"] == []

    report = tapline.profile("mono", built / "Covered.exe", "domains", built / "Covered.exe", options=options)
    assert method(report, "Sort")["calls"] == 120
    assert "several domains" in report["session"]["warnings"][0]


def test_coverage_goes_with_the_runtimes_options(tapline, built):
    shutil.copy(built / "Covered.exe", tapline.folder)
    tapline("run", "-q", *COVERAGE, "--", "mono", "--aot", "Covered.exe")
    assert (tapline.folder / "Covered.exe.so").exists()
    by_hand = {"LD_LIBRARY_PATH": str(BUILD / "lib")}
    for run in (
        lambda: tapline("run", "-q", *COVERAGE, "--", "mono", "--debug", "-O=-aot", "Covered.exe"),
        lambda: tapline("run", "-q", *COVERAGE, "--", "mono", "Covered.exe", env={"MONO_ENV_OPTIONS": "--optimize=-aot"}),
        lambda: call("mono", "-O=-aot", "--profile=tapline:coverage", "Covered.exe", cwd=tapline.folder, env={**tapline.env, **by_hand}),
    ):
        run()
        report = tapline.report()
        assert (method(report, "Sort")["calls"], report["session"]["warnings"]) == (30, [])
    assert "--profile" in report["session"]["command"]


def start_host(tapline, built, folder):
    return Puppet(tapline.spawn(TAPLINE, "run", "-q", *COVERAGE, "--", "mono", folder / "Host.exe", built / "hidden/Part.dll"))


def test_the_program_still_finds_its_libraries_in_its_own_way(tapline, built):
    host = start_host(tapline, built, built)
    await_method(tapline, "Touch", 1)
    assert "loads Part" in tapline.report()["session"]["warnings"][0]
    assert host.do("go on") == 42
    await_method(tapline, "Never", 0)
    assert host.finish() == 0


def test_methods_are_listed_before_a_library_beside_them_is_used(tapline, built):
    for name in "Host.exe", "hidden/Part.dll":
        shutil.copy(built / name, tapline.folder)
    start_host(tapline, built, tapline.folder)
    await_method(tapline, "Never", 0)
    assert tapline.report()["session"]["warnings"] == []


def test_fields_of_remotable_objects_leave_the_counts_whole(tapline, built):
    report = tapline.profile("mono", built / "Host.exe", built / "hidden/Part.dll", options=COVERAGE, input="")
    source = (PROGRAMS / "mono" / "Host.cs").read_text().splitlines()
    counts = {source[item["line"] - 1].strip(): item["count"] for item in method(report, "Touch")["lines"]}
    assert [counts[line] for line in ("int sum = 0;", "remote.Field = i;", "sum += remote.Field;")] == [1, 3, 3]


def test_what_cannot_be_counted_is_said(tapline, built):
    report = tapline.profile("mono", built / "Bare.exe", options=COVERAGE)
    assert [method(report, name)["calls"] for name in ("Sort", "Never")] == [30, 0]
    assert "-debug" in tapline("export", "--format", "lcov", status=1).stderr

    puppet = Puppet(tapline.spawn(TAPLINE, "run", "-q", "--", "mono", built / "Covered.exe", "wait"))
    tapline("enable", puppet.pid, "coverage")
    report = tapline.report()
    assert report["coverage"] is None and "when the program starts" in report["session"]["warnings"][0]

    tapline.profile("true")
    assert "+coverage" in tapline("export", "--format", "lcov", status=1).stderr
    assert "Mono" in tapline("export", "-o", "x.aotprofile", status=1).stderr


def test_mono_precompiles_the_exported_methods_in_another_build(tapline, built):
    tapline.profile("mono", built / "Covered.exe")
    tapline("export", "-o", "app.aotprofile")
    (tapline.folder / "more.cs").write_text("class Earlier { void Shift() {} }")
    call("mcs", "-out:Covered.exe", "more.cs", SOURCE, cwd=tapline.folder)
    call("mono", "--aot=profile-only,profile=app.aotprofile", "Covered.exe", cwd=tapline.folder)

    trace = {**tapline.env, "MONO_LOG_LEVEL": "debug", "MONO_LOG_MASK": "aot"}
    log = call("mono", "Covered.exe", cwd=tapline.folder, env=trace)
    found = "\n".join(re.findall(r"AOT: FOUND method (.*)", log))
    for name in "Covered:Sort", "Inner:Deep", "Same<T>", "Same<Shapes.Point>":
        assert name in found
    symbols = call("nm", "Covered.exe.so", cwd=tapline.folder)
    assert "Covered_Sort" in symbols and "Never" not in symbols and "Shift" not in symbols

    report = tapline.profile("mono", "Covered.exe", options=COVERAGE)
    assert "precompiled" in report["session"]["warnings"][0]


@pytest.fixture
def files(tapline):
    (tapline.folder / "Data" / "Sub").mkdir(parents=True)
    for name in "Data/Sub/Config.xml", "Data/Ärger Я.txt":
        (tapline.folder / name).write_text("text")
    return tapline.folder


def misses(report, folder):
    counts = collections.Counter()
    for item in report["iomap"]["paths"]:
        caller = next(name for name in functions(item) if name.startswith("Paths:")).split()[0]
        counts[item["path"].removeprefix(f"{folder}/"), item["match"].removeprefix(f"{folder}/"), caller] += item["count"]
    return counts


def test_iomap_finds_paths_and_changes_nothing(tapline, built, files):
    script = "exists data/sub/CONFIG.XML\n" * 3 + (
        "exists Data\\Sub\\Config.xml\nexists Data/äRGER я.txt\nread Data/Sub/config.xml\nlist DATA\n"
        "exists Data/Sub/Config.xml\nexists data/sub/absent.xml\nread Data/absent\n"
    )
    alone = call("mono", built / "Paths.exe", input=script, cwd=files, env={**tapline.env, **UTF8})
    assert tapline("run", "-q", "--enable", "+iomap", "--", "mono", built / "Paths.exe", input=script, env=UTF8).stdout == alone
    report = tapline.report()
    assert misses(report, files) == {
        ("data/sub/CONFIG.XML", "Data/Sub/Config.xml", "Paths:Exists"): 3,
        ("Data\\Sub\\Config.xml", "Data/Sub/Config.xml", "Paths:Exists"): 1,
        ("Data/äRGER я.txt", "Data/Ärger Я.txt", "Paths:Exists"): 1,
        ("Data/Sub/config.xml", "Data/Sub/Config.xml", "Paths:Read"): 1,
        ("DATA", "Data", "Paths:List"): 1,
    }
    assert report["iomap"]["count"] == 7
    assert "7 calls failed that would work on Windows" in tapline("report").stdout


def test_iomap_under_attach(tapline, built, files):
    process = tapline.spawn("mono", built / "Paths.exe")

    def ask():
        print("exists data/sub/config.xml", file=process.stdin, flush=True)
        assert process.stdout.readline() == "False\n"

    ask()
    for _ in range(2):
        tapline("attach", "--enable", "iomap", process.pid)
        ask()
        assert misses(tapline.report(), files) == {("data/sub/config.xml", "Data/Sub/Config.xml", "Paths:Exists"): 1}
        tapline("detach", process.pid)
        ask()
