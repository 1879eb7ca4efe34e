"""Objects keep their identity through every kind of collection."""

import random

import pytest
from mlpd_writer import Buffer, header
from mono_support import MONO, log, named

pytestmark = pytest.mark.daemon


def live(report, *types):
    return [named(report["alloc"]["types"], name)["live_count"] for name in types]


@pytest.mark.parametrize("how", ["collect", "heapshot"])
def test_live_counts_are_exact_when_a_concurrent_collection_is_cut_short(tapline, assembly, how):
    tapline("run", "-q", "-o", "run.tap", "--", MONO, assembly("Moves"), how)
    for target in "s1", "run.tap":
        assert live(tapline.report(target, "--reports", "alloc"), "Wanted", "Filler", "Chain") == [20000, 15000, 1000001]


def test_so_are_those_of_monos_own_profiler(tapline, assembly):
    report = tapline.report(log(tapline, "alloc,heapshot,maxframes=0", assembly("Moves"), "collect"), "--reports", "alloc")
    assert live(report, "Wanted", "Filler", "Chain") == [20000, 15000, 1000001]


@pytest.mark.parametrize("off", ["alloc", "alloc,gc"])
def test_pinned_objects_stay_live_and_the_dead_have_no_heirs_while_alloc_is_off(tapline, assembly, off):
    report = tapline.profile(MONO, assembly("Moves"), off)
    assert live(report, "System.UInt16[]", "System.Single[]") == [1, 1]
    assert live(report, "Filler") == [1]


def two_collections(chance, buffer, places):
    """Moves the objects twice in one pause, and reports that as SGen does."""
    free = [0x7E00_4000_0000 + 32 * index for index in range(2 * len(places))]
    pending, of_worker = [], []

    def report(move):
        if len(pending) == 32:
            flush()
        pending.append(move)

    def flush():
        while pending:
            buffer.move(*pending.pop(0))

    def collect(worker_share):
        left = []
        for index in chance.sample(range(len(places)), chance.randrange(len(places))):
            left.append(places[index])
            places[index] = free.pop()
            (of_worker.append if chance.random() < worker_share else report)((left[-1], places[index]))
        free.extend(left)
        chance.shuffle(free)

    buffer.phases(1, 6, 7, 0, 8, 9, 6, 7)
    collect(chance.choice([0, 0.1, 0.5, 1]))
    buffer.phases(1, 5, 0)
    collect(0)
    buffer.phases(1, 5)
    for move in reversed(of_worker):
        report(move)
    flush()
    buffer.phases(1, 8)


def test_any_order_that_sgen_reports_is_undone(tapline):
    """Each object has a type of its own, so one that loses its way or takes another's shows."""
    for seed in range(60):
        chance = random.Random(seed)
        count = chance.choice([3, 10, 40, 150])
        types = [Buffer.POINTER_BASE + 16 * (index + 1) for index in range(count)]
        places = [0x7E00_1000_0000 + 32 * index for index in range(count)]
        buffer = Buffer(17)
        for index, (klass, place) in enumerate(zip(types, places)):
            buffer.klass(klass, f"T{index}").vtable(klass).alloc(klass, place, 32)
        two_collections(chance, buffer, places)
        buffer.add(6, 0)
        for klass, place in zip(types[::2], places[::2]):
            buffer.heap_object(klass, place, 32)
        buffer.add(6, 1).phases(1, 9).shutdown()
        (tapline.folder / "made.mlpd").write_bytes(header(17) + bytes(buffer))

        report = tapline.report("made.mlpd", "--reports", "alloc")
        assert live(report, *(f"T{index}" for index in range(count))) == [1 - index % 2 for index in range(count)], seed
        objects = tapline.report("made.mlpd", "--find", "T:T")["history"]["objects"]
        ends = {item["type"]: int(item["events"][-1]["address"], 16) for item in objects}
        assert ends == {f"T{index}": place for index, place in enumerate(places)}, seed
