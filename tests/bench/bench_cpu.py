"""CPU sampling: wall time at the default rate, at ten times that, and in wall-clock mode."""

import native_workloads
from harness import Bench, row


def benchmark(bench: Bench) -> None:
    row("Workload", "Alone", "100 Hz", "1000 Hz", "--wall")
    for name, command in native_workloads.prepare(bench).items():
        run = [bench.tapline, "run", "-q", "--enable", "cpu"]
        contenders = {
            "alone": command,
            "usual": [*run, "--", *command],
            "fast": [*run, "--cpu-rate", "1000", "--", *command],
            "wall": [*run, "--wall", "--", *command],
        }
        alone, *sampled = bench.medians(contenders, native_workloads.ENV).values()
        row(name, f"{alone:.2f} s", *(f"{time / alone:.3f}x" for time in sampled))
