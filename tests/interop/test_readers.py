"""Each export in the tool that it is for, with the totals of our report."""

import json
import re
import subprocess

import jsonschema
import pytest
from exports import ALLOC_FIELDS, ODD_TEXT, TOKEN, Server, by_stack, with_odd_names
from support import BUILD, PATIENCE, TAPLINE, site, wait_until

GO_NAMES = {"count": "alloc_objects", "bytes": "alloc_space", "live_count": "inuse_objects", "live_bytes": "inuse_space"}


def pprof(tapline, *arguments):
    env = {**tapline.env, "PPROF_TMPDIR": str(tapline.folder), "HOME": str(tapline.folder)}
    command = ["/usr/bin/go", "tool", "pprof", "-nodefraction=0", "-edgefraction=0", *map(str, arguments)]
    done = subprocess.run(command, cwd=tapline.folder, env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def top(tapline, source, unit="B"):
    """The sample type, and each function's own value."""
    text = pprof(tapline, "-top", f"-unit={unit}", source)
    rows = re.findall(r"^ *(-?\d+)[a-zA-Z]* +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$", text, re.MULTILINE)
    return re.search(r"^Type: (.*)", text, re.MULTILINE)[1], {name: int(value) for value, name in rows if int(value)}


def by_function(sites, field):
    sums = {}
    for stack, value in by_stack(sites, field).items():
        sums[stack[-1]] = sums.get(stack[-1], 0) + value
    return sums


def test_pprof_has_each_metric_with_lines_inlining_and_mappings(tapline, build):
    report = tapline.profile(build("known.c"))
    for field in ALLOC_FIELDS:
        tapline("export", "--metric", field, "-o", "a.pb.gz")
        assert top(tapline, "a.pb.gz") == (GO_NAMES.get(field, field), by_function(report["alloc"]["sites"], field))
    text = pprof(tapline, "-top", "-lines", "-sample_index=alloc_space", "a.pb.gz")
    leak = site(report, "leak")["stack"][0]
    assert f"leak {leak['file']}:{leak['line']}\n" in text and text.startswith("File: known\n")
    assert re.search(r"inlined_helper \S+ \(inline\)", text)
    assert "libc.so.6" in pprof(tapline, "-raw", "a.pb.gz").partition("Mappings")[2]


def test_pprof_reads_odd_names_differences_and_large_profiles(tapline, build):
    tapline.profile(build("known.c"))
    tapline.profile(with_odd_names(build("known.c"), tapline.folder))
    tapline("export", "--base", "s1", "-o", "a.pb.gz", "s2")
    changes = top(tapline, "a.pb.gz")[1]
    assert (changes["leak"], changes[ODD_TEXT], sum(changes.values())) == (-100000, 100000, 0)

    tapline("run", "-q", build("many_stacks.c"), 100000)
    tapline("export", "-o", "a.pb.gz")
    assert top(tapline, "a.pb.gz")[1] == {"allocate": tapline.json("report")["alloc"]["bytes"]}


def test_pprof_reads_the_heap_from_its_url(tapline, puppet):
    server = Server(tapline)
    program = tapline.puppet(puppet)
    program.do("hold 10 100")
    program.do("churn 5 8")
    url = f"http://:{TOKEN}@{server.address}/debug/pprof/"
    assert top(tapline, url + "heap?session=s1") == ("inuse_space", {"hold": 1000})
    assert top(tapline, url + "allocs?session=puppet") == ("alloc_space", {"hold": 1000, "churn": 40})
    assert top(tapline, url + "allocs?seconds=1") == ("alloc_space", {})
    types = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt]\n"
    assert types in pprof(tapline, "-raw", url + "heap")


def test_ms_print_shows_the_peak_and_the_end(tapline, build):
    alloc = tapline.profile(with_odd_names(build("known.c"), tapline.folder))["alloc"]
    tapline("export", "-o", "massif.out")
    text = subprocess.check_output(["ms_print", "--threshold=0.1", tapline.folder / "massif.out"], text=True)
    peak = int(re.search(r"(\d+) \(peak\)", text)[1])
    heaps = {int(n): heap for n, heap in re.findall(r"^ *(\d+) +[\d,]+ +[\d,]+ +([\d,]+) +[\d,]+ +[\d,]+$", text, re.MULTILINE)}
    assert (heaps[peak], heaps[max(heaps)]) == (f"{alloc['peak_bytes']:,}", f"{alloc['live_bytes']:,}")
    assert "(1,000,000B) 0x0: spike (in odd" in text and f"(100,000B) 0x0: {ODD_TEXT}" in text


def test_massif_trees_add_up(tapline, build):
    tapline("run", "-q", build("many_stacks.c"), 100000)
    snapshots = tapline("export", "--format", "massif").stdout.split("snapshot=")[1:]
    detailed = [text for text in snapshots if "heap_tree=empty" not in text]

    def walk(nodes):
        children, size = map(int, next(nodes))
        assert not children or sum(walk(nodes) for _ in range(children)) == size
        return size

    for text in detailed:
        nodes = iter(re.findall(r"^ *n(\d+): (\d+) ", text, re.MULTILINE))
        assert walk(nodes) == int(re.search(r"mem_heap_B=(\d+)", text)[1]) and not list(nodes)
    assert len(detailed) > 2


@pytest.mark.parametrize("field", ["bytes", "temporary_count"])
def test_speedscope_accepts_the_file(tapline, build, field):
    schema = json.loads((BUILD / "interop/speedscope/dist/release/file-format-schema.json").read_text())
    sites = tapline.profile(build("known.c"))["alloc"]["sites"]
    file = json.loads(tapline("export", "--format", "speedscope", "--metric", field).stdout)
    jsonschema.validate(file, schema)
    names = [frame["name"] for frame in file["shared"]["frames"]]
    (profile,) = file["profiles"]
    stacks = [tuple(names[index] for index in sample) for sample in profile["samples"]]
    assert dict(zip(stacks, profile["weights"], strict=True)) == by_stack(sites, field)
    jsonschema.validate(json.loads(tapline("export", "-f", "speedscope", "--base", "s1:peak").stdout), schema)


def test_pprof_reads_locks_and_cpu_time(tapline, build):
    server = Server(tapline)
    url = f"http://:{TOKEN}@{server.address}/debug/pprof/"
    locks = tapline.profile(build("contention.c"), "holder")["locks"]
    tapline("export", "--metric", "wait_ns", "-o", "a.pb.gz")
    for source in "a.pb.gz", url + "mutex":
        assert top(tapline, source, "ns") == ("delay", by_function(locks["locks"][0]["waiters"], "wait_ns"))

    tapline.spawn(TAPLINE, "run", "-q", "sh", "-c", "echo; while :; do :; done").stdout.readline()
    kind, first = wait_until(lambda: (found := top(tapline, url + "profile?seconds=1", "ns"))[1] and found)
    assert kind == "cpu" and sum(first.values()) > 0
    cpu = tapline.report()["cpu"]
    tapline("export", "--metric", "samples", "-o", "a.pb.gz")
    assert top(tapline, "a.pb.gz", "count") == ("samples", by_function(cpu["sites"], "samples"))
    assert "PeriodType: cpu nanoseconds" in pprof(tapline, "-raw", "a.pb.gz")
