"""Sampled and paused: wall time added, from the best of each."""

import native_workloads
from harness import Bench, row


def benchmark(bench: Bench) -> None:
    row("Workload", "Alone", "Sample 512K", "Paused")
    run = [bench.tapline, "run", "-q"]
    for name, command in native_workloads.prepare(bench).items():
        if name.startswith("churn"):
            continue
        contenders = {
            "alone": command,
            "sampled": [*run, "--sample", "512K", "--", *command],
            "paused": [*run, "--paused", "--", *command],
        }
        alone, *others = bench.best(contenders, native_workloads.ENV, 3 * bench.rounds).values()
        row(name, f"{alone:.2f} s", *(f"{100 * (time / alone - 1):+.1f}%" for time in others))
