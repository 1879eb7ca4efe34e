"""Naming the stacks of a C++ program with 500 MB of DWARF: wall time."""

import hashlib
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import WORKLOADS, Bench, row

DWARF_BYTES = 500_000_000
SOURCES = UNIT, MAIN = WORKLOADS / "shop_unit.cpp", WORKLOADS / "shop_main.cpp"
PEERS = {
    "llvm-symbolizer": ["llvm-symbolizer", "--inlines", "--demangle", "-e"],
    "addr2line": ["addr2line", "--functions", "--inlines", "--demangle", "-e"],
}


def dwarf_bytes(bench: Bench, path: Path) -> int:
    sizes = re.findall(r"^\.debug_\w+ +(\d+)", bench.run(["size", "-A", str(path)]), re.M)
    return sum(map(int, sizes))


def link_copies(bench: Bench, objects: list[bytes], count: int, program: Path) -> None:
    """The new number gets into every symbol and DWARF name that has to do with the unit's types."""
    with tempfile.TemporaryDirectory(dir=program.parent) as folder:
        copies = [Path(folder, f"{number}.o") for number in range(count)]
        for number, copy in enumerate(copies):
            original = objects[number % len(objects)]
            copy.write_bytes(original.replace(b"unit0000", b"unit%04d" % number))
        link = ["g++", "-O2", "-g", "-fuse-ld=lld", "-Wl,--build-id", "-o", str(program)]
        bench.run([*link, str(MAIN), *map(str, copies)])


def large_program(bench: Bench) -> Path:
    """Half of its units are gcc's and half are clang's. It is kept for the next run."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in SOURCES)).hexdigest()
    program = bench.build / "bench" / f"shop-{digest[:8]}" / "shop"
    if program.exists():
        return program
    program.parent.mkdir(parents=True, exist_ok=True)
    objects = []
    for compiler in "g++", "clang++":
        bench.run([compiler, "-std=c++17", "-O2", "-g", "-c", "-o", "unit.o", str(UNIT)])
        objects.append((bench.folder / "unit.o").read_bytes())
    partial = program.with_suffix(".partial")
    count = 8
    link_copies(bench, objects, count, partial)
    while (size := dwarf_bytes(bench, partial)) < DWARF_BYTES:
        count = int(count * 1.03 * DWARF_BYTES / size)
        link_copies(bench, objects, count, partial)
    return partial.rename(program)


def profile(bench: Bench, program: Path, step: int) -> float:
    """A new daemon knows no symbols. A report waits until every stack has its names."""
    bench.run([bench.tapline, "shutdown"])
    running = bench.seconds([bench.tapline, "run", "-q", "--", str(program), str(step)])
    return running + bench.seconds([bench.tapline, "report"])


def own_stacks(bench: Bench) -> list[list[dict[str, str]]]:
    sites = bench.ask("report", "--limit", "0", "--reports", "alloc")["alloc"]["sites"]
    return [[frame for frame in site["stack"] if frame.get("module") == "shop"] for site in sites]


def ask_peer(name: str, program: Path, addresses: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    answer = subprocess.check_output([*PEERS[name], program], input="\n".join(addresses), text=True)
    return time.perf_counter() - start, answer


def places_in(frames: str) -> list[tuple[str, str]]:
    """llvm-symbolizer gives each frame's function, and then a line with FILE:LINE:COLUMN."""
    parts = (line.rsplit(":", 2) for line in frames.splitlines()[1::2])
    return [(Path(file).name, line) for file, line, _column in parts if line != "0"]


def check(bench: Bench, offsets: list[list[str]], addresses: list[str], answer: str) -> None:
    """The last session's files, lines and inlined frames have to be llvm-symbolizer's."""
    places = dict(zip(addresses, map(places_in, answer.split("\n\n"))))
    theirs = {tuple(place for offset in stack for place in places[offset]) for stack in offsets}
    ours = {
        tuple((Path(each["file"]).name, str(each["line"])) for each in stack if each.get("line"))
        for stack in own_stacks(bench)
    }
    if ours != theirs:
        raise RuntimeError(f"these stacks differ from llvm-symbolizer's: {ours ^ theirs}")


def benchmark(bench: Bench) -> None:
    program = large_program(bench)
    stripped = bench.folder / "shop"
    bench.run(["strip", "-o", str(stripped), str(program)])
    megabytes = dwarf_bytes(bench, program) / 1e6
    print(f"{megabytes:.0f} MB of DWARF. Tapline's times are of a run and its report.")
    row("Units that run", "Addresses", "Stripped", "Tapline", "LLVM", "addr2line")
    for title, step in ("One in 21", 21), ("All", 1):
        profile(bench, stripped, step)
        stacks = own_stacks(bench)
        offsets = [[frame["function"].removeprefix("shop+") for frame in each] for each in stacks]
        addresses = sorted({offset for stack in offsets for offset in stack})
        rounds = []
        for _ in range(bench.rounds):
            ours = profile(bench, stripped, step), profile(bench, program, step)
            llvm, answer = ask_peer("llvm-symbolizer", program, addresses)
            rounds.append((*ours, llvm, ask_peer("addr2line", program, addresses)[0]))
        check(bench, offsets, addresses, answer)
        row(title, len(addresses), *(f"{statistics.median(each):.2f} s" for each in zip(*rounds)))
