"""The Makefile: a change of configuration rebuilds what it affects, and nothing else."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import PATIENCE, ROOT

MONO_HEADERS = Path("/usr/include/mono-2.0")
PROGRAMS = {"tapline", "taplined", "tapline-planner"}
AGENT = {"libtapline-agent.so"}
SETTINGS = ("MAKEFLAGS", "BUILD", "CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "STRICT", "SANITIZE", "JITTER")


class Checkout:
    def __init__(self, folder):
        self.folder = folder

    def make(self, *arguments):
        env = {key: value for key, value in os.environ.items() if key not in SETTINGS}
        command = ["make", "-j2", "CFLAGS=-O0", "MONO_INCLUDE=mono headers", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def outputs(self, *arguments):
        """The names of what the compiler would write."""
        words = self.make("--dry-run", *arguments).split()
        return {Path(name).name for flag, name in zip(words, words[1:]) if flag == "-o"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Built once, without Mono's headers."""
    folder = tmp_path_factory.mktemp("build")
    shutil.copy(ROOT / "Makefile", folder)
    for part in "mk", "src", "clients":
        shutil.copytree(ROOT / part, folder / part)
    for part in "src/agent", "src/common", "src/daemon", "clients":
        (folder / part / "spare.c").write_text(f"int spare_file_of_{Path(part).name};\n")
    Checkout(folder).make()
    return folder


@pytest.fixture
def checkout(built, tmp_path):
    return Checkout(shutil.copytree(built, tmp_path / "a checkout", symlinks=True))


def test_a_change_of_settings_rebuilds_what_it_affects(checkout):
    assert checkout.outputs() == checkout.outputs("PREFIX=/opt") == set()
    everything = checkout.outputs("--always-make")
    assert PROGRAMS | AGENT | {"run.o", "start.o", "pprof.pb-c.o"} < everything
    for setting in "CC=clang", "CFLAGS=-O1", "CPPFLAGS=-DWORDS='a, b'", "STRICT=1", "VERSION=9":
        assert checkout.outputs(setting) == everything, setting
    assert checkout.outputs("LDFLAGS=-s") == PROGRAMS | AGENT
    assert checkout.outputs("SANITIZE=address") & (PROGRAMS | AGENT | {"run.o"}) == PROGRAMS | {"run.o"}

    odd = "LDFLAGS=-Wl,-rpath,'$$ORIGIN/a  #b'"
    checkout.make(odd)
    assert checkout.outputs(odd) == set() and checkout.outputs() == PROGRAMS | AGENT
    checkout.make()

    makefile = checkout.folder / "Makefile"
    text = makefile.read_text()
    for flag, affected in ("-fno-plt", AGENT), (",--gc-sections", AGENT), ("-lzstd", PROGRAMS):
        makefile.write_text(text.replace(flag, ""))
        assert checkout.outputs() & (PROGRAMS | AGENT) == affected, flag
    makefile.write_text(text)

    for part, affected in ("src/agent", AGENT), ("src/daemon", {"taplined"}), ("clients", {"tapline"}), ("src/common", PROGRAMS | AGENT):
        (checkout.folder / part / "spare.c").unlink()
        assert affected <= checkout.outputs() <= PROGRAMS | AGENT, part
        checkout.make()
        assert not any(b"spare_file_of_" + Path(part).name.encode() in path.read_bytes() for path in checkout.folder.glob("build/bin/*"))

    # Then Mono's headers come and go. They are older than the build, as a package's are.
    module = checkout.folder / "build/lib/libmono-profiler-tapline.so"
    headers = shutil.copytree(MONO_HEADERS, checkout.folder / "mono headers")
    assert checkout.outputs() & (PROGRAMS | AGENT) == AGENT
    checkout.make()
    assert b"mono_profiler_init_tapline" in module.read_bytes() and checkout.outputs() == set()
    shutil.rmtree(headers)
    assert "Mono support is left out" in checkout.make() and not module.is_symlink()
    assert b"mono_profiler_init_tapline" not in (module.parent / "tapline/libtapline-agent.so").read_bytes()


def test_an_agent_without_mono_support_says_so_of_a_mono_program(built, tapline):
    def session(*command):
        client = built / "build/bin/tapline"
        options = {"env": tapline.env, "cwd": tapline.folder, "timeout": PATIENCE, "text": True}
        summary = subprocess.run([client, "run", "--", *command], capture_output=True, check=True, **options).stderr
        return summary, json.loads(subprocess.check_output([client, "report", "--json"], **options))["session"]

    summary, managed = session("mono", "--version")
    assert "built without Mono support" in summary and not managed["complete"]
    assert session("true")[1]["warnings"] == []
