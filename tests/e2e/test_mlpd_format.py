"""The .mlpd reader and the managed aggregates, on files whose every byte is known."""

import gzip
import random

import pytest
from mlpd_writer import Buffer, header
from support import functions

pytestmark = pytest.mark.daemon

NODE, ERROR, LATE = (Buffer.POINTER_BASE + offset for offset in (0x100, 0x200, 0x300))
MAIN, MAKE, WRAPPER = (Buffer.POINTER_BASE + offset for offset in (0x1000, 0x9000, 0x500))
YOUNG, OLD = 0x7E00_0010_0000, 0x7E00_4000_0000
MS = 10**6


def start(version=17):
    buffer = Buffer(version).thread_event(2).thread_event(0, "Main")
    buffer.klass(NODE, "Node").vtable(NODE).vtable(ERROR).klass(ERROR, "Error")
    buffer.define(MAIN, "Main ()", 0x4000_0000, 100).define(MAKE, "Make ()", 0x4000_1000, 50)
    return buffer.define(WRAPPER, "(wrapper alloc) object:Alloc ()")


def save(tapline, *buffers, version=17, name="made.mlpd"):
    data = header(version) + b"".join(map(bytes, buffers)) + bytes(Buffer(version, at_ms=900).shutdown())
    (tapline.folder / name).write_bytes(data)
    return name


def everything(version):
    one = start(version).image(2, "app.exe").assembly("app").image(4, "app.exe").helper(30, "stub").outdated()
    for index in range(3):
        one.alloc(NODE, YOUNG + 32 * index, 32, [MAIN, MAKE, WRAPPER])
    one.alloc(LATE, YOUNG + 96, 24, [MAIN]).alloc(ERROR, YOUNG + 128, 64, [MAIN])
    one.throw(YOUNG + 128, [MAIN, MAKE]).clause(2, MAKE).clause(0, MAIN)
    one.monitor(1, YOUNG, [MAIN]).after(10).monitor(2, YOUNG, [MAIN])
    one.hit(0x4000_1010, [MAKE, MAIN]).hit(0x7000_0010, [MAIN]).symbol(0x7000_0000, "memcpy")
    one.counter(1, "Working Set").counter(2, "Requests", "Web")
    one.reading(1, 500).reading(2, 7).after(-1).reading(1, -100).reading(2, 9)

    two = Buffer(version, at_ms=100).phases(1, 6, 7, 0).move(YOUNG, OLD).move(YOUNG + 32, OLD + 32).handle_root(OLD)
    two.phases(1, 5, 8).add(6, 0).heap_object(NODE, OLD, 40, [OLD + 32]).heap_object(NODE, OLD, 0, [OLD + 32])
    two.heap_object(NODE, OLD + 32, 40).heap_object(LATE, OLD + 96, 24).add(6, 1).phases(1, 9)
    two.monitor(1, OLD, [MAIN]).after(5).monitor(3, OLD, [MAIN]).vtable(LATE).klass(LATE, "Late")
    return one, two


def by_name(items, *fields):
    return {item["name"]: tuple(item[field] for field in fields) for item in items}


@pytest.mark.parametrize("version", range(13, 18))
def test_every_version_gives_the_same_figures(tapline, version):
    name = save(tapline, *everything(version), version=version)
    report = tapline.report(name)
    session = report["session"]
    assert (session["pid"], session["state"], session["complete"]) == (4242, "exited", True)
    assert ["a function nearby" in warning for warning in session["warnings"]] == [True]
    types = by_name(report["alloc"]["types"], "count", "bytes", "live_count", "live_bytes")
    assert types == {"Node": (3, 96, 2, 64), "Error": (1, 64, 0, 0), "Late": (1, 24, 0, 0)}
    assert functions(report["alloc"]["sites"][0]) == ["Make ()", "Main ()"]
    assert functions(tapline.report(name, "--wrappers")["alloc"]["sites"][0])[0].startswith("(wrapper alloc)")

    (throw,) = report["exceptions"]["sites"]
    assert (throw["type"], throw["count"], functions(throw)) == ("Error", 1, ["Make ()", "Main ()"])
    assert report["exceptions"]["clauses"] == {"catch": 1, "filter": 0, "finally": 1, "fault": 0}
    (lock,) = report["locks"]["locks"]
    assert [lock[field] for field in ("contentions", "acquired", "failed", "wait_ns")] == [2, 1, 1, 15 * MS]
    assert sorted(map(functions, report["cpu"]["sites"])) == [["Make ()", "Main ()"], ["memcpy", "Main ()"]]
    assert by_name(report["counters"], "section", "value") == {"Working Set": ("Mono System", 400), "Requests": ("Web", 9)}
    assert (report["jit"]["count"], report["jit"]["bytes"]) == (2, 150)
    assert by_name(report["jit"]["buffers"], "bytes") == {"specific trampoline": (30,)}
    assert by_name(report["loaded"]["images"]["list"], "unloaded") == {"app.exe": (True,)}
    assert by_name(report["loaded"]["assemblies"]["list"], "unloaded") == {"app": (False,)}

    assert (report["gc"]["collections"], report["gc"]["moves"]) == (1, 2)
    (summary,) = report["gc"]["summaries"]
    assert by_name(summary["types"], "survived_count", "died_count") == {"Node": (2, 1), "Late": (1, 1), "Error": (0, 1)}
    text = tapline("mprof-report", "--traces", "--reports=heapshot", name).stdout
    assert "1 root references (0 pinning)\n\t\t2 references from: Node\n" in text
    assert "handle" in tapline("why", f"{name}:last", "Node").stdout


@pytest.mark.parametrize("version", [4, 12, 18])
def test_other_versions_are_refused_by_number(tapline, version):
    name = save(tapline, version=version)
    for command in "report", "mprof-report", "ingest":
        assert f"data version {version}," in tapline(command, name, status=1).stderr


def test_other_files_are_named_as_such(tapline):
    for data in b"plain text\n" * 9, gzip.compress(b"plain text\n" * 9):
        (tapline.folder / "other.mlpd").write_bytes(data)
        assert "not a recording or a .mlpd file" in tapline("mprof-report", "other.mlpd", status=1).stderr
        assert "not the output of Mono's log profiler" in tapline("ingest", "other.mlpd", status=1).stderr
    (tapline.folder / "short.mlpd").write_bytes(header(17)[:30])
    assert "inside its .mlpd header" in tapline("report", "short.mlpd", status=1).stderr
    assert tapline.sessions() == []


def test_calls_count_recursion_once_and_survive_unmatched_leaves(tapline):
    calls = start().call(2, MAIN).call(1, WRAPPER).call(2, MAKE).call(2, MAKE).alloc(NODE, YOUNG, 32)
    calls.call(1, MAKE).call(2, WRAPPER).call(3, MAKE).after(4).call(1, MAIN)
    report = tapline.report(save(tapline, calls), "--wrappers")
    methods = by_name(report["calls"]["methods"], "calls", "total_ns", "self_ns")
    assert (methods["Main ()"], methods["Make ()"]) == ((1, 11 * MS, 6 * MS), (2, 5 * MS, 4 * MS))
    (make,) = [method for method in report["calls"]["methods"] if method["name"] == "Make ()"]
    assert by_name(make["callers"], "calls") == {"Main ()": (1,), "Make ()": (1,)}
    assert by_name(tapline.report("made.mlpd")["calls"]["methods"], "self_ns") == {"Main ()": (6 * MS,), "Make ()": (5 * MS,)}
    assert functions(report["alloc"]["sites"][0]) == ["Make ()", "Make ()", "Main ()"]
    assert report["alloc"]["live_bytes"] is None and report["alloc"]["temporary_count"] is None


def test_calls_deeper_than_the_tree_stay_exact(tapline):
    calls = start().call(2, MAIN)
    for subtype in 2, 1:
        for _ in range(300):
            calls.call(subtype, MAKE)
    report = tapline.report(save(tapline, calls.call(1, MAIN)))
    assert by_name(report["calls"]["methods"], "calls", "total_ns")["Make ()"] == (300, 599 * MS)
    assert by_name(report["calls"]["methods"][1]["callers"], "calls") == {"Make ()": (299,), "Main ()": (1,)}


def test_a_concurrent_collection_costs_only_its_pauses(tapline):
    events = start().phases(1, 6, 7, 0).phases(0, 8, 9).after(100).phases(0, 6, 7, 0, 5, 8, 9)
    name = save(tapline, events.after(100).phases(1, 6, 7, 5, 8, 9))
    gc = tapline.report(name)["gc"]
    assert by_name(gc["generations"], "collections", "pauses", "pause_ns") == {"minor": (1, 1, 5 * MS), "major": (1, 2, 8 * MS)}
    assert [(item["number"], item["generation"], item["pauses"]) for item in gc["recent"]] == [(1, "major", 2), (2, "minor", 1)]
    assert "Gen1 collections: 1, max time: 2000us" in tapline("mprof-report", name).stdout


def test_threads_that_share_an_id_are_told_apart(tapline):
    threads = [Buffer(17, 0x7F00_0000_9000, 10 * turn).thread_event(2).thread_event(0, f"worker{turn}") for turn in (1, 2)]
    name = save(tapline, start(), *[thread.alloc(NODE, YOUNG, 32).thread_event(4) for thread in threads])
    assert by_name(tapline.report(name)["threads"], "count") == {"Main": (0,), "worker1": (1,), "worker2": (1,)}
    assert "in 2 objects" in tapline("mprof-report", "--thread=0x7f0000009000", name).stdout
    assert "Allocation summary" not in tapline("mprof-report", "--thread=1", name).stdout
    assert tapline.report(name, "--time", "0.02-1")["alloc"]["count"] == 1
    assert "in 1 objects" in tapline("mprof-report", "--time=0-0.02", name).stdout


def test_a_freed_method_gives_up_its_address(tapline):
    events = start().alloc(NODE, YOUNG, 32, [MAIN, MAKE]).define(MAKE, "Other ()").alloc(NODE, YOUNG, 64, [MAIN, MAKE])
    sites = tapline.report(save(tapline, events.define(WRAPPER, "Padding" * 3)))["alloc"]["sites"]
    assert [functions(site)[0] for site in sites] == ["Other ()", "Make ()"]


def test_sizes_beyond_32_bits_and_unsafe_names(tapline):
    events = start().klass(LATE, b"Evil\x1b[2J\nName\xff").vtable(LATE).alloc(LATE, OLD, 5 << 30).alloc(LATE, OLD, 5 << 30)
    text = tapline("mprof-report", "--reports=alloc", save(tapline, events)).stdout
    assert f"{10 << 30} {2:10} {5 << 30} Evil?[2J?Name?\n" in text


def allocating(count):
    buffers = [Buffer(17, at_ms=10 * index) for index in range(count)]
    return [bytes(buffer.alloc(NODE, YOUNG, 32, [MAIN]).alloc(NODE, YOUNG + 32, 32, [MAIN])) for buffer in buffers]


@pytest.mark.parametrize("offset, damage", [(0, b"x"), (4, b"\x03"), (4, b"\xff\xff"), (7, b"\xff"), (48, b"\x0f"), (-1, b"\xff")])
def test_a_damaged_buffer_is_skipped_and_counted(tapline, offset, damage):
    buffers = allocating(5)
    for index in 1, 3:
        damaged = bytearray(buffers[index])
        damaged[offset : offset + len(damage) or None] = damage
        buffers[index] = damaged
    name = save(tapline, start(), *buffers)
    report = tapline.report(name)
    assert (report["alloc"]["count"], report["session"]["complete"]) == (6, False)
    assert report["session"]["warnings"] == ["the file is damaged: 2 of its buffers had to be skipped"]
    assert "2 of its buffers" in tapline("mprof-report", name).stderr


def test_a_cut_file_gives_its_whole_buffers(tapline):
    buffers = allocating(3)
    whole = header(17) + bytes(start()) + b"".join(buffers)
    for data, count in (whole[:-3], 4), (whole[: -len(buffers[2]) + 5], 4), (whole, 6), (gzip.compress(whole)[:-8], 6):
        (tapline.folder / "cut.mlpd").write_bytes(data)
        report = tapline.report("cut.mlpd")
        assert (report["alloc"]["count"], report["session"]["state"], report["session"]["complete"]) == (count, "lost", False)
        assert "cut" in tapline("mprof-report", "cut.mlpd").stderr


def test_many_heapshots_in_a_file_far_longer_than_what_is_decoded_ahead(tapline):
    length, shots = 3000, 30
    buffers = [start()]
    for shot in range(1, shots + 1):
        # A list whose second half is allocated, and is walked backwards; and more garbage each time.
        nodes = [YOUNG + 32 * index for index in range(length + shot)]
        buffer = Buffer(17, at_ms=10 * shot)
        for node in nodes[length // 2 :]:
            buffer.alloc(NODE, node, 32, [MAIN])
        buffer.phases(1, 6, 7, 0).handle_root(OLD).phases(1, 5, 8).add(6, 0)
        buffer.heap_object(ERROR, OLD, 8 * shot, [YOUNG])
        for node in nodes[: length // 2] + nodes[length - 1 : length // 2 - 1 : -1]:
            buffer.heap_object(NODE, node, 32, [node + 32])
        buffers.append(buffer.add(6, 1).phases(1, 9))
    report = tapline.json("report", save(tapline, *buffers))
    assert report["alloc"]["count"] == sum(length // 2 + shot for shot in range(1, shots + 1))
    assert report["alloc"]["live_count"] == length // 2
    retained = [{group["type"]: group["retained_bytes"] for group in shot["groups"]} for shot in report["heapshots"]]
    assert retained == [{"Error": 8 * shot + 32 * length, "Node": 32 * length} for shot in range(1, shots + 1)]


def test_an_object_keeps_its_site_until_its_address_is_given_out_again(tapline):
    def walk(at_ms, *addresses):
        buffer = Buffer(17, at_ms=at_ms).phases(1, 6, 7, 0, 5, 8).add(6, 0)
        for address in addresses:
            buffer.heap_object(NODE, address, 16)
        return buffer.add(6, 1).phases(1, 9)

    pinned, replaced, moved, large = YOUNG, YOUNG + 64, YOUNG + 128, YOUNG + 512
    first = start().alloc(NODE, pinned, 24, [MAIN]).alloc(NODE, replaced, 40, [MAIN])
    second = Buffer(17, at_ms=200).alloc(NODE, moved, 56, [MAIN]).alloc(NODE, replaced, 48, [MAIN])
    second.alloc(NODE, large, 1 << 33, [MAIN]).move(moved, OLD)
    name = save(tapline, first, walk(100, pinned, replaced), second, walk(300, pinned, replaced, moved, large, OLD))
    alloc = tapline.json("report", name)["alloc"]
    assert (alloc["live_count"], alloc["live_bytes"]) == (4, 24 + 48 + 56 + (1 << 33))


def test_gzip_and_pipes_give_the_same(tapline):
    data = (tapline.folder / save(tapline, *everything(17), *allocating(9000))).read_bytes()
    expected = tapline("mprof-report", "--traces", "made.mlpd", text=False).stdout
    assert b"in 18005 objects" in expected
    for piped in data, gzip.compress(data), gzip.compress(data[:1000]) + gzip.compress(data[1000:]):
        done = tapline("mprof-report", "--traces", "-", input=piped, text=False)
        assert done.stdout == expected and [b"a function nearby" in line for line in done.stderr.splitlines()] == [True]
    tapline("ingest", input=gzip.compress(data), text=False)
    assert tapline.report()["alloc"] == tapline.report("made.mlpd")["alloc"]


def test_random_damage_never_crashes(tapline):
    chance = random.Random(8)
    for turn in range(60):
        data = bytearray((tapline.folder / save(tapline, *everything(13 + turn % 5), version=13 + turn % 5)).read_bytes())
        for _ in range(3):
            data[chance.randrange(len(header(17)), len(data))] = chance.randrange(256)
        command = ["report"] if turn % 2 else ["mprof-report", "--traces", "--verbose"]
        tapline(*command, "-", input=bytes(data), text=False)
