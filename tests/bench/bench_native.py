"""Exact native allocations with full stacks: wall and processor time, against heaptrack --raw."""

import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

import native_workloads
from harness import Bench, geometric_mean, row


class Times(NamedTuple):
    wall: float
    cpu: float  # of the command, of all that it waits for, and of the daemon


def measure(bench: Bench, command: Sequence[str]) -> Times:
    daemon_before = bench.daemon_seconds()
    start = time.perf_counter()
    cpu = bench.cpu_seconds(command, native_workloads.ENV)
    wall = time.perf_counter() - start
    return Times(wall, cpu + bench.daemon_seconds() - daemon_before)


def median(runs: Sequence[Times]) -> Times:
    return Times(
        statistics.median(run.wall for run in runs), statistics.median(run.cpu for run in runs)
    )


def benchmark(bench: Bench) -> None:
    row("", "", "Wall time", "", "", "CPU time")
    row("Workload", "Alone", *["Tapline", "heaptrack", "Added share"] * 2)
    shares: dict[str, list[float]] = {clock: [] for clock in Times._fields}
    bench.run([bench.tapline, "run", "-q", "--", "true"])
    for name, command in native_workloads.prepare(bench).items():
        contenders = [
            command,
            [bench.tapline, "run", "-q", "--", *command],
            ["heaptrack", "--raw", "-o", "heaptrack", *command],
        ]
        rounds = [[measure(bench, each) for each in contenders] for _ in range(bench.rounds)]
        medians = [median(runs) for runs in zip(*rounds)]
        cells = []
        for clock, (alone, ours, theirs) in zip(Times._fields, zip(*medians)):
            shares[clock].append((ours - alone) / (theirs - alone))
            cells += [f"{ours / alone:.2f}x", f"{theirs / alone:.2f}x", f"{shares[clock][-1]:.3f}"]
        row(name, f"{medians[0].wall:.2f} s", *cells)
    wall, cpu = (f"{geometric_mean(each):.3f}" for each in shares.values())
    row("Geometric mean", "", "", "", wall, "", "", cpu)
