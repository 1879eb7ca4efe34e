"""Mono: wall time with coverage and with iomap, and of naming methods for an ahead-of-time profile."""

import shutil

from bench_mono import COMPILER, prepare
from harness import WORKLOADS, Bench, row


def under(bench: Bench, classes: str, arguments: list[str]) -> list[str]:
    return [bench.tapline, "run", "-q", "--enable", classes, "--", "mono", *arguments]


def compare(bench: Bench, name: str, contenders: dict[str, list[str]]) -> None:
    alone, *others = bench.medians(contenders).values()
    row(name, f"{alone:.2f} s", *(f"{time / alone:.2f}x" for time in others))


def benchmark(bench: Bench) -> None:
    workloads = prepare(bench)
    # Precompiled code has no counters, so the compiler runs from a copy that has none.
    shutil.copy(COMPILER, bench.folder / "compiler.exe")
    workloads["mcs"][0] = "compiler.exe"

    row("Coverage", "Alone", "Tapline", "Mono's")
    for name, arguments in workloads.items():
        (bench.folder / "filter").write_text("+[Trees]\n+[Orders]\n+[mcs]\n")
        theirs = ["mono", "--profile=coverage:output=coverage.xml,covfilter-file=filter", *arguments]
        compare(bench, name, {"alone": ["mono", *arguments], "tapline": under(bench, "coverage", arguments), "mono": theirs})
    print()

    # Any class names the compiled methods, and this one does little else.
    row("Ahead-of-time profile", "Alone", "Tapline")
    for name, arguments in workloads.items():
        compare(bench, name, {"alone": ["mono", *arguments], "tapline": under(bench, "exceptions", arguments)})
    print()

    bench.run(["mcs", "-out:Probes.exe", str(WORKLOADS / "Probes.cs")])
    (bench.folder / "Files").mkdir()
    for number in range(100):
        (bench.folder / "Files" / f"File{number}").touch()
    row("iomap, 50,000 probes", "Alone", "Tapline")
    for name, path in {"present": "Files/File7", "absent": "Files/None", "wrong case": "files/file7"}.items():
        arguments = ["Probes.exe", path, "50000"]
        compare(bench, name, {"alone": ["mono", *arguments], "tapline": under(bench, "iomap", arguments)})
