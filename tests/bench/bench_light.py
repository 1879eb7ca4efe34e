"""The light modes: processor time added in the real programs, and in the daemon."""

import native_workloads
from harness import Bench, row

MODES = {
    "Sample 512K": ["--sample", "512K"],
    "Paused": ["--paused"],
    "CPU, 100 Hz": ["--enable", "cpu"],
}


def benchmark(bench: Bench) -> None:
    row("Workload", *MODES)
    for name, command in native_workloads.prepare(bench).items():
        if not name.startswith("churn"):
            costs = [bench.overhead(mode, command, native_workloads.ENV) for mode in MODES.values()]
            row(name, *costs)
