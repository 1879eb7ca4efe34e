"""The light modes: processor time added to the real programs."""

import native_workloads
from harness import Bench, row

MODES = {
    "Sample 512K": ["--sample", "512K"],
    "Paused": ["--paused"],
    "CPU, 100 Hz": ["--enable", "cpu"],
    "Wall clock": ["--enable", "cpu", "--wall"],
}


def benchmark(bench: Bench) -> None:
    row("Workload", *MODES)
    for name, command in native_workloads.prepare(bench).items():
        if not name.startswith("churn"):
            shares = [bench.overhead(mode, command, native_workloads.ENV) for mode in MODES.values()]
            row(name, *(f"{share:+.1%}" for share in shares))
