"""A wait ends when it would have alone, and with the same result, however its thread is stopped."""

import ctypes
import errno
import os
import struct
import subprocess
from pathlib import Path

import pytest
from support import PATIENCE, TAPLINE, functions, state_of, stopped, wait_until
from waits import ENDLESS_MS, Waits

LIMIT_MS = 2000
STOP_AT_MS = 1200


@pytest.fixture
def program(build):
    return build("timed_waits.c")


def assert_alike(profiled, alone):
    """A wait that starts afresh is late by STOP_AT_MS. The kernel's own timers are late by up to 1/8."""
    assert profiled.read() == {name: alone.read()[name] for name in profiled.results}
    # An older kernel refuses some of the calls at once.
    waited = {name: ms for name, ms in profiled.took_ms.items() if alone.took_ms[name] > LIMIT_MS / 2}
    assert len(waited) >= profiled.count - 4
    assert {name: ms for name, ms in waited.items() if not LIMIT_MS - 10 <= ms < LIMIT_MS + STOP_AT_MS / 2} == {}


@pytest.mark.parametrize("env", [{}, {"BALLAST": "1"}], ids=["in place", "image"])
def test_one_heapshot_late_in_the_wait(tapline, program, env):
    waits = Waits(tapline, TAPLINE, "run", "-q", "--", program, LIMIT_MS, env=env)
    alone = Waits(tapline, program, LIMIT_MS)
    waits.reach(STOP_AT_MS)
    assert tapline.json("heapshot", waits.pid)["graph"] == "complete"
    assert_alike(waits, alone)


def test_heapshots_without_pause_while_sampling(tapline, program):
    options = ["--heapshot-every", "20ms", "--cpu-rate", 10000, "--wall"]
    waits = Waits(tapline, TAPLINE, "run", "-q", *options, "--", program, LIMIT_MS, env={"BALLAST": "1"})
    assert_alike(waits, Waits(tapline, program, LIMIT_MS))
    assert len(tapline.report(waits.pid)["heapshots"]) > 1


def send_sample(pid, tid):
    queue_to_thread, number, from_timer, cookie = 297, 33, -2, 0x7A911E5
    info = struct.pack("iii12xq96x", number, 0, from_timer, cookie)
    assert ctypes.CDLL(None).syscall(queue_to_thread, pid, tid, number, info) == 0


def test_a_sample_that_falls_due_during_a_stop(tapline, program):
    daemon = tapline.start_daemon()
    waits = Waits(tapline, TAPLINE, "run", "-q", "--enable", "+cpu", "--", program, LIMIT_MS, env={"BALLAST": "1"})
    alone = Waits(tapline, program, LIMIT_MS)
    tasks = Path(f"/proc/{waits.pid}/task")
    waits.reach(STOP_AT_MS)

    def sample_all_while_held():
        client = tapline.spawn(TAPLINE, "heapshot", waits.pid, stdout=subprocess.DEVNULL)
        while state_of(tasks.parent) != "t" and client.poll() is None:
            pass
        with stopped(daemon.pid):
            held = [int(task.name) for task in tasks.iterdir() if state_of(task) == "t"]
            for tid in held:
                send_sample(waits.pid, tid)
        client.wait(PATIENCE)
        return held

    wait_until(sample_all_while_held)
    assert_alike(waits, alone)


def test_a_sample_within_a_resumed_wait_for_io_uring(tapline, program):
    """That call runs the kernel's CPU timers itself, so their signal can come before it sleeps."""
    names = ["io_uring", "io_uring_submit"]
    waits = Waits(tapline, TAPLINE, "run", "-q", "--enable", "+cpu", "--", program, LIMIT_MS, *names)
    alone = Waits(tapline, program, LIMIT_MS, *names)
    tapline("heapshot", waits.pid)
    for task in Path(f"/proc/{waits.pid}/task").iterdir():
        if task.name != str(waits.pid):
            wait_until(lambda: state_of(task) == "S")
            send_sample(waits.pid, int(task.name))
    assert_alike(waits, alone)


def test_attach_heapshot_and_detach(tapline, program):
    names = ["epoll_wait", "sigtimedwait", "recv", "accept", "terminal", "io_uring_submit", "select", "nanosleep"]
    singles = [Waits(tapline, program, LIMIT_MS, name) for name in names]
    many, alone = Waits(tapline, program, LIMIT_MS), Waits(tapline, program, LIMIT_MS)
    tapline.start_daemon()
    singles[0].reach(STOP_AT_MS)
    script = '"$0" attach --cpu-rate 10000 $1 && "$0" heapshot $1 && "$0" detach $1'
    clients = [tapline.spawn("sh", "-c", script, TAPLINE, waits.pid) for waits in [*singles, many]]
    assert [client.wait(PATIENCE) for client in clients] == [0] * len(clients)
    for waits in *singles, many:
        assert_alike(waits, alone)


def test_input_and_signals_still_end_a_wait(tapline, program):
    profiled = Waits(tapline, TAPLINE, "run", "-q", "--", program, ENDLESS_MS)
    alone = Waits(tapline, program, ENDLESS_MS)
    for _ in range(2):
        tapline("heapshot", profiled.pid)
    assert profiled.end() == alone.end()
    assert max(profiled.took_ms.values()) < ENDLESS_MS


def turns_of(task):
    return int((task / "schedstat").read_text().split()[2])


def test_no_signal_is_lost_between_the_tries_of_a_wait(tapline, program):
    """A Unix socket that is not connected always seems ready, so the agent tries again and again."""
    for _ in range(8):
        waits = Waits(tapline, TAPLINE, "run", "-q", "--", program, ENDLESS_MS, *["connect_unix"] * 30)
        tapline("heapshot", waits.pid)
        wait_until(lambda: all(turns_of(task) > 20 for task in Path(f"/proc/{waits.pid}/task").iterdir() if task.name != str(waits.pid)))
        waits.tell()
        waits.tell()
        assert [waits.process.stdout.readline().split()[1] for _ in range(30)] == [str(-errno.EINTR)] * 30
        waits.tell()


def test_a_wait_keeps_its_stack_after_a_heapshot(tapline, program):
    waits = Waits(tapline, TAPLINE, "run", "-q", "--wall", "--", program, ENDLESS_MS, "recv")
    tapline("heapshot", waits.pid)

    def samples():
        sites = tapline.report(waits.pid)["cpu"]["sites"]
        return sum(site["samples"] for site in sites if "make_wait" in functions(site))

    before = samples()
    wait_until(lambda: samples() > before + 10)


def test_a_thread_can_be_cancelled_in_its_wait(tapline, build):
    waits = Waits(tapline, TAPLINE, "run", "-q", "--", build("cancelled.cpp"))
    tapline("heapshot", waits.pid)
    waits.await_sleep()
    assert waits.process.communicate("\n", timeout=PATIENCE)[0] == "unwound\n"
    assert waits.process.returncode == 0


@pytest.mark.root
@pytest.mark.parametrize("rivals", [0, 3], ids=["idle processor", "busy processor"])
def test_a_thread_whose_filters_are_read(tapline, build, program, rivals):
    waits = Waits(tapline, build("confined.c"), "harmless", program, LIMIT_MS, "epoll_wait")
    alone = Waits(tapline, program, LIMIT_MS, "epoll_wait")
    waits.reach(STOP_AT_MS)
    # A batch task that wakes has to wait for its turn, so it is slow to return to its call.
    os.sched_setscheduler(waits.pid, os.SCHED_BATCH, os.sched_param(0))
    busy = [tapline.spawn("sh", "-c", "while :; do :; done") for _ in range(rivals)]
    for process in waits, *busy:
        os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
    tapline("attach", waits.pid)
    for process in busy:
        process.kill()
    tapline("detach", waits.pid)
    assert_alike(waits, alone)


@pytest.mark.root
def test_a_program_with_another_clock(tapline, program):
    behind = ["unshare", "--time", "--monotonic", 1000, "--fork"]
    waits = Waits(tapline, *behind, program, LIMIT_MS, "epoll_wait")
    alone = Waits(tapline, program, LIMIT_MS, "epoll_wait")
    waits.reach(STOP_AT_MS)
    tapline("attach", waits.pid)
    assert_alike(waits, alone)


@pytest.mark.parametrize("call", ["write", "writev"])
@pytest.mark.parametrize("channel", ["os.pipe()", "[end.detach() for end in socket.socketpair()]"], ids=["pipe", "socket"])
def test_long_writes_are_whole_whenever_they_are_stopped(tapline, call, channel):
    script = f"""
import os, select, socket, threading
reader, writer = {channel}
data = os.urandom(1 << 20)
def check():
    with open(reader, "rb") as stream:
        while chunk := stream.read(len(data)):
            if chunk != data:
                os._exit(2)
threading.Thread(target=check, daemon=True).start()
print(os.getpid(), flush=True)
while not select.select([0], [], [], 0)[0]:
    assert os.{call}(writer, {"data" if call == "write" else "[data[:300000], data[300000:]]"}) == len(data)
os._exit(0)
"""
    process = tapline.spawn(TAPLINE, "run", "-q", "--", "/usr/bin/python3", "-c", script)
    pid = int(process.stdout.readline())
    for _ in range(4):
        assert tapline.json("heapshot", pid)["graph"] != "none"
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("attaches", [False, True], ids=["run", "attach"])
def test_long_calls_that_never_wait_are_whole(tapline, build, attaches):
    behind = [] if attaches else [TAPLINE, "run", "-q", "--cpu-rate", 1000, "--"]
    process = tapline.spawn(*behind, build("long_work.c"))
    pid = int(process.stdout.readline())
    if attaches:
        tapline("attach", pid)
    for _ in range(4):
        assert tapline.json("heapshot", pid)["graph"] != "none"
    assert (process.communicate("", PATIENCE)[0], process.returncode) == ("", 0)


def test_the_others_run_while_a_thread_cannot_be_stopped(tapline, build):
    program = tapline.puppet(build("stuck.c"))
    assert tapline.json("heapshot", program.pid)["graph"] == "complete"
    assert program.finish() == 0
