"""The dashboard on 100,000 stacks and 10 million live blocks: keys, freshness and CPU time."""

import json
import os
import pty
import select
import statistics
import subprocess
import termios
import time
from pathlib import Path

from harness import WORKLOADS, Bench, row

STACKS = 100_000
BLOCKS = 10_000_000
WATCH_SECONDS = 5
PATIENCE_SECONDS = 60

# Each key changes the view, and so needs an answer from the daemon. The text shows that it came.
TOUR = [
    ("By stack", b"g", b"STACK"),
    ("Tree, top-down", b"t", b"_start"),
    ("Tree, bottom-up", b"t", b"BOTTOM"),
    ("Flame graph", b"f", b"all"),
    ("By stack again", b"f", b"innermost"),
    ("By function", b"g", b"FUNCTION"),
]
TREE_TOUR = [
    ("Tree of processes", b"P", b"x cat"),
    ("Unfold", b"jj\n", b"3/10"),
    ("Open a process", b"j\n", b"FUNCTION"),
    ("Back to the tree", b"\x7f", b"x cat"),
    ("Back to the run", b"\x7f", b"FUNCTION"),
]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drain(terminal: int, seconds: float) -> None:
    end = time.perf_counter() + seconds
    while (left := end - time.perf_counter()) > 0:
        if select.select([terminal], [], [], left)[0]:
            os.read(terminal, 1 << 16)


def ms_until(terminal: int, text: bytes, write_to: int, sent: bytes) -> float:
    start = time.perf_counter()
    os.write(write_to, sent)
    seen = b""
    while text not in seen:
        if time.perf_counter() - start > PATIENCE_SECONDS:
            raise RuntimeError(f"the dashboard never showed {text!r}")
        if select.select([terminal], [], [], 1)[0]:
            seen += os.read(terminal, 1 << 16)
    return (time.perf_counter() - start) * 1000


def shares(terminal: int, *pids: int) -> list[float]:
    before = [cpu_seconds(pid) for pid in pids]
    drain(terminal, WATCH_SECONDS)
    return [(cpu_seconds(pid) - was) / WATCH_SECONDS * 100 for pid, was in zip(pids, before)]


def measure(bench: Bench, terminal: int, leak: int, top: int, daemon: int) -> None:
    ms_until(terminal, b"FUNCTION", terminal, b"")
    row("CPU, % of a core", "tapline top", "daemon adds")
    os.write(terminal, b" ")
    _, unwatched = shares(terminal, top, daemon)
    os.write(terminal, b" ")
    times: dict[str, list[float]] = {name: [] for name, _, _ in TOUR}
    for turn in range(bench.rounds + 1):
        for name, key, text in TOUR:
            times[name].append(ms_until(terminal, text, terminal, key))
            if turn == 0 and "again" not in name:
                own, watched = shares(terminal, top, daemon)
                row(name, f"{own:.1f}", f"{watched - unwatched:.1f}")
            drain(terminal, 0.17)

    # Curses writes only what changes, so each leak changes every digit of its row.
    os.write(terminal, b"/leak\n")
    ages = times["Allocation to screen"] = []
    for count in range(1, min(bench.rounds, 9) + 1):
        drain(terminal, 0.5 + count % 4 / 10)
        ages.append(ms_until(terminal, b"%d" % (count * 111), leak, b"\n"))
    row("Milliseconds", "Median", "Worst")
    for name, values in times.items():
        row(name, f"{statistics.median(values):.0f}", f"{max(values):.0f}")


def time_tree(bench: Bench, env: dict[str, str]) -> None:
    script = "for i in $(seq 2000); do /bin/true; done; exec 3<&0; for i in $(seq 100); do cat <&3 & done; echo; wait"
    run = [bench.tapline, "run", "-q", "--", "sh", "-c", script]
    pipe = subprocess.PIPE
    with subprocess.Popen(run, env=env, stdin=pipe, stdout=pipe) as shell:
        assert shell.stdout
        shell.stdout.readline()
        terminal, device = pty.openpty()
        termios.tcsetwinsize(device, (50, 160))
        times: dict[str, list[float]] = {name: [] for name, _, _ in TREE_TOUR}
        with subprocess.Popen([bench.tapline, "top"], env=env, stdin=device, stdout=device) as top:
            try:
                ms_until(terminal, b"FUNCTION", terminal, b"")
                for _ in range(bench.rounds):
                    for name, key, text in TREE_TOUR:
                        drain(terminal, 0.17)
                        times[name].append(ms_until(terminal, text, terminal, key))
            finally:
                top.kill()
        os.close(terminal)
        os.close(device)
    row("100 running, 2,000 ended; ms", "Median", "Worst")
    for name, values in times.items():
        row(name, f"{statistics.median(values):.0f}", f"{max(values):.0f}")


def benchmark(bench: Bench) -> None:
    source = WORKLOADS.parents[1] / "programs" / "crowd.c"
    bench.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", str(source), "-o", "crowd"])
    env = bench.env({"TERM": "xterm-256color", "LANG": "C.UTF-8"})
    run = [bench.tapline, "run", "-q", "--", "./crowd", str(STACKS), str(BLOCKS)]
    pipe = subprocess.PIPE
    with subprocess.Popen(run, cwd=bench.folder, env=env, stdin=pipe, stdout=pipe) as crowd:
        assert crowd.stdin and crowd.stdout
        crowd.stdout.readline()
        daemon = json.loads(bench.run([bench.tapline, "status", "--json"]))["pid"]
        terminal, device = pty.openpty()
        termios.tcsetwinsize(device, (50, 160))
        with subprocess.Popen([bench.tapline, "top"], env=env, stdin=device, stdout=device) as top:
            try:
                measure(bench, terminal, crowd.stdin.fileno(), top.pid, daemon)
            finally:
                top.kill()
        os.close(terminal)
        os.close(device)
    time_tree(bench, env)
