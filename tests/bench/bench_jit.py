"""What Tapline adds to an allocation and its free, under a frame of JIT code and without one."""

import shlex
from pathlib import Path

from harness import Bench, row

PAIRS = 5_000_000
GENERATOR = Path(__file__).resolve().parents[1] / "programs" / "generator.c"
CASES = {"ordinary stack": "plain", "through JIT code": "time"}


def benchmark(bench: Bench) -> None:
    bench.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", str(GENERATOR), "-o", "generator"])
    launchers = {"alone": "", "tapline": f"{shlex.quote(bench.tapline)} run -q --"}
    script = (
        "pid=$(printf 'line code\\n{} {}\\n' | {} ./generator | tail -n 1); rm /tmp/perf-$pid.map"
    )
    seconds = bench.medians(
        {
            f"{name} {how}": ["sh", "-c", script.format(command, PAIRS, launcher)]
            for name, command in CASES.items()
            for how, launcher in launchers.items()
        }
    )
    row("Workload", "Alone", "Tapline", "Added")
    for name in CASES:
        alone, ours = (seconds[f"{name} {how}"] / PAIRS * 1e9 for how in launchers)
        row(name, f"{alone:.1f} ns", f"{ours:.1f} ns", f"{ours - alone:.1f} ns")
