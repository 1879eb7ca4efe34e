"""Each test of other programs' own suites ends the same alone and profiled. `make test-long` runs these."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
import suites
from support import AGENT, DEBUG, NOBODY, PLANNER, TAPLINE, TAPLINED

# Seconds between heapshots: less where processes are small and brief.
INTERVALS = {suites.cpython: 0.25, suites.glib: 0.05, suites.libuv: 0.01, suites.perl: 0.1, suites.tcl: 0.1}
PART_SECONDS = 600
REPEATS = 4
STATUS = "exit status"


class User:
    """Runs commands with copies of our programs and a daemon of its own, and never as root, which libuv's suite refuses."""

    def __init__(self, home):
        self.home = home
        for source, folder in (TAPLINE, "bin"), (TAPLINED, "bin"), (AGENT, "lib/tapline"), (PLANNER, "lib/tapline"):
            (home / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(source, home / folder)
        env = {name: str(home) for name in ("HOME", "TMPDIR", "XDG_RUNTIME_DIR", "XDG_STATE_HOME")}
        self.options = {"env": {**env, "PATH": f"{home}/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "TAPLINE_DEBUG": DEBUG}}
        if os.geteuid() == 0:
            subprocess.run(["chown", "-hR", f"{NOBODY.pw_uid}:{NOBODY.pw_gid}", home], check=True)
            self.options.update(user=NOBODY.pw_uid, group=NOBODY.pw_gid, extra_groups=[])

    def tapline(self, *arguments):
        return suites.output_of(self.home / "bin/tapline", *arguments, cwd=self.home, timeout=PART_SECONDS, **self.options)

    def run(self, part, *behind):
        """Returns the result of each test, and the output."""
        # As after a login, whatever started us.
        command = ["env", "--default-signal", "prlimit", "--core=0", "--nofile=1024:", *behind, *part.command]
        # Not a pipe, which a test's orphan would keep open.
        with tempfile.TemporaryFile("a+", errors="replace") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, cwd=part.folder, start_new_session=True, **streams, **self.options)
            try:
                process.wait(PART_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            output = log.read()
        return {**part.read(output, part.folder), STATUS: process.wait()}, output


class Comparison:
    def __init__(self, user, interval):
        self.user = user
        self.profiler = ["tapline", "run", "-q", "--enable", "+cpu", "--heapshot-every", str(interval), "--"]
        self.counts = {"alone": Counter(), "profiled": Counter(), "taken": Counter()}
        self.sessions_seen = set()
        self.differences = []
        self.unrepeated = []

    def count_what_was_taken(self):
        """In the two longest of the new sessions only, since a report on each of thousands would take too long."""
        new = [item for item in json.loads(self.user.tapline("ps", "--json"))["sessions"] if item["id"] not in self.sessions_seen]
        self.sessions_seen.update(item["id"] for item in new)
        self.counts["taken"].update(sessions=len(new))
        for item in sorted(new, key=lambda item: item["duration_ns"])[-2:]:
            report = json.loads(self.user.tapline("report", "--json", "--limit", "1", item["id"]))
            # A session keeps only its latest heapshots, but their ids count them all.
            heapshots = max((shot["id"] for shot in report["heapshots"] or []), default=0)
            self.counts["taken"].update(heapshots=heapshots, samples=(report["cpu"] or {}).get("samples", 0))
        return len(new)

    def add(self, name, part):
        alone, output = self.user.run(part)
        assert len(alone) > 1, f"{name} ran no test: {output}"
        profiled, output = self.user.run(part, *self.profiler)
        assert self.count_what_was_taken(), f"{name} was not profiled: {output}"
        for side, results in ("alone", alone), ("profiled", profiled):
            self.counts[side].update(result for test, result in results.items() if test != STATUS)
        suspects = {test: ([alone.get(test)], [profiled.get(test)]) for test in {*alone, *profiled} if alone.get(test) != profiled.get(test)}
        if suspects:
            self.repeat(name, part, suspects, output)

    def repeat(self, name, part, suspects, output):
        """Some tests are flaky by themselves. A difference is a result that comes twice when profiled, and never alone."""

        def only_profiled(test):
            alone, profiled = suspects[test]
            return [result for result in profiled if result not in alone]

        for _ in range(REPEATS):
            if not any(map(only_profiled, suspects)):
                break
            for side, behind in enumerate(([], self.profiler)):
                results, _ = self.user.run(part, *behind)
                for test in suspects:
                    suspects[test][side].append(results.get(test))
        for test, (alone, profiled) in sorted(suspects.items()):
            kind = self.differences if len(only_profiled(test)) > 1 else self.unrepeated
            kind.append(f"{name}, {test}: alone {alone}, profiled {profiled}")
        print(f"{name}, profiled:\n{output}")

    def summary(self):
        lines = [f"{title}: " + ", ".join(f"{count} {what}" for what, count in sorted(counts.items())) for title, counts in self.counts.items()]
        return "\n  ".join(lines + [f"did not repeat: {line}" for line in self.unrepeated])


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory(prefix="tapline-") as folder:
        yield Path(folder)


@pytest.mark.parametrize("suite", INTERVALS)
def test_every_result_is_the_same(home, suite, capsys):
    (home / "suite").mkdir()
    parts = suite(home / "suite")
    comparison = Comparison(User(home), INTERVALS[suite])
    try:
        for name, part in parts.items():
            comparison.add(name, part)
    finally:
        comparison.user.tapline("shutdown")
    with capsys.disabled():
        print(f"\n{suite.__name__}\n  {comparison.summary()}")
    assert comparison.differences == []
    assert comparison.counts["alone"]["passed"] > 10 * comparison.counts["alone"]["failed"]
    assert min(comparison.counts["taken"][what] for what in ("heapshots", "samples")) >= 10


def test_only_a_difference_that_repeats_counts(home):
    script = """echo ok 1
    if grep -q libtapline /proc/$$/maps; then echo not ok 2; mkdir once && echo not ok 3 || echo ok 3
    else echo ok 2; echo ok 3; echo ok 4; fi"""
    comparison = Comparison(User(home), 1)
    try:
        comparison.add("sh", suites.Part(["sh", "-c", script], home, suites.read_tap))
    finally:
        comparison.user.tapline("shutdown")
    assert [line.split(":")[0] for line in comparison.differences] == ["sh, 2", "sh, 4"]
    assert [line.split(":")[0] for line in comparison.unrepeated] == ["sh, 3"]
