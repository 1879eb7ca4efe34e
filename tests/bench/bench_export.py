"""Each export of a profile of 100,000 stacks, from the daemon and from a recording: wall time."""

from harness import WORKLOADS, Bench, row

FORMATS = ["pprof", "folded", "speedscope", "massif", "flamegraph", "html"]


def benchmark(bench: Bench) -> None:
    source = WORKLOADS.parents[1] / "programs" / "many_stacks.c"
    bench.run(["gcc", "-O2", "-g", "-o", "many_stacks", str(source)])
    bench.run([bench.tapline, "run", "-q", "-o", "run.tap", "./many_stacks", "100000"])
    row("Format", "Session", "Recording", "Size")
    for name in FORMATS:
        export = [bench.tapline, "export", "--format", name, "-o", "export"]
        times = bench.medians({"session": export, "recording": [*export, "run.tap"]})
        megabytes = (bench.folder / "export").stat().st_size / 1e6
        row(name, *(f"{time:.2f} s" for time in times.values()), f"{megabytes:.1f} MB")
