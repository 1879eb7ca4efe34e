"""The native programs that the benchmarks profile."""

from harness import WORKLOADS, Bench

ENV = {"PYTHONMALLOC": "malloc"}


def prepare(bench: Bench) -> dict[str, list[str]]:
    """Builds what needs it, and gives each workload's command. Run them with ENV."""
    flags = ["-O2", "-g", "-fomit-frame-pointer", "-pthread"]
    bench.run(["cc", *flags, str(WORKLOADS / "churn.c"), "-o", "churn"])
    bench.run(["g++", "-E", str(WORKLOADS / "regex.cpp"), "-o", "regex.ii"])
    bench.run(["g++", *flags, str(WORKLOADS / "index.cpp"), "-o", "index"])
    cc1plus = bench.run(["g++", "-print-prog-name=cc1plus"]).strip()
    return {
        "churn, 1 thread": ["./churn", "4000000", "1"],
        "churn, 2 threads": ["./churn", "4000000", "2"],
        "CPython": ["/usr/bin/python3", str(WORKLOADS / "json_load.py")],
        "SQLite": ["sqlite3", ":memory:", f".read {WORKLOADS / 'load.sql'}"],
        "cc1plus": [cc1plus, "-quiet", "-O1", "regex.ii", "-o", "/dev/null"],
        "C++ index": ["./index"],
        "Perl": ["perl", str(WORKLOADS / "logs.pl")],
    }
