"""Builds of tests/programs/shipped.c as they go to production: stripped, with the symbols elsewhere."""

import re
import shutil
import subprocess

from support import PROGRAMS, site

SOURCE = PROGRAMS / "shipped.c"
CACHED_BYTES = 6 * 1000


class Shipment:
    def __init__(self, built, folder):
        self.program = folder / "bin" / "app"
        self.debug = folder / "symbols" / "app.debug"
        self.unstripped = folder / "full" / "app"
        for path in self.program, self.debug, self.unstripped:
            path.parent.mkdir(parents=True)
        shutil.copy(built, self.unstripped)
        subprocess.run(["objcopy", "--only-keep-debug", built, self.debug], check=True)
        subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={self.debug}", built, self.program], check=True)
        self.build_id = build_id_of(built)


def build_id_of(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True, check=True).stdout
    return next(iter(re.findall(r"Build ID: (\w+)", notes)), None)


def line_of(function):
    return next(n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if f"the line of {function}" in text)


def check_named(report):
    cached = site(report, "new_page")
    frames = [(frame["function"], frame["line"], frame.get("inlined", False)) for frame in cached["stack"][:2]]
    assert frames == [("new_page", line_of("new_page"), True), ("fill_cache", line_of("fill_cache"), False)]
    assert (cached["stack"][0]["module"], cached["bytes"]) == ("app", CACHED_BYTES)


def check_unnamed(report):
    assert all(re.fullmatch(r"app\+0x[0-9a-f]+", item["stack"][0]["function"]) for item in report["alloc"]["sites"])
    assert report["alloc"]["sites"]


def module(report, name="app"):
    (found,) = [item for item in report["modules"] if item["name"] == name]
    return found


def step(process):
    """Lets a program that was given an argument go on, and waits until it pauses again."""
    process.stdin.write("\n")
    process.stdin.flush()
    process.stdout.readline()
