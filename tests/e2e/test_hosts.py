"""Programs of the kinds that break profilers behave as they do alone, and are counted right."""

import re
import shutil
import subprocess

import pytest
from support import PATIENCE, PROGRAMS, total

HOSTS = PROGRAMS / "hosts"
SCENARIOS = [name for path in sorted(HOSTS.glob("*.c")) for name in re.findall(r"^SCENARIO\((\w+)\)", path.read_text(), re.M)]
MARKED = {"short_threads_with_small_stacks": 3000, "every_descriptor_reused": 100000}
WARNINGS = {"deep_binding": "RTLD_DEEPBIND"}
ALL_CLASSES = ["--enable", "+cpu"]


@pytest.fixture(scope="module")
def host(build, tmp_path_factory):
    """The program, and the folder of libraries that is its argument."""
    folder = tmp_path_factory.mktemp("libraries")
    library = build("hosts/library.c", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN/sub")
    (folder / "sub").mkdir()
    for name in "sub/inner.so", *(f"copy{number}.so" for number in range(64)):
        shutil.copy(library, folder / name)
    parts = [HOSTS / f"{name}.c" for name in ("loading", "threads", "processes")]
    return build("hosts/main.c", *parts, library), folder


def check_figures(tapline, name):
    reports = [tapline.report(session["id"]) for session in tapline.sessions()]
    counted = sum(total(report["alloc"]["sites"], "marked", "count") for report in reports)
    warnings = [text for report in reports for text in report["session"]["warnings"]]
    assert counted == MARKED.get(name, 1000), warnings
    if name in WARNINGS:
        assert any(WARNINGS[name] in text for text in warnings)
    elif name != "no_descriptors_left":
        assert all(report["session"]["complete"] for report in reports), warnings


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "deep_binding"])
def test_under_run(tapline, host, name):
    command = [host[0], name, host[1]]
    alone = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert alone.returncode in (0, 5, 14, -9), alone.stderr
    done = tapline("run", "-q", *ALL_CLASSES, "--", *command, status=alone.returncode)
    assert (done.stdout, done.stderr) == (alone.stdout, alone.stderr)
    check_figures(tapline, name)


def test_a_program_built_with_address_sanitizer(tapline, build):
    report = tapline.profile(build("known.c", "-fsanitize=address"), env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert total(report["alloc"]["sites"], "leak", "count") == 100


def test_a_symbol_of_64_kib(tapline, build):
    name = "x" * 65536
    report = tapline.profile(build("loader.c"), build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}"))
    (top, *_) = report["alloc"]["top"]["live_bytes"]
    assert name.startswith(top["function"]) and len(top["function"]) > 10000
    assert max(map(len, tapline("report", "--traces").stdout.splitlines())) <= 80
