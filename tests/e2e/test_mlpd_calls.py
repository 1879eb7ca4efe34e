"""Calls are read by a quicker way unless there is a time window. Both must agree."""

import json
import random

import pytest
from mlpd_writer import Buffer, header

pytestmark = pytest.mark.daemon

NODE = Buffer.POINTER_BASE + 0x100
# Some share a cache slot, and the last is too far away for a short delta.
METHODS = [Buffer.POINTER_BASE + 0x1000 + offset for offset in (0, 8, 0x40, 0x2000, 0x4000, 1 << 30, 1 << 58)]
LEAVE, ENTER, UNWIND = 1, 2, 3


def random_buffer(choices, thread, at_ms, open_calls):
    buffer = Buffer(17, thread, at_ms)
    for _ in range(500):
        buffer.after(choices.choice([0, 1, 1, 1, 3, -1]))
        method, roll = choices.choice(METHODS), choices.random()
        if roll < 0.002:
            buffer.thread_event(4).thread_event(2)
        elif roll < 0.005:
            buffer.define(method, f"Again{at_ms} ()")
        elif roll < 0.02:
            buffer.call(choices.choice([LEAVE, UNWIND]), method)
        elif roll < 0.1:
            buffer.alloc(NODE, 0x7E00_0010_0000, 32)
        elif roll < 0.56 or not open_calls:
            open_calls.append(method)
            buffer.call(ENTER, method)
        else:
            buffer.call(LEAVE, open_calls.pop())
    return buffer


@pytest.mark.parametrize("seed", range(4))
def test_random_calls_give_the_same_report_either_way(tapline, seed):
    choices = random.Random(seed)
    start = Buffer(17).thread_event(2).klass(NODE, "Node").vtable(NODE)
    for number, method in enumerate(METHODS):
        start.define(method, f"Method{number} ()")
    threads = {0x7F00_0000_1000: [], 0x7F00_0000_9000: []}
    buffers = [random_buffer(choices, thread, 1000 * turn, calls) for turn in range(1, 9) for thread, calls in threads.items()]
    damaged = bytes(random_buffer(choices, 0x7F00_0001_9000, 9000, []).add(15, 15))
    data = header(17) + bytes(start) + b"".join(map(bytes, buffers)) + damaged
    (tapline.folder / "calls.mlpd").write_bytes(data + bytes(Buffer(17, at_ms=20_000).shutdown()))
    options = "mprof-report", "--traces", "--reports=call,alloc,stats", "calls.mlpd"
    quick = tapline(*options).stdout
    assert "Method0 ()" in quick and "Total calls" in quick
    assert quick == tapline(*options, "--time=0-1000").stdout
    options = "report", "--json", "--traces", "--limit=0", "--reports=calls,stats,timeline", "calls.mlpd"
    quick, plain = (json.loads(tapline(*options, *more).stdout) for more in ([], ["--time=0-1000"]))
    assert len(quick["calls"]["methods"]) >= len(METHODS)
    assert (quick["calls"], quick["stats"]) == (plain["calls"], plain["stats"])


def test_callees_that_share_a_cache_slot_are_told_apart(tapline):
    methods = [Buffer.POINTER_BASE + 0x1000 + 8 * number for number in range(20)]
    buffer = Buffer(17).thread_event(2)
    for number, method in enumerate(methods):
        buffer.define(method, f"Method{number} ()")
    buffer.call(ENTER, methods[0])
    for method in random.Random(1).sample(methods[1:] * 5, 19 * 5):
        buffer.call(ENTER, method).after(1).call(LEAVE, method)
    buffer.call(LEAVE, methods[0]).after(1000).call(ENTER, methods[0]).call(LEAVE, methods[0])
    (tapline.folder / "calls.mlpd").write_bytes(header(17) + bytes(buffer.shutdown()))
    options = "report", "--json", "--limit=0", "--reports=calls,timeline", "calls.mlpd"
    quick, plain = (json.loads(tapline(*options, *more).stdout) for more in ([], ["--time=0-1000"]))
    figures = {item["name"]: (item["calls"], item["self_ns"]) for item in quick["calls"]["methods"]}
    assert all(figures[f"Method{number} ()"] == (5, 5 * 10**6) for number in range(1, 20))
    assert quick["timeline"] == plain["timeline"]
