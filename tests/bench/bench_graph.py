"""Large native heaps: a heapshot of 10 million blocks, and the scan at exit of 30 million."""

import json
import subprocess
import time
from pathlib import Path

from harness import WORKLOADS, Bench, row

BLOCKS = 10_000_000
EXIT_BLOCKS = 30_000_000
SHAPES = "list", "doubly-linked", "tree", "random"


def status_bytes(pid: int, key: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


def measure(bench: Bench, shape: str, pid: int) -> None:
    bench.run([bench.tapline, "report", str(pid)])
    daemon = json.loads(bench.run([bench.tapline, "status", "--json"]))["pid"]
    before = status_bytes(daemon, "VmRSS")
    command = [bench.tapline, "heapshot", "--json", str(pid)]
    start = time.perf_counter()
    with subprocess.Popen(command, env=bench.env(), stdout=subprocess.PIPE) as client:
        slowest = 0.0
        while client.poll() is None:
            slowest = max(slowest, bench.seconds([bench.tapline, "report", str(pid)]))
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        shot = json.loads(client.communicate()[0])
    if shot["graph"] != "complete":
        raise RuntimeError(f"the scan failed: {shot['warning']}")
    row(
        shape,
        f"{shot['pause_ns'] / 1e6 / (status_bytes(pid, 'VmRSS') / 2**30):.0f} ms",
        f"{seconds:.2f} s",
        f"{(status_bytes(daemon, 'VmHWM') - before) / BLOCKS:.0f} B",
        f"{slowest * 1000:.0f} ms",
        f"{bench.seconds([bench.tapline, 'why', str(pid), 'main']):.2f} s",
    )


def measure_exit(bench: Bench, shape: str, fate: str) -> None:
    summary = bench.folder / "summary.json"
    command = [bench.tapline, "run", "-q", "--summary", str(summary), "--"]
    start = time.perf_counter()
    subprocess.run(
        [*command, "./graph", shape, str(EXIT_BLOCKS), fate],
        cwd=bench.folder,
        env=bench.env(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    seconds = time.perf_counter() - start
    shot = json.loads(summary.read_text())["heapshots"][-1]
    if shot["graph"] != "complete":
        raise RuntimeError(f"the scan failed: {shot['warning']}")
    daemon = json.loads(bench.run([bench.tapline, "status", "--json"]))["pid"]
    row(f"{shape}, {fate}", f"{seconds:.1f} s", f"{status_bytes(daemon, 'VmHWM') / 1e9:.2f} GB")
    bench.run([bench.tapline, "shutdown"])


def benchmark(bench: Bench) -> None:
    bench.run(["cc", "-O2", "-g", "-o", "graph", str(WORKLOADS / "graph.c")])
    row("Shape", "Pause a GiB", "Heapshot", "A block", "Report", "Why")
    for shape in SHAPES:
        command = [bench.tapline, "run", "-q", "--", "./graph", shape, str(BLOCKS)]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, cwd=bench.folder, env=bench.env(), stdin=pipe, stdout=pipe
        ) as program:
            assert program.stdout
            measure(bench, shape, int(program.stdout.readline()))
        bench.run([bench.tapline, "shutdown"])
    row("At exit", "The run", "Peak memory")
    for shape in SHAPES:
        for fate in "kept", "lost":
            measure_exit(bench, shape, fate)
