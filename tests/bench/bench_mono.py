"""Mono: wall time with full stacks, with calls and paused, against Mono's log profiler."""

import shutil

from harness import WORKLOADS, Bench, geometric_mean, row

COMPILER = "/usr/lib/mono/4.5/mcs.exe"
# The log profiler listens on every interface for as long as it runs, so it runs seldom.
PEER_ROUNDS = 3


def prepare(bench: Bench) -> dict[str, list[str]]:
    flags = ["-r:System.Xml.Linq", "-warn:0"]
    for name in "Trees", "Orders":
        bench.run(["mcs", *flags, f"-out:{name}.exe", str(WORKLOADS / f"{name}.cs")])
    return {
        "Trees": ["Trees.exe", "200", "16"],
        "Orders": ["Orders.exe", "40"],
        "mcs": [COMPILER, *flags, "-out:built.exe", str(WORKLOADS / "Orders.cs")],
    }


def compare(bench: Bench, workloads: dict[str, list[str]], ours: list[str], theirs: str) -> None:
    row(f"Against log:{theirs}", "Alone", "Tapline", "log", "Added share")
    shares = []
    for name, arguments in workloads.items():
        contenders = {
            "alone": ["mono", *arguments],
            "tapline": [bench.tapline, "run", "-q", *ours, "--", "mono", *arguments],
            "log": ["mono", f"--profile=log:{theirs},output=log.mlpd", *arguments],
        }
        alone, tapline, log = bench.medians(contenders, rounds=min(bench.rounds, PEER_ROUNDS)).values()
        shares.append((tapline - alone) / (log - alone))
        ratios = [f"{time / alone:.2f}x" for time in (tapline, log)]
        row(name, f"{alone:.2f} s", *ratios, f"{shares[-1]:.3f}")
    row("Geometric mean", "", "", "", f"{geometric_mean(shares):.3f}")
    print()


def recording_sizes(bench: Bench, workloads: dict[str, list[str]]) -> None:
    row("Recording", "Tapline", "log, zipped", "Ratio")
    for name, arguments in workloads.items():
        bench.run([bench.tapline, "run", "-q", "-o", "run.tap", "--force", "--", "mono", *arguments])
        bench.run(["mono", "--profile=log:alloc,zip,output=zip.mlpd", *arguments])
        ours, theirs = ((bench.folder / file).stat().st_size for file in ("run.tap", "zip.mlpd"))
        row(name, f"{ours / 1e6:.2f} MB", f"{theirs / 1e6:.2f} MB", f"{ours / theirs:.2f}")
    print()


def benchmark(bench: Bench) -> None:
    workloads = prepare(bench)
    compare(bench, workloads, [], "alloc")
    recording_sizes(bench, workloads)
    # Precompiled code is not instrumented, by either, so the compiler runs from a copy that has none.
    shutil.copy(COMPILER, bench.folder / "compiler.exe")
    calling = {
        "Trees": workloads["Trees"],
        "Orders": ["Orders.exe", "5"],
        "mcs, not precompiled": ["compiler.exe", *workloads["mcs"][1:]],
    }
    compare(bench, calling, ["--enable", "calls"], "calls")

    # Long enough that the few milliseconds of starting a session do not pass for a rate.
    row("Paused", "Added")
    for name, arguments in {"Trees": ["Trees.exe", "8000", "16"], "Orders": ["Orders.exe", "200"]}.items():
        row(name, bench.overhead(["--paused"], ["mono", *arguments], None))
