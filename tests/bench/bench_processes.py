"""What a process costs: the time of a fork and exec, and the daemon's memory for a forked child."""

import re
import subprocess
import time
from pathlib import Path

from harness import WORKLOADS, Bench, row

EXECS = 500
FEW_CHILDREN, MANY_CHILDREN = 50, 250
WATCHED_SECONDS = 1.5  # long enough for the daemon to name the code and fill the timelines


def time_loops(bench: Bench) -> None:
    row("Fork and exec", "Alone", "Tapline", "Daemon's CPU")
    loops = {
        "A loop in C": ["./forks", "0", str(EXECS), "exec"],
        "A shell script": ["sh", "-c", f"for i in $(seq {EXECS}); do /bin/true; done"],
    }
    for name, command in loops.items():
        contenders = {"alone": command, "tapline": [bench.tapline, "run", "-q", "--", *command]}
        before = bench.daemon_seconds()
        alone, ours = bench.medians(contenders).values()
        daemon = (bench.daemon_seconds() - before) / bench.rounds
        each = [f"{seconds / EXECS * 1e3:.2f} ms" for seconds in (alone, daemon)]
        row(name, each[0], f"{ours / alone:.2f}x", each[1])


def resident_bytes(bench: Bench, stacks: int, children: int, mode: str) -> int:
    """Of a new daemon, while all of the children run."""
    bench.run([bench.tapline, "shutdown"])
    command = [bench.tapline, "run", "-q", "--", "./forks", str(stacks), str(children), mode]
    with subprocess.Popen(
        command, cwd=bench.folder, env=bench.env(), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout and process.stdout.readline()
        bench.ask("ps")
        time.sleep(WATCHED_SECONDS)
        status = Path(f"/proc/{bench.ask('status')['pid']}/status").read_text()
        process.communicate()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024


def measure_children(bench: Bench) -> None:
    row("\nMemory for a child", "Idle", "Busy")
    for stacks in 100, 30_000:
        cells = []
        for mode in "idle", "busy":
            few, many = (
                resident_bytes(bench, stacks, count, mode)
                for count in (FEW_CHILDREN, MANY_CHILDREN)
            )
            cells.append(f"{(many - few) / (MANY_CHILDREN - FEW_CHILDREN) / 1e6:.2f} MB")
        row(f"Parent of {stacks:,} stacks", *cells)


def benchmark(bench: Bench) -> None:
    bench.run(["cc", "-O1", "-g", str(WORKLOADS / "forks.c"), "-o", "forks"])
    time_loops(bench)
    measure_children(bench)
