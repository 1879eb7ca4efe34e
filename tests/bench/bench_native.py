"""Exact native allocations with full stacks: wall time, against heaptrack --raw."""

import native_workloads
from harness import Bench, geometric_mean, row


def benchmark(bench: Bench) -> None:
    row("Workload", "Alone", "Tapline", "heaptrack", "Added share")
    shares = []
    for name, command in native_workloads.prepare(bench).items():
        contenders = {
            "alone": command,
            "tapline": [bench.tapline, "run", "-q", "--", *command],
            "heaptrack": ["heaptrack", "--raw", "-o", "heaptrack", *command],
        }
        alone, ours, theirs = bench.medians(contenders, native_workloads.ENV).values()
        shares.append((ours - alone) / (theirs - alone))
        ratios = [f"{time / alone:.2f}x" for time in (ours, theirs)]
        row(name, f"{alone:.2f} s", *ratios, f"{shares[-1]:.3f}")
    row("Geometric mean", "", "", "", f"{geometric_mean(shares):.3f}")
