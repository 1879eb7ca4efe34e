"""Names of functions, files and lines."""

import re
import shutil
import subprocess

import pytest
from support import PROGRAMS, functions, site

pytestmark = pytest.mark.daemon


def line_of(function):
    lines = (PROGRAMS / "known.c").read_text().splitlines()
    return next(n for n, text in enumerate(lines, 1) if f"the line of {function}" in text)


def check_lines(report):
    frame = site(report, "leak")["stack"][0]
    assert (frame["file"], frame["line"]) == (str(PROGRAMS / "known.c"), line_of("leak"))
    inner, outer, main = site(report, "inlined_helper")["stack"][:3]
    assert inner["inlined"] and "inlined" not in outer
    assert (outer["function"], outer["line"]) == ("calls_inlined", line_of("calls_inlined"))
    assert main["function"] == "main"


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", ""), ("clang", ""), ("gcc", "-no-pie"), ("gcc", "-gdwarf-4 -gz"), ("gcc", "-gsplit-dwarf")],
)
def test_lines_and_inlined_frames(tapline, build, compiler, flags):
    check_lines(tapline.profile(build("known.c", *flags.split(), compiler=compiler)))


def test_a_separate_debug_file_in_an_awkward_folder(tapline, build):
    folder = tapline.folder / "más allá"
    folder.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", build("known.c"), "known.debug"], cwd=folder, check=True)
    subprocess.run(["objcopy", "-S", "--add-gnu-debuglink=known.debug", build("known.c"), "known"], cwd=folder, check=True)
    check_lines(tapline.profile(folder / "known"))


@pytest.mark.parametrize("kept, name", [(None, "churn"), (0, r"server\+0x[0-9a-f]+")])
def test_a_debug_file_that_is_overwritten_while_it_is_in_use(tapline, puppet, kept, name):
    subprocess.run(["objcopy", "--only-keep-debug", puppet, "server.debug"], cwd=tapline.folder, check=True)
    subprocess.run(["objcopy", "-S", "--add-gnu-debuglink=server.debug", puppet, "server"], cwd=tapline.folder, check=True)
    program = tapline.puppet(tapline.folder / "server")
    program.do("hold 1 10")
    assert site(tapline.report(), "hold")["bytes"] == 10
    debug = tapline.folder / "server.debug"
    debug.write_bytes(debug.read_bytes()[:kept])
    program.do("churn 7 1000")
    report = tapline.report()
    assert site(report, "hold")["bytes"] == 10
    (later,) = [item for item in report["alloc"]["sites"] if item["bytes"] == 7000]
    assert re.fullmatch(name, functions(later)[0])


def test_a_stripped_program_gives_offsets(tapline, build):
    report = tapline.profile(build("known.c", "-s"))
    assert report["alloc"]["sites"]
    assert all(re.fullmatch(r"known\+0x[0-9a-f]+", functions(item)[0]) for item in report["alloc"]["sites"])


def test_a_program_that_is_replaced_while_it_runs(tapline, build, puppet):
    copy = shutil.copy(puppet, tapline.folder / "server")
    program = tapline.puppet(copy)
    copy.unlink()
    shutil.copy(build("known.c"), copy)
    program.do("hold 1 10")
    assert site(tapline.report(), "hold")["stack"][0]["module"] == "server"


def test_libraries_at_one_address_keep_their_names(tapline, build):
    first, second = (build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}") for name in ("one", "two"))
    report = tapline.profile(build("loader.c"), first, second, first)
    assert site(report, "one")["bytes"] == 40000
    assert site(report, "two")["bytes"] == 20000


def test_rust_names(tapline, build):
    (top, *_) = tapline.profile(build("leak.rs"))["alloc"]["top"]["live_bytes"]
    assert (top["function"], top["live_bytes"]) == ("leak::store::remember", 123456)
