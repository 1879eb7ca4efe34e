"""How long an attach takes, and how long it holds up a busy thread, against heaptrack -p."""

import contextlib
import os
import signal
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator

from harness import WORKLOADS, Bench, row


class Ticker:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.pid = str(process.pid)

    def longest_gap(self) -> float:
        """In seconds, since the last call."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        return float(self.process.stdout.readline())


@contextlib.contextmanager
def ticking(bench: Bench) -> Iterator[Ticker]:
    command = [bench.folder / "ticker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        ticker = Ticker(process)
        ticker.longest_gap()
        try:
            yield ticker
        finally:
            process.kill()


def time_heaptrack(bench: Bench, ticker: Ticker) -> tuple[float, float]:
    command = ["heaptrack", "--raw", "-o", "heaptrack", "-p", ticker.pid]
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=bench.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdout
        try:
            if not any("injection finished" in line for line in process.stdout):
                raise RuntimeError("heaptrack could not attach")
            return time.perf_counter() - start, ticker.longest_gap()
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def benchmark(bench: Bench) -> None:
    bench.run(["gcc", "-O2", "-g", "-o", "ticker", str(WORKLOADS / "ticker.c")])
    bench.run([bench.tapline, "status"])
    results: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    steps = ("attach", "attach"), ("detach", "detach"), ("attach again", "attach")
    for _ in range(bench.rounds):
        with ticking(bench) as ticker:
            for name, command in steps:
                seconds = bench.seconds([bench.tapline, command, ticker.pid])
                results[f"tapline {name}"].append((seconds, ticker.longest_gap()))
        with ticking(bench) as ticker:
            results["heaptrack -p"].append(time_heaptrack(bench, ticker))
    row("Command", "Returns in", "Longest gap")
    for name, pairs in results.items():
        row(name, *(f"{statistics.median(column) * 1000:.1f} ms" for column in zip(*pairs)))
