"""Reading .mlpd files of 200 MB with --traces: wall time, against Mono's mprof-report."""

from harness import WORKLOADS, Bench, row

SIZE = 200_000_000
BUFFER_MAGIC = b"\x01LPM"
# The log profiler listens on every interface while it runs, so short runs are repeated in the file.
RECORDINGS = {
    "Orders, alloc": ("alloc,heapshot", "Orders.exe", "8"),
    "Trees, alloc": ("alloc", "Trees.exe", "30", "14"),
    "Trees, heapshots": ("heapshot", "Trees.exe", "10", "19"),
    "Trees, calls": ("calls,alloc", "Trees.exe", "40", "14"),
}


def inflate(bench: Bench, size: int) -> int:
    recording = (bench.folder / "short.mlpd").read_bytes()
    start = recording.index(BUFFER_MAGIC)
    with open(bench.folder / "long.mlpd", "wb") as file:
        file.write(recording[:start])
        while file.tell() < size:
            file.write(recording[start:])
        return file.tell()


def benchmark(bench: Bench) -> None:
    for name in "Trees", "Orders":
        source = str(WORKLOADS / f"{name}.cs")
        bench.run(["mcs", "-r:System.Xml.Linq", "-warn:0", f"-out:{name}.exe", source])
    commands = {
        "ours": [bench.tapline, "mprof-report", "--traces", "long.mlpd"],
        "theirs": ["/usr/bin/mprof-report", "--traces", "long.mlpd"],
        "report": [bench.tapline, "report", "--traces", "long.mlpd"],
    }
    row("File", "Original", "mprof-report", "Speed-up", "report", "Speed-up")
    for name, (options, *program) in RECORDINGS.items():
        bench.run(["mono", f"--profile=log:{options},output=short.mlpd", *program])
        megabytes = inflate(bench, SIZE) / 1e6
        ours, theirs, report = bench.medians(commands).values()
        cells = [f"{megabytes / theirs:.0f} MB/s"]
        for seconds in ours, report:
            cells += [f"{megabytes / seconds:.0f} MB/s", f"{theirs / seconds:.2f}x"]
        row(name, *cells)
    (bench.folder / "long.mlpd").unlink()
