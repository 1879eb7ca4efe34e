"""The daemon and the client: start-up, throughput, memory, latency, scaling and recording size."""

import json
import os
import signal
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

import native_workloads
from harness import WORKLOADS, Bench, row

UNWATCHED_S = 3.5  # after this long without a request, the agent's socket is large again


@contextmanager
def holding(bench: Bench, *settings: int, profiled: bool = True) -> Iterator[subprocess.Popen[str]]:
    command = [bench.tapline, "run", "-q"] * profiled + ["./hold", *map(str, settings)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=bench.folder, env=bench.env(), stdin=pipe, stdout=pipe, text=True
    ) as process:
        yield process


def own_seconds(process: subprocess.Popen[str]) -> float:
    assert process.stdout
    return float(process.stdout.readline())


def start_up(bench: Bench) -> None:
    commands = {"alone": ["true"], "run": [bench.tapline, "run", "-q", "--", "true"]}
    alone, profiled = bench.medians(commands, rounds=200).values()
    row("run -q -- true", f"{1000 * (profiled - alone):+.1f} ms")


def throughput_and_size(bench: Bench) -> None:
    row("\nWorkload", "Replay ev/s", "Daemon ev/s", "Recording", "heaptrack's")
    env = native_workloads.ENV
    for name, command in native_workloads.prepare(bench).items():
        bench.run([bench.tapline, "run", "-q", "-o", "run.tap", "--force", "--", *command], env)
        bench.run(["heaptrack", "--raw", "-o", "heaptrack", *command], env)
        replay = [bench.tapline, "report", "--reports", "threads", "run.tap"]
        replays, lives = [], []
        for _ in range(bench.rounds):
            before = bench.daemon_seconds()
            bench.run([bench.tapline, "run", "-q", "--", *command], env)
            lives.append(bench.daemon_seconds() - before)
            replays.append(bench.cpu_seconds(replay, None))
        events = bench.ask("report", "--reports", "stats")["stats"]["events"]
        rates = [f"{events / statistics.median(each) / 1e6:.0f} M" for each in (replays, lives)]
        files = bench.folder / "run.tap", *bench.folder.glob("heaptrack.raw.*")
        sizes = [f"{path.stat().st_size / 1e6:.2f} MB" for path in files]
        row(name, *rates, *sizes)
    print()


def reading_on_two_cores(bench: Bench) -> None:
    row("Reading a recording", "One core", "Two cores", "Speed-up")
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    report = [bench.tapline, "report", "--reports", "threads", "run.tap"]
    commands = {name: ["taskset", "-c", name, *report] for name in (cores[0], ",".join(cores[:2]))}
    for name, command in native_workloads.prepare(bench).items():
        record = [bench.tapline, "run", "-q", "-o", "run.tap", "--force", "--", *command]
        bench.run(record, native_workloads.ENV)
        times = list(bench.medians(commands).values())
        row(name, *(f"{1000 * each:.0f} ms" for each in (times[0], times[-1])), f"{times[0] / times[-1]:.2f}x")


def interleaved(bench: Bench) -> None:
    """See workloads/interleaved.c. More workers than cores are timed task by task on one core."""

    def measure(threads: int, workers: int, cores: int) -> list[float]:
        command = [str(bench.build / "bench" / "interleaved"), *map(str, (threads, workers, cores))]
        rounds = [map(float, bench.run(command).split()) for _ in range(bench.rounds)]
        return [statistics.median(figure) for figure in zip(*rounds)]

    row("\nInterleaved threads", "Wall", "CPU", "Serial")
    for workers in 1, 2:
        wall, cpu, _, _ = measure(16, workers, 0)
        row(f"16, on {workers} worker{'s' * (workers > 1)}", f"{wall:.1f} ns", f"{cpu:.1f} ns")
    for count in 16, 64:
        _, cpu, serial, projected = measure(count, count, count)
        row(f"{count}, on {count} (projected)", *(f"{each:.1f} ns" for each in (projected, cpu, serial)))
    print()


def memory(bench: Bench) -> None:
    bench.run([bench.tapline, "shutdown"])
    with holding(bench, 1, 1, 1, 0) as process:
        own_seconds(process)
        bench.ask("report")
        before = bench.ask("status")["rss_bytes"]
    with holding(bench, 1, 10**7, 1, 0) as process:
        own_seconds(process)
        bench.ask("report")
        row("Memory for a live block", f"{(bench.ask('status')['rss_bytes'] - before) / 1e7:.1f} B")


def latency(bench: Bench) -> None:
    # Several busy threads make events faster than the daemon takes them, so its socket stays full.
    for threads, case in (1, ""), (4, ", while the daemon lags"):
        with holding(bench, threads, 10000, 10, 10**11), socket.socket(socket.AF_UNIX) as client:
            running: list[int] = []
            while not running:
                sessions = bench.ask("ps")["sessions"]
                running = [item["pid"] for item in sessions if item["state"] == "running"]
            try:
                bench.ask("report")
                client.connect(str(bench.folder / "tapline" / "control.sock"))
                stream = client.makefile("rw")

                def seconds(method: str, pause: float = 0) -> float:
                    params = {"classes": "alloc"}
                    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
                    time.sleep(pause)
                    start = time.perf_counter()
                    print(json.dumps(request), file=stream, flush=True)
                    assert '"running"' in stream.readline()
                    return time.perf_counter() - start

                for method in "enable", "report":
                    slow = statistics.quantiles([seconds(method) for _ in range(300)], n=100)[98]
                    row(f"{method}, 99th percentile{case}", f"{1000 * slow:.1f} ms")
                first = statistics.median(seconds("report", UNWATCHED_S) for _ in range(bench.rounds))
                row(f"first report, median{case}", f"{1000 * first:.1f} ms")
            finally:
                os.kill(running[0], signal.SIGKILL)


def scaling(bench: Bench) -> None:
    row("\nAdded for each event", "Program", "Daemon", "Both")
    rounds = 8 * 10**6
    for name, threads, blocks, levels in [
        ("1 thread", 1, 10**5, 10),
        ("2 threads", 2, 10**5, 10),
        ("16 threads", 16, 10**5, 10),
        ("10 times the blocks", 1, 10**6, 10),
        ("16 times the stacks", 1, 10**5, 14),
    ]:
        program, daemon = [], []
        for _ in range(bench.rounds):
            with holding(bench, threads, blocks, levels, rounds, profiled=False) as process:
                alone = own_seconds(process)
            before = bench.daemon_seconds()
            with holding(bench, threads, blocks, levels, rounds) as process:
                program.append(own_seconds(process) - alone)
            daemon.append(bench.daemon_seconds() - before)
        events = 2 * rounds + blocks
        costs = [1e9 * statistics.median(part) / events for part in (program, daemon)]
        row(name, *(f"{cost:.1f} ns" for cost in (*costs, sum(costs))))


def benchmark(bench: Bench) -> None:
    bench.run(["cc", "-O2", "-g", "-pthread", str(WORKLOADS / "hold.c"), "-o", "hold"])
    for measure in start_up, throughput_and_size, reading_on_two_cores, interleaved, memory, latency, scaling:
        measure(bench)
