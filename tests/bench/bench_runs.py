"""A run as a target: its report and its dashboard, with many live processes and many ended ones."""

import os
import pty
import statistics
import subprocess
import termios
from collections.abc import Sequence

from bench_top import TOUR, drain, ms_until
from harness import WORKLOADS, Bench, row

RUNS = {
    "100 live, 20,000 stacks": ["20000", "100", "own"],
    "20,000 ended": ["100", "20000", "brief"],
}


def time_keys(bench: Bench, target: str) -> list[float]:
    env = bench.env({"TERM": "xterm-256color", "LANG": "C.UTF-8"})
    terminal, device = pty.openpty()
    termios.tcsetwinsize(device, (50, 160))
    times = []
    command = [bench.tapline, "top", target]
    with subprocess.Popen(command, env=env, stdin=device, stdout=device) as top:
        try:
            ms_until(terminal, b"FUNCTION", terminal, b"")
            for _, key, text in TOUR * bench.rounds:
                times.append(ms_until(terminal, text, terminal, key))
                drain(terminal, 0.17)
        finally:
            top.kill()
    os.close(terminal)
    os.close(device)
    return times


def measure(bench: Bench, name: str, arguments: Sequence[str]) -> None:
    command = [bench.tapline, "run", "-q", "--", "./forks", *arguments]
    pipe = subprocess.PIPE
    env = bench.env()
    with subprocess.Popen(command, cwd=bench.folder, env=env, stdin=pipe, stdout=pipe) as run:
        assert run.stdout and run.stdout.readline()
        listed = bench.ask("ps")["runs"][-1]
        if listed["session_count"] != int(arguments[1]) + 1:
            raise RuntimeError(f"some processes have no session: {listed}")
        target = listed["id"]
        report = bench.medians({name: [bench.tapline, "report", target]})[name]
        keys = time_keys(bench, target)
        run.communicate()
    row(name, *(f"{ms:.0f} ms" for ms in (report * 1e3, statistics.median(keys), max(keys))))


def benchmark(bench: Bench) -> None:
    bench.run(["cc", "-O1", "-g", str(WORKLOADS / "forks.c"), "-o", "forks"])
    row("Processes", "Report", "Key, median", "Key, worst")
    for name, arguments in RUNS.items():
        measure(bench, name, arguments)
