"""Allocators inside the executable: nanoseconds that the program pays for each event."""

import statistics
from pathlib import Path

from harness import Bench, row

WORKLOADS = Path(__file__).parent / "workloads"
RUST = Path(__file__).parent.parent / "programs" / "builtin" / "own.rs"
ALLOCATIONS = 3_000_000

C = ["gcc", "-O2", "-pthread", str(WORKLOADS / "churn.c")]
CPP = ["g++", "-O2", "-pthread", str(WORKLOADS / "boxes.cpp")]
STATIC = ["-l:libjemalloc_pic.a", "-lm", "-ldl"]

# How to build each with a shared allocator, and with one inside.
PROGRAMS = {
    "C, jemalloc": ([*C, "-ljemalloc"], [*C, *STATIC]),
    "C++, jemalloc": ([*CPP, "-ljemalloc"], [*CPP, *STATIC]),
    "Rust, its own pool": (["rustc", "-O", str(RUST), "--cfg", "plain"], ["rustc", "-O", str(RUST)]),
}


def added_seconds(bench: Bench, program: str) -> float:
    """The processor time of the process and the client, less that of the process alone."""
    command = ["sh", "-c", f"exec ./{program} {ALLOCATIONS} <line"]
    alone = bench.cpu_seconds(command, None)
    return bench.cpu_seconds([bench.tapline, "run", "-q", "--", *command], None) - alone


def benchmark(bench: Bench) -> None:
    (bench.folder / "line").write_text("\n")
    row("Program", "Shared", "Inside", "Ratio")
    for name, builds in PROGRAMS.items():
        for kind, build in zip(("shared", "inside"), builds):
            bench.run([*build, "-o", kind])
        pairs = [
            (added_seconds(bench, "shared"), added_seconds(bench, "inside"))
            for _ in range(bench.rounds)
        ]
        if bench.ask("report")["alloc"]["count"] < ALLOCATIONS:
            raise RuntimeError(f"{name}: its allocator was not hooked")
        costs = [statistics.median(each) / (2 * ALLOCATIONS) * 1e9 for each in zip(*pairs)]
        ratio = statistics.median(inside / shared for shared, inside in pairs)
        row(name, *(f"{cost:.1f}" for cost in costs), f"{ratio:.2f}")
