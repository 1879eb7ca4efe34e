"""Times commands against each other in interleaved rounds, so that noise hits all alike."""

import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parent / "workloads"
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
        return {**os.environ, "TAPLINE_CONNECT": "", **own, **(extra or {})}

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

    def times(self, commands: Commands, env: Env, rounds: int | None) -> dict[str, list[float]]:
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(rounds or self.rounds):
            for name, command in commands.items():
                times[name].append(self.seconds(command, env))
        return times

    def medians(
        self, commands: Commands, env: Env = None, rounds: int | None = None
    ) -> dict[str, float]:
        """The median wall time of each command, in seconds."""
        return {name: statistics.median(t) for name, t in self.times(commands, env, rounds).items()}

    def best(
        self, commands: Commands, env: Env = None, rounds: int | None = None
    ) -> dict[str, float]:
        """For differences smaller than the noise, which only ever adds time."""
        return {name: min(t) for name, t in self.times(commands, env, rounds).items()}


Benchmark = Callable[[Bench], None]


def geometric_mean(values: Iterable[float]) -> float:
    """Noise can make an added time zero or less; such a value counts as a hundredth."""
    return math.exp(statistics.mean(math.log(max(value, 0.01)) for value in values))


def row(*cells: object) -> None:
    width = 26 + str(cells[0]).count("\n")
    print(f"{cells[0]!s:<{width}}" + "".join(f"{cell!s:>13}" for cell in cells[1:]), flush=True)
