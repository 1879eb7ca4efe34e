"""No output option destroys an input, and no command that fails destroys an output."""

import os
import shutil
import subprocess

import pytest
from mlpd_writer import header
from support import ROOT, TAPLINE

RECORDING = ROOT / "tests" / "e2e" / "released" / "leaks.tap"


def spellings(path):
    """Makes other names for a file."""
    (path.parent / "folder").mkdir()
    (path.parent / "folder" / "link").symlink_to(f"../{path.name}")
    names = [path.name, path, f"folder/../{path.name}", "folder/link"]
    if path.exists():
        os.link(path, path.parent / "hard")
        names.append("hard")
    return names


@pytest.mark.parametrize(
    "command",
    [
        "report in --out",
        "report in#s3 --json --out",
        "report - --out",
        "report --out",
        "export -f folded in:exit -o",
        f"export -f folded {RECORDING} --base in -o",
        "run --summary",
        "mprof-report in --out=",
    ],
)
@pytest.mark.parametrize("content", [RECORDING.read_bytes(), header(17)], ids=["tap", "mlpd"])
def test_no_output_replaces_a_recording(tapline, command, content):
    path = tapline.folder / "in"
    path.write_bytes(content)
    for name in spellings(path):
        arguments = f"{command} {name}".replace("= ", "=").split() + ["--", "true"] * command.startswith("run")
        with path.open() as stream:
            assert "is a recording" in tapline(*arguments, stdin=stream, status=2).stderr
        assert path.read_bytes() == content


@pytest.mark.parametrize("option", [["--summary"], ["--force", "-o"]])
@pytest.mark.parametrize("use", ["--suppressions in -- true", "-- ./in", "-- in", "-- cat in", "-- cat"])
def test_a_run_replaces_nothing_that_it_reads(tapline, option, use):
    path = tapline.folder / "in"
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)
    env = {"PATH": f"{tapline.folder}:{os.environ['PATH']}"}
    for name in spellings(path):
        with open(path if use == "-- cat" else os.devnull) as stream:
            assert "would replace" in tapline("run", *option, name, *use.split(), stdin=stream, env=env, status=2).stderr
        assert path.read_text() == "#!/bin/sh\n"


def test_a_summary_and_a_recording_need_a_file_each(tapline):
    for name in spellings(tapline.folder / "new"):
        assert "one file" in tapline("run", "-o", "new", "--summary", name, "--", "true", status=2).stderr
    tapline("run", "-o", "new", "--summary", "folder/new", "--", "true")
    tapline("run", "-o", os.devnull, "--summary", os.devnull, "--", "true")


@pytest.mark.parametrize(
    "command",
    [
        f"report {RECORDING} --thread 99 --out OUT",
        f"export {RECORDING} -f folded --metric cpu_ns -o OUT",
        f"mprof-report --out=OUT {RECORDING}#s9",
        "run --force -o OUT -- ./missing",
        "run --summary OUT -- ./missing",
    ],
)
def test_a_command_that_fails_keeps_the_old_output(tapline, command):
    path = tapline.folder / "old"
    path.write_text("precious")
    for name in spellings(path):
        assert tapline(*command.replace("OUT", str(name)).split(), status=None).returncode
    tapline("shutdown", status=None)
    assert path.read_text() == "precious"


def test_force_leaves_nothing_of_a_longer_file(tapline):
    shutil.copy(RECORDING.with_name("mono.tap"), tapline.folder / "old.tap")
    tapline("run", "-q", "--force", "-o", "old.tap", "--", "true")
    assert [(item["name"], item["complete"]) for item in tapline.sessions("old.tap")] == [("true", True)]


def test_links_stay_and_an_open_file_is_added_to(tapline):
    path = tapline.folder / "report"
    link = spellings(path)[-1]
    text = tapline("report", RECORDING).stdout
    for _ in range(2):
        tapline("report", RECORDING, "--out", link)
        assert path.read_text() == text and (tapline.folder / link).is_symlink()
    with path.open("a") as log:
        subprocess.run([TAPLINE, "report", RECORDING, "--out", "/dev/stdout"], stdout=log, env=tapline.env, check=True)
    assert path.read_text() == 2 * text
