"""What a lock and unlock pair costs, in nanoseconds, as the program itself times it."""

import statistics

from harness import WORKLOADS, Bench, row

CASES = {
    "mutex, no threads": ["mutex", "0"],
    "mutex, uncontended": ["mutex", "1"],
    "rwlock, uncontended": ["rwlock", "1"],
    "mutex, 4 threads fight": ["mutex", "4"],
}


def benchmark(bench: Bench) -> None:
    bench.run(["gcc", "-O2", "-g", "-pthread", str(WORKLOADS / "locking.c"), "-o", "locking"])
    row("Workload", "Alone", "Tapline", "Added")
    for name, arguments in CASES.items():
        command = ["./locking", *arguments]
        both = [command, [bench.tapline, "run", "-q", "--", *command]]
        rounds = [[float(bench.run(each)) for each in both] for _ in range(bench.rounds)]
        alone, ours = (statistics.median(times) for times in zip(*rounds))
        row(name, f"{alone:.1f} ns", f"{ours:.1f} ns", f"{ours - alone:.1f} ns")
