"""A signal that is sent to `run` reaches the program, once, and the terminal's keys work as usual."""

import ctypes
import os
import resource
import select
import signal
import sys
from pathlib import Path

import pytest
from screen import Screen
from support import PATIENCE, TAPLINE, is_gone, state_of, wait_until

CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
LAST = signal.SIGRTMAX  # pending signals are taken in the order of their numbers


def queue(pid, number, value):
    assert ctypes.CDLL(None).sigqueue(pid, number, ctypes.c_long(value)) == 0


def state(pid):
    return state_of(Path(f"/proc/{pid}"))


def children(pid):
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


class Receiver:
    """tests/programs/signals.c under `run`, as a shell's job is: in a group of its own."""

    def __init__(self, tapline, *command, behind=(), **options):
        options = {"start_new_session": False, "preexec_fn": os.setpgrp, "text": False, "bufsize": 0, **options}
        self.run = tapline.spawn(*behind, TAPLINE, "run", "-q", "--", *command, **options)
        (self.pid,) = self.read()

    def read(self):
        assert select.select([self.run.stdout], [], [], PATIENCE)[0], "no signal came"
        return tuple(map(int, self.run.stdout.readline().split()))

    def has_no_more(self):
        queue(self.run.pid, LAST, 77)
        return self.read() == (LAST, 77)


@pytest.fixture
def program(build):
    return build("signals.c")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_arrives_once(tapline, program, send):
    receiver = Receiver(tapline, program)
    for number in CATCHABLE:
        send(receiver.run.pid, number)
        assert receiver.read() == (number, 0) and receiver.has_no_more(), number


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_those_that_libc_keeps_do_not_orphan_the_program(tapline, send):
    def prepare():
        os.setpgrp()
        # posix_spawn may have left them ignored in some ancestor.
        set_action = 13
        for number in 32, 33:
            ctypes.CDLL(None).syscall(set_action, number, bytes(32), None, 8)

    receiver = Receiver(tapline, "sh", "-c", "echo $$; read line", preexec_fn=prepare)
    # The agent has a handler for the first, which carries its samples.
    send(receiver.run.pid, 33)
    send(receiver.run.pid, 32)
    assert receiver.run.wait(PATIENCE) == -32 and is_gone(receiver.pid)


def test_one_for_the_group_does_not_hide_the_next_for_run(tapline, program):
    receiver = Receiver(tapline, program)
    for send in [os.killpg, os.kill] * 20:
        send(receiver.run.pid, signal.SIGHUP)
        assert receiver.read() == (signal.SIGHUP, 0) and receiver.has_no_more()


def test_one_for_every_process_of_taplines_file_is_passed_on(tapline, program):
    """As by killall or start-stop-daemon with a path."""
    receiver = Receiver(tapline, program)
    (witness,) = children(receiver.run.pid) - {receiver.pid}
    # An answer shows that the witness has started.
    os.killpg(receiver.run.pid, signal.SIGHUP)
    assert receiver.read() == (signal.SIGHUP, 0) and receiver.has_no_more()
    for pid in witness, receiver.run.pid:
        if Path(f"/proc/{pid}/exe").samefile(TAPLINE) or "tapline" in Path(f"/proc/{pid}/cmdline").read_text():
            os.kill(pid, signal.SIGTERM)
    assert receiver.read() == (signal.SIGTERM, 0) and receiver.has_no_more()


def test_real_time_signals_keep_their_values_and_their_order(tapline, program):
    receiver = Receiver(tapline, program)
    for value in range(1, 100):
        queue(receiver.run.pid, signal.SIGRTMIN + 1, value)
    assert [receiver.read() for _ in range(1, 100)] == [(signal.SIGRTMIN + 1, value) for value in range(1, 100)]


def test_one_that_was_blocked_or_ignored_at_the_start_is_passed_on(tapline, program):
    def prepare():
        os.setpgrp()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    receiver = Receiver(tapline, program, preexec_fn=prepare)
    for number in signal.SIGTERM, signal.SIGHUP:
        receiver.run.send_signal(number)
        assert receiver.read() == (number, 0)


def test_a_program_that_has_left_the_group_still_gets_its_signals(tapline, program):
    receiver = Receiver(tapline, "setsid", program, signal.SIGTERM.value)
    os.killpg(receiver.run.pid, signal.SIGTERM)
    assert receiver.run.wait(PATIENCE) == -signal.SIGTERM


def test_what_the_program_sends_does_not_come_back(tapline, program):
    parent = "import os, signal, subprocess, sys; signal.signal(10, lambda *_: os.write(1, b'0 0\\n')); subprocess.run(sys.argv[1:])"
    receiver = Receiver(tapline, program, behind=(sys.executable, "-c", parent))
    (run,) = children(receiver.run.pid)
    for value, expected in (-1, [(0, 0)]), (-2, [(0, 0), (signal.SIGUSR1, 0)]):
        queue(run, signal.SIGUSR1, value)
        assert sorted(receiver.read() for _ in expected) == expected
        queue(run, LAST, 77)
        assert receiver.read() == (LAST, 77)


def test_a_watchdog_aborts_the_program(tapline, program):
    receiver = Receiver(tapline, program, signal.SIGABRT.value)
    resource.prlimit(receiver.pid, resource.RLIMIT_CORE, (0, 0))
    started = children(receiver.run.pid)
    receiver.run.send_signal(signal.SIGABRT)
    assert receiver.run.wait(PATIENCE) == -signal.SIGABRT
    assert all(map(is_gone, started)) and tapline.report()["session"]["signal"] == signal.SIGABRT


def test_a_fault_of_run_ends_run_alone(tapline, program, build):
    """The library makes the wait of `run` fault."""
    for fault, number in ("__builtin_trap()", signal.SIGILL), ("*(volatile int *)0 = 0", signal.SIGSEGV), ("abort()", signal.SIGABRT):
        source = tapline.folder / f"fault{number.value}.c"
        source.write_text(f"void abort(void); int waitid(void) {{ {fault}; return 0; }}")
        library = build(source, "-shared", "-fPIC")
        receiver = Receiver(tapline, program, behind=("prlimit", "--core=0", "env", f"LD_PRELOAD={library}"))
        try:
            assert receiver.run.wait(PATIENCE) == -number
            queue(receiver.pid, LAST, 77)
            assert receiver.read() == (LAST, 77)
        finally:
            os.kill(receiver.pid, signal.SIGKILL)


@pytest.mark.parametrize("stop", [(os.kill, signal.SIGTSTP), (os.killpg, signal.SIGTSTP), (os.killpg, signal.SIGSTOP)])
@pytest.mark.parametrize("resume", [os.kill, os.killpg])
def test_run_stops_and_goes_on_with_the_program(tapline, program, stop, resume):
    receiver = Receiver(tapline, program, signal.SIGTSTP.value)
    send, number = stop
    everyone = children(receiver.run.pid) if number == signal.SIGSTOP else {receiver.pid}
    for _ in range(3):
        send(receiver.run.pid, number)
        wait_until(lambda: all(state(pid) == "T" for pid in {receiver.run.pid, *everyone}))
        resume(receiver.run.pid, signal.SIGCONT)
        assert receiver.read() == (signal.SIGCONT, 0) and receiver.has_no_more()


@pytest.fixture
def screen(tapline):
    terminal = Screen(tapline)
    yield terminal
    terminal.close()


def test_the_keys_of_a_terminal(screen, program):
    # A short name, since the end of a wrapped line could pass for the pid.
    (screen.folder / "signals").symlink_to(program)
    screen.type(f"tapline run -q ./signals {signal.SIGTSTP.value} {signal.SIGTERM.value}")
    screen.wait(r"^\d+$")
    screen.press("C-c", then="2 0$")
    screen.press("C-z", then="Stopped")
    screen.type("fg")
    screen.wait("18 0$")
    screen.press("C-\\", then="3 0$")
    screen.press("C-z", then="Stopped(?s:.*)Stopped")
    assert [screen.text().count(f"{number} 0\n") for number in (2, 18, 3)] == [1, 1, 1]
    screen.type("kill %1")
    wait_until(lambda: screen.press("Enter") or "Terminated" in screen.text())


@pytest.mark.parametrize("name", ["TSTP", "STOP"])
def test_a_program_that_stops_itself_gives_the_terminal_back(screen, name):
    screen.type(f"tapline run -q -- sh -c 'kill -{name} $$; echo went $((6 * 7))'")
    screen.wait("Stopped")
    screen.type("fg")
    screen.wait("went 42")


def test_under_the_dashboard_too(screen, tapline):
    screen.type("ulimit -c 0")
    screen.start("tapline", "run", "-q", "--top", "--", "sleep", 1000)
    screen.press("C-z", then="Stopped")
    assert screen.flag("alternate_on") == "0"
    screen.start("fg")
    os.kill(tapline.sessions()[-1]["ppid"], signal.SIGABRT)
    wait_until(lambda: tapline.sessions()[-1]["signal"] == signal.SIGABRT)
    screen.wait("Aborted")


@pytest.mark.parametrize("starter", ["timeout 100", "perl -e 'setpgrp; exec @ARGV'"])
def test_a_program_that_makes_a_group_keeps_the_terminal(screen, starter):
    screen.type(f"stty tostop; tapline run -- {starter} sed s/x/y/")
    screen.type("x1")
    screen.wait("^y1$")
    screen.press("C-z", then="Stopped")
    screen.type("fg")
    screen.wait("Stopped(?s:.*)fg\n.*sed")
    screen.type("x2")
    screen.wait("^y2$")
    # With tostop, `run` can write its summary only once it has the terminal again.
    screen.press("C-d")
    screen.type("echo status $?")
    screen.wait("status 0$")


def test_a_program_with_its_own_group_can_start_in_the_background(screen):
    screen.type("set -b; tapline run -q -- perl -pe 'BEGIN { setpgrp } s/x/y/' &")
    screen.wait("Stopped")
    screen.type("fg")
    screen.wait("fg\n.*perl")
    screen.type("x1")
    screen.wait("^y1$")


def test_an_interactive_shell_has_job_control(screen):
    screen.type("PS1='inner ' tapline run -q -- bash --norc")
    screen.wait("^inner$")
    screen.type("sed s/x/y/")
    screen.type("x1")
    screen.wait("^y1$")
    screen.press("C-c", then="inner(?s:.*)y1(?s:.*)^inner$")
    screen.type("exit 7")
    screen.type("echo status $?")
    screen.wait("status 7$")


def test_the_dashboard_keeps_the_terminal_from_such_a_program(screen):
    screen.start("tapline", "run", "-q", "--top", "--", "timeout", 100, "sleep", 100)
    screen.press("C-z", then="Stopped")
    screen.start("fg")
    screen.press("q")
    wait_until(lambda: screen.flag("alternate_on") == "0")


def test_a_pager_after_such_a_program_keeps_the_terminal(screen):
    screen.type("tapline run -q -- timeout 100 echo go | (read word; echo $word on; sed s/x/y/ </dev/tty)")
    screen.wait("^go on$")
    screen.type("x1")
    screen.wait("^y1$")


def test_one_for_the_job_reaches_all_of_the_group_that_the_program_made(tapline, program):
    receiver = Receiver(tapline, "perl", "-e", "setpgrp; $SIG{HUP} = sub {}; system @ARGV", program)
    try:
        os.killpg(receiver.run.pid, signal.SIGHUP)
        assert receiver.read() == (signal.SIGHUP, 0)
    finally:
        os.kill(receiver.pid, signal.SIGKILL)
