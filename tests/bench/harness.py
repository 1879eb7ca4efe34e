"""Times commands against each other in interleaved rounds, so that noise hits all alike."""

import contextlib
import json
import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORKLOADS = Path(__file__).resolve().parent / "workloads"
CPU_CLOCK_OF_PROCESS = 2  # the low bits of what clock_getcpuclockid gives
Commands = Mapping[str, Sequence[str]]
Env = Mapping[str, str] | None


@dataclass(frozen=True)
class Bench:
    """What every benchmark gets. Commands run in `folder`, with a daemon of their own."""

    build: Path
    folder: Path
    rounds: int

    @property
    def tapline(self) -> str:
        return str(self.build / "bin" / "tapline")

    def env(self, extra: Env = None) -> dict[str, str]:
        own = {"XDG_RUNTIME_DIR": str(self.folder), "XDG_STATE_HOME": str(self.folder)}
        return {**os.environ, "TAPLINE_CONNECT": "", "DEBUGINFOD_URLS": "", **own, **(extra or {})}

    def run(self, command: Sequence[str], env: Env = None) -> str:
        done = subprocess.run(
            command, cwd=self.folder, env=self.env(env), capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def seconds(self, command: Sequence[str], env: Env = None) -> float:
        start = time.perf_counter()
        self.run(command, env)
        return time.perf_counter() - start

    def medians(
        self, commands: Commands, env: Env = None, rounds: int | None = None
    ) -> dict[str, float]:
        """The median wall time of each command, in seconds."""
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(rounds or self.rounds):
            for name, command in commands.items():
                times[name].append(self.seconds(command, env))
        return {name: statistics.median(each) for name, each in times.items()}

    def ask(self, *command: str) -> Any:
        return json.loads(self.run([self.tapline, *command, "--json"]))

    def daemon_seconds(self) -> float:
        """The processor time of the daemon and of its reader of symbols so far."""
        daemon = self.ask("status")["pid"]
        family = [daemon]
        for task in Path(f"/proc/{daemon}/task").iterdir():
            with contextlib.suppress(OSError):  # a thread may end
                family += map(int, (task / "children").read_text().split())
        return sum(time.clock_gettime(~pid << 3 | CPU_CLOCK_OF_PROCESS) for pid in family)

    def overhead(self, options: Sequence[str], command: Sequence[str], env: Env) -> str:
        """The share of processor time that `tapline run` adds: in the program, and in the daemon.

        For differences below the machine's noise. The program runs alone and profiled at the same
        time on one core, so that each slow spell hits both.
        """
        pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
        both = command, [self.tapline, "run", "-q", *options, "--", *command]
        shares = []
        for _ in range(self.rounds):
            before = self.daemon_seconds()
            with ThreadPoolExecutor() as pool:
                alone, ours = pool.map(lambda each: self.cpu_seconds([*pinned, *each], env), both)
            shares.append((ours / alone - 1, (self.daemon_seconds() - before) / alone))
        return " ".join(f"{statistics.median(part):+.1%}" for part in zip(*shares))

    def cpu_seconds(self, command: Sequence[str], env: Env) -> float:
        with subprocess.Popen(
            command, cwd=self.folder, env=self.env(env), stdout=subprocess.DEVNULL
        ) as process:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed")
        return float(usage.ru_utime + usage.ru_stime)


Benchmark = Callable[[Bench], None]


def geometric_mean(values: Iterable[float]) -> float:
    """Noise can make an added time zero or less; such a value counts as a hundredth."""
    return math.exp(statistics.mean(math.log(max(value, 0.01)) for value in values))


def row(*cells: object) -> None:
    width = 26 + str(cells[0]).count("\n")
    print(f"{cells[0]!s:<{width}}" + "".join(f"{cell!s:>13}" for cell in cells[1:]), flush=True)
