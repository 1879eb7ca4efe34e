"""Whatever happens to the daemon or a client while threads are held, the program goes on unharmed."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import PATIENCE, TAPLINE, is_gone, state_of, stopped, tracer_of, wait_until
from waits import ENDLESS_MS, Waits

ROUNDS = 8
EPOLL_WAIT = 232
IMPATIENT = ["--max-stall", 100]
IMAGE = {"BALLAST": "1"}


@pytest.fixture
def program(build):
    return build("timed_waits.c")


@pytest.fixture
def alone(tapline, program):
    return Waits(tapline, program, ENDLESS_MS).end()


def children_of(pid):
    return subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, text=True).stdout.split()


def is_free(pid):
    return all(state_of(task) != "t" for task in Path(f"/proc/{pid}/task").iterdir()) and not tracer_of(pid)


def catch(tapline, pid, *command):
    """Starts a client. Returns it and the tracer while that has the program, or with 0 if too late."""
    client = tapline.spawn(TAPLINE, *command, pid, stderr=subprocess.DEVNULL)
    while not (tracer := tracer_of(pid)) and client.poll() is None:
        pass
    return client, tracer


def moments():
    chance = random.Random(7)
    return [0, *(chance.random() ** 2 * 0.01 for _ in range(ROUNDS - 1))]


@contextlib.contextmanager
def freezer(version, pid):
    """Puts the process in a cgroup of its own, and gives a context in which that is frozen."""
    unified = Path("/sys/fs/cgroup/unified")
    root = unified if unified.exists() else unified.parent
    control, on, off = "cgroup.freeze", "1", "0"
    if version == 1:
        root, control, on, off = Path("/sys/fs/cgroup/freezer"), "freezer.state", "FROZEN", "THAWED"
    mark = ":freezer:" if version == 1 else "0::"
    root /= re.search(f"{mark}/(.*)", Path("/proc/self/cgroup").read_text())[1]
    group = root / f"tapline-test-{pid}"
    group.mkdir()

    @contextlib.contextmanager
    def frozen(_):
        (group / control).write_text(on)
        try:
            yield
        finally:
            (group / control).write_text(off)

    try:
        (group / "cgroup.procs").write_text(str(pid))
        yield frozen
    finally:
        for member in (group / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                (root / "cgroup.procs").write_text(member)
        group.rmdir()


def survive_heapshots(tapline, program, env, daemon, halted):
    waits = Waits(tapline, TAPLINE, "run", "-q", *IMPATIENT, "--", program, ENDLESS_MS, env=env)
    for moment in moments()[: ROUNDS // 2]:
        client, _ = catch(tapline, waits.pid, "heapshot")
        time.sleep(moment)
        with halted(daemon.pid):
            wait_until(lambda: is_free(waits.pid) and not children_of(waits.pid))
        client.wait(PATIENCE)
    assert tapline.json("heapshot", waits.pid)["graph"] != "none"
    return waits.end()


@pytest.mark.parametrize("env", [{}, IMAGE], ids=["in place", "image"])
def test_a_daemon_that_is_stopped_in_a_heapshot(tapline, program, alone, env):
    assert survive_heapshots(tapline, program, env, tapline.start_daemon(), stopped) == alone


def has_cgroups(version):
    files = ["freezer/tasks"] if version == 1 else ["cgroup.procs", "unified/cgroup.procs"]
    return any(os.access(f"/sys/fs/cgroup/{name}", os.W_OK) for name in files)


@pytest.mark.root
@pytest.mark.parametrize("version", [version for version in (1, 2) if has_cgroups(version)])
def test_a_daemon_that_is_frozen_in_a_heapshot(tapline, program, alone, version):
    daemon = tapline.start_daemon()
    with freezer(version, daemon.pid) as frozen:
        assert survive_heapshots(tapline, program, IMAGE, daemon, frozen) == alone


def test_a_daemon_that_is_killed_in_a_heapshot(tapline, program, alone):
    for moment in moments():
        daemon = tapline.start_daemon()
        waits = Waits(tapline, TAPLINE, "run", "-q", "--", program, ENDLESS_MS, env=IMAGE)
        _, tracer = catch(tapline, waits.pid, "heapshot")
        time.sleep(moment)
        os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()
        wait_until(lambda: not tracer or is_gone(tracer))
        assert is_free(waits.pid) and not children_of(waits.pid)
        assert waits.end() == alone


def halt_tracer(tapline, pid, *command):
    """Returns a client whose tracer has been stopped while it had the program."""
    while True:
        client, tracer = catch(tapline, pid, *command)
        with contextlib.suppress(ProcessLookupError):
            if tracer:
                os.kill(tracer, signal.SIGSTOP)
                return client
        if command[0] == "attach":
            client.wait(PATIENCE)
            tapline("detach", pid)


@pytest.mark.parametrize("command", ["heapshot", "attach"])
def test_a_tracer_that_is_stopped(tapline, program, command):
    behind = [TAPLINE, "run", "-q", *IMPATIENT, "--"] * (command == "heapshot")
    waits = Waits(tapline, *behind, program, ENDLESS_MS, "poll", "nanosleep", env=IMAGE)
    halt_tracer(tapline, waits.pid, command).wait(PATIENCE)
    assert is_free(waits.pid) and not children_of(waits.pid)
    assert waits.end() == {"poll": -4, "nanosleep": -4}


def test_a_client_that_is_stopped_or_killed(tapline, program):
    waits = Waits(tapline, program, ENDLESS_MS, "epoll_wait")
    tapline("status")
    for moment, number in zip(moments(), [signal.SIGSTOP, signal.SIGKILL] * ROUNDS):
        for command in "attach", "detach":
            client, tracer = catch(tapline, waits.pid, command)
            time.sleep(moment / 4)
            client.send_signal(number)
            wait_until(lambda: not tracer or is_gone(tracer))
            assert is_free(waits.pid)
            client.send_signal(signal.SIGCONT)
            client.wait(PATIENCE)
    waits.await_sleep()
    assert Path(f"/proc/{waits.pid}/syscall").read_text().split()[0] == str(EPOLL_WAIT)


def test_a_daemon_that_is_stopped_in_an_exit_scan(tapline, program):
    daemon = tapline.start_daemon()
    waits = Waits(tapline, TAPLINE, "run", *IMPATIENT, "--", program, ENDLESS_MS, stderr=subprocess.DEVNULL)
    waits.process.stdin.close()
    with contextlib.suppress(OSError):
        while not tracer_of(waits.pid) and not is_gone(waits.pid):
            pass
    with stopped(daemon.pid):
        wait_until(lambda: is_gone(waits.pid))
    assert waits.process.wait(PATIENCE) == 0
