"""Split, packaged, compressed and shared DWARF, held against llvm-symbolizer on plain DWARF."""

import functools
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from support import PROGRAMS, functions, site

pytestmark = pytest.mark.daemon

SOURCES = [PROGRAMS / "plugin.c", PROGRAMS / "inlines.cpp"]
SHF_COMPRESSED, ELFCOMPRESS_ZSTD = 0x800, 2


def run(tool, *arguments, cwd, **options):
    # The newest, since Debian 11's default llvm-dwp cannot pack DWARF 5.
    command = max(Path("/usr/bin").glob(f"{tool}-[1-9][0-9]"), default=tool) if tool.startswith("llvm-") else tool, *arguments
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with `app`, of two units. The units' paths are relative, so a copy is on its own."""

    @functools.cache
    def build(compiler, flags):
        folder = tmp_path_factory.mktemp("app")
        run(compiler, "-O2", *flags.split(), f"-fdebug-prefix-map={folder}=.", "-c", *SOURCES, cwd=folder)
        run("g++", "-Wl,--build-id", "plugin.o", "inlines.o", "-o", "app", cwd=folder)
        return folder

    return build


@pytest.fixture
def app(tapline, built):
    return lambda compiler, flags: Path(shutil.copytree(built(compiler, flags), tapline.folder / "app")) / "app"


def own_stacks(report):
    """The program's own frames, without _start, which has no DWARF."""
    stacks = [[frame for frame in item["stack"] if frame.get("module") == "app"] for item in report["alloc"]["sites"]]
    return [[frame for frame in stack if frame["function"] != "_start"] for stack in stacks]


def places(stacks):
    """A set, since the calls of an unrolled loop have the same lines, and then make one site."""
    return {tuple((Path(frame["file"]).name, frame["line"]) for frame in stack if frame.get("line")) for stack in stacks} - {()}


def expected_places(tapline, reference):
    """What llvm-symbolizer says of the offsets that a stripped copy of `reference` gives."""
    stripped = tapline.folder / "stripped" / "app"
    stripped.parent.mkdir()
    run("strip", reference, "-o", stripped, cwd=tapline.folder)
    stacks = [[frame["function"].removeprefix("app+") for frame in stack] for stack in own_stacks(tapline.profile(stripped))]
    offsets = sorted({offset for stack in stacks for offset in stack})
    answers = run("llvm-symbolizer", "-e", reference, *offsets, cwd=tapline.folder).split("\n\n")
    found = {offset: re.findall(r"^(.*):(\d+):\d+$", answer, re.M) for offset, answer in zip(offsets, answers)}
    return places([{"file": file, "line": int(line)} for offset in stack for file, line in found[offset]] for stack in stacks)


def check(tapline, program, reference):
    expected = expected_places(tapline, reference)
    report = tapline.profile(program)
    assert places(own_stacks(report)) == expected and max(map(len, expected)) > 6
    names = {tuple(re.sub(r"\(.*", "", name) for name in functions(item)[:4]) for item in report["alloc"]["sites"]}
    assert ("store::take", "store::Shelf::fill", "store::stock", "main") in names
    assert not report["session"]["warnings"]


def pack(program, packer):
    objects = sorted(program.parent.glob("*.dwo"))
    run(packer, *objects, "-o", "app.dwp", cwd=program.parent)
    for path in objects:
        path.unlink()


def split_off(program):
    run("objcopy", "--only-keep-debug", "app", "app.debug", cwd=program.parent)
    run("objcopy", "-S", "--add-gnu-debuglink=app.debug", "app", cwd=program.parent)


@pytest.mark.parametrize(
    "compiler, flags, packer",
    [
        ("gcc", "-gdwarf-4", None),
        ("gcc", "-gdwarf-4", "dwp"),
        ("gcc", "-gdwarf-5", None),
        ("clang", "-gdwarf-4 -fsplit-dwarf-inlining", "llvm-dwp"),
        ("clang", "-gdwarf-5", "llvm-dwp"),
    ],
)
def test_split_dwarf(tapline, app, built, compiler, flags, packer):
    program = app(compiler, f"{flags} -gsplit-dwarf")
    if packer:
        pack(program, packer)
    check(tapline, program, built(compiler, flags) / "app")


def test_a_package_beside_a_debug_file(tapline, app, built):
    program = app("gcc", "-gdwarf-4 -gsplit-dwarf")
    pack(program, "dwp")
    split_off(program)
    (program.parent / ".debug").mkdir()
    for name in "app.debug", "app.dwp":
        (program.parent / name).rename(program.parent / ".debug" / name)
    check(tapline, program, built("gcc", "-gdwarf-4") / "app")


def compress_with_zstd(path):
    """Debian 11's objcopy cannot. Each section moves to the end of the file."""
    image = bytearray(path.read_bytes())
    table, count, names = struct.unpack_from("<Q12xHH", image, 0x28)
    (strings,) = struct.unpack_from("<Q", image, table + 64 * names + 24)
    for at in range(table, table + 64 * count, 64):
        name, kind, flags, address, offset, size = struct.unpack_from("<IIQQQQ", image, at)
        if image.startswith(b".debug_", strings + name):
            packed = struct.pack("<QQQ", ELFCOMPRESS_ZSTD, size, 1) + subprocess.check_output(["zstd"], input=image[offset : offset + size])
            image += bytes(-len(image) % 8)
            struct.pack_into("<IIQQQQ", image, at, name, kind, flags | SHF_COMPRESSED, address, len(image), len(packed))
            image += packed
    assert len(image) > path.stat().st_size
    path.write_bytes(image)


@pytest.mark.parametrize("method, name", [("zstd", "app"), ("zstd", "app.debug"), ("zlib", "app.debug"), ("zlib-gnu", "app")])
def test_compressed_sections(tapline, app, built, method, name):
    program = app("gcc", "-gdwarf-5")
    if name == "app.debug":
        split_off(program)
    if method == "zstd":
        compress_with_zstd(program.parent / name)
    else:
        run("objcopy", f"--compress-debug-sections={method}", name, cwd=program.parent)
    check(tapline, program, built("gcc", "-gdwarf-5") / "app")


def test_a_compressed_package(tapline, app, built):
    program = app("clang", "-gdwarf-5 -gsplit-dwarf")
    pack(program, "llvm-dwp")
    compress_with_zstd(program.parent / "app.dwp")
    check(tapline, program, built("clang", "-gdwarf-5") / "app")


def share(program):
    shutil.copy(program, program.parent / "twin")
    run("dwz", "-m", "common", "app", "twin", cwd=program.parent)


def test_dwarf_that_is_shared_by_dwz(tapline, app, built):
    program = app("gcc", "-gdwarf-4")
    share(program)
    check(tapline, program, built("gcc", "-gdwarf-4") / "app")


def all_names(report):
    return " ".join(name for item in report["alloc"]["sites"] for name in functions(item))


def only_warning(report):
    (warning,) = report["session"]["warnings"]
    return warning


OTHER_BUILD = "-gdwarf-4 -gsplit-dwarf -Dtake=fake"


@pytest.mark.parametrize("packer", [None, "dwp"])
def test_split_dwarf_of_another_build_is_not_used(tapline, app, built, packer):
    program = app("gcc", "-gdwarf-4 -gsplit-dwarf")
    shutil.copy(built("gcc", OTHER_BUILD) / "inlines.dwo", program.parent)
    if packer:
        pack(program, packer)
    report = tapline.profile(program)
    names = all_names(report)
    assert "store::stock(int)" in names and not re.search("take|fake", names)
    assert ".dwo or .dwp" in only_warning(report)


@pytest.mark.parametrize("name, cause", [("inlines.dwo", ".dwo or .dwp"), ("app.dwp", ".dwo or .dwp"), ("common", ".gnu_debugaltlink")])
def test_a_missing_file_is_told_and_serves_the_next_run_once_it_is_there(tapline, app, built, name, cause):
    program = app("gcc", "-gdwarf-4" if name == "common" else "-gdwarf-4 -gsplit-dwarf")
    if name == "common":
        share(program)
    elif name == "app.dwp":
        pack(program, "dwp")
    away = (program.parent / name).rename(tapline.folder / "away")
    warning = only_warning(tapline.profile(program))
    assert str(program) in warning and cause in warning
    away.rename(program.parent / name)
    check(tapline, program, built("gcc", "-gdwarf-4") / "app")


def test_a_debug_file_that_is_missing_or_cut_serves_the_next_run_once_it_is_whole(tapline, app, built):
    program = app("gcc", "-gdwarf-4")
    split_off(program)
    debug = program.parent / "app.debug"
    whole = debug.read_bytes()
    debug.unlink()
    assert "stock" not in all_names(tapline.profile(program))
    debug.write_bytes(whole[:-100])
    assert "cut short" in only_warning(tapline.profile(program))
    (program.parent / ".debug").mkdir()
    (program.parent / ".debug" / "app.debug").write_bytes(whole)
    check(tapline, program, built("gcc", "-gdwarf-4") / "app")


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_dwarf_is_told(tapline, app, section):
    program = app("gcc", "-gdwarf-4")
    run("strip", "app", "-o", "bare", cwd=program.parent)
    (program.parent / "ones").write_bytes(b"\xff" * 64)
    run("objcopy", f"--update-section={section}=ones", "app", cwd=program.parent)
    report = tapline.profile(program)
    assert "store::stock(int)" in all_names(report) and "could not be read" in only_warning(report)
    tapline.profile(program.parent / "bare")
    assert "could not be read" in tapline("report", "--symbols", program).stderr


def test_later_symbols_without_their_package(tapline, app):
    program = app("gcc", "-gdwarf-4 -gsplit-dwarf")
    pack(program, "dwp")
    run("strip", "app", "-o", "bare", cwd=program.parent)
    whole = tapline.profile(program)
    tapline.profile(program.parent / "bare")
    (program.parent / "app.dwp").unlink()
    assert ".dwo or .dwp" in tapline("report", "s2", "--symbols", program).stderr
    assert not tapline("report", "s1", "--symbols", program).stderr
    assert own_stacks(tapline.report("s1", "--symbols", program)) == own_stacks(whole)


def test_a_stale_package_does_not_hide_the_right_files(tapline, app, built):
    program = app("gcc", "-gdwarf-4 -gsplit-dwarf")
    run("dwp", built("gcc", OTHER_BUILD) / "inlines.dwo", "-o", "app.dwp", cwd=program.parent)
    check(tapline, program, built("gcc", "-gdwarf-4") / "app")


def test_a_shared_file_of_another_build_is_not_used(tapline, app):
    program = app("gcc", "-gdwarf-4")
    share(program)
    common = program.parent / "common"
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", common, cwd=program.parent))[1])
    assert b"take\0" in common.read_bytes()
    common.write_bytes(common.read_bytes().replace(b"take\0", b"fake\0").replace(build_id, build_id[::-1]))
    names = all_names(tapline.profile(program))
    assert "store::stock(int)" in names and "fake" not in names


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_file_of_another_build_is_not_used(tapline, build, build_id):
    def stripped(folder, *flags):
        (tapline.folder / folder).mkdir()
        program = Path(shutil.copy(build("known.c", f"-Wl,--build-id={build_id}", *flags), tapline.folder / folder / "app"))
        split_off(program)
        return program

    right, wrong, other = stripped("right"), stripped("wrong"), stripped("other", "-O1")
    shutil.copy(other.parent / "app.debug", wrong.parent)
    assert site(tapline.profile(right), "leak")["stack"][0]["line"]
    assert all(frame["function"].startswith("app+0x") for stack in own_stacks(tapline.profile(wrong)) for frame in stack)


@pytest.mark.parametrize("damage", ["cut", "ones", "pipe"])
def test_a_damaged_package_leaves_the_symbols_names(tapline, app, damage):
    program = app("gcc", "-gdwarf-4 -gsplit-dwarf")
    pack(program, "dwp")
    package = program.parent / "app.dwp"
    whole = package.read_bytes()
    index = int(re.search(r"\.debug_cu_index +\w+ +\w+ (\w+)", run("readelf", "-SW", package, cwd=program.parent))[1], 16)
    package.unlink()
    if damage == "pipe":
        os.mkfifo(package)
    elif damage == "cut":
        package.write_bytes(whole[: len(whole) // 2])
    else:
        # The number of rows, and all that follows it.
        at = index + 8
        package.write_bytes(whole[:at] + b"\xff" * 64 + whole[at + 64 :])
    names = all_names(tapline.profile(program))
    assert "store::stock(int)" in names and "take" not in names


def test_a_package_from_rustc(tapline):
    reports = {}
    for how in "off", "packed":
        (tapline.folder / how).mkdir()
        # The option is stable only since Rust 1.65.
        command = "rustc", "-O", "-g", "-Zunstable-options", f"-Csplit-debuginfo={how}", PROGRAMS / "leak.rs", "-o", "app"
        run(*command, cwd=tapline.folder / how, env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
        # Older versions leave some behind.
        for path in (tapline.folder / how).glob("*.dwo"):
            path.unlink()
        reports[how] = tapline.profile(tapline.folder / how / "app")
    assert (tapline.folder / "packed" / "app.dwp").exists()
    assert places(own_stacks(reports["packed"])) == expected_places(tapline, tapline.folder / "off" / "app")
    assert sorted(map(functions, reports["packed"]["alloc"]["sites"])) == sorted(map(functions, reports["off"]["alloc"]["sites"]))
