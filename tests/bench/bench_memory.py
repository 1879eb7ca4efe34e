"""The timeline against Massif, the cost of the mapping hooks, and the time that answers take."""

import native_workloads
from harness import WORKLOADS, Bench, row


def against_massif(bench: Bench, name: str, command: list[str]) -> None:
    contenders = {
        "alone": command,
        "tapline": [bench.tapline, "run", "-q", "--", *command],
        "massif": ["valgrind", "--tool=massif", "--massif-out-file=massif.out", *command],
    }
    alone, ours, theirs = bench.medians(contenders, native_workloads.ENV, rounds=min(bench.rounds, 3)).values()
    row(name, f"{alone:.2f} s", f"{ours / alone:.2f}x", f"{theirs / alone:.2f}x")


def benchmark(bench: Bench) -> None:
    mappings = str(bench.folder / "mappings")
    bench.run(["gcc", "-O2", "-g", str(WORKLOADS / "mappings.c"), "-o", mappings])
    python = ["/usr/bin/python3", str(WORKLOADS / "json_load.py")]
    row("Workload", "Alone", "Tapline", "Massif")
    against_massif(bench, "mmap and munmap", [mappings])
    against_massif(bench, "CPython", python)

    bench.run([bench.tapline, "run", "-q", "--force", "-o", "memory.tap", "--", *python], native_workloads.ENV)
    questions = {
        "timeline": ["report", "--reports", "timeline"],
        "growth": ["report", "--reports", "growth"],
        "diff": ["diff", "python3:peak", "python3"],
        "report of the recording": ["report", "memory.tap"],
        "--find in the recording": ["report", "--find", "S:1M", "memory.tap"],
    }
    row("Answer, for CPython", "Time")
    commands = {name: [bench.tapline, *question] for name, question in questions.items()}
    for name, seconds in bench.medians(commands).items():
        row(name, f"{seconds * 1000:.0f} ms")
