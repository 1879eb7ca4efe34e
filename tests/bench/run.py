"""Runs the `benchmark` function of each bench_NAME.py here, or of those that are named."""

import argparse
import importlib
import tempfile
from pathlib import Path

from harness import Bench, Benchmark


def main() -> None:
    known = sorted(path.stem[len("bench_") :] for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    options = parser.parse_args()
    for name in options.names or known:
        if name not in known:
            parser.error(f"there is no benchmark '{name}'; choose from {', '.join(known)}")
        module = importlib.import_module(f"bench_{name}")
        benchmark: Benchmark = module.benchmark
        print(f"\n{module.__doc__}\n")
        with tempfile.TemporaryDirectory(prefix="tapline-") as folder:
            bench = Bench(options.build.resolve(), Path(folder), options.rounds)
            try:
                benchmark(bench)
            finally:
                bench.run([bench.tapline, "shutdown"])


if __name__ == "__main__":
    main()
