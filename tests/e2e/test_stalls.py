"""A daemon that is silent holds a run up once, and for no longer than --max-stall."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from link import daemon_behind_link
from support import AGENT, PATIENCE, TAPLINE, Puppet, free_port, stopped, wait_until

pytestmark = pytest.mark.daemon

# Were each of these processes to wait for itself, the test would run out of patience.
SHELL_LOOP = "sh", "-c", "echo; read line; for i in $(seq 500); do /bin/true; done; echo done"
# Python closes the descriptors of its children, and so the hello socket.
PYTHON_LOOP = sys.executable, "-c", "import subprocess\nprint(flush=True); input()\nfor _ in range(100): subprocess.run('true')\nprint('done')"


@pytest.fixture
def tapline(tapline):
    tapline.env["TAPLINE_DEBUG"] = ""
    return tapline


def start(tapline, *arguments):
    return tapline.spawn(TAPLINE, "run", "--max-stall", 1000, *arguments, stderr=subprocess.PIPE)


@pytest.mark.parametrize("loop", [SHELL_LOOP, PYTHON_LOOP], ids=["shell", "python"])
@pytest.mark.parametrize("option, status", [("--leaks", 0), ("--max-peak=1G", 1)])
def test_a_run_waits_once_for_a_stopped_daemon(tapline, loop, option, status):
    daemon = tapline.start_daemon()
    run = start(tapline, option, "--leaks", "--", *loop)
    run.stdout.readline()
    with stopped(daemon.pid):
        output, errors = run.communicate("\n", PATIENCE)
    assert (run.returncode, output) == (status, "done\n") and "did not answer within --max-stall" in errors


def test_a_run_tells_of_the_processes_that_it_missed(tapline, build):
    daemon = tapline.start_daemon()
    script = f"{SHELL_LOOP[2]}; read line; {build('leaky.c')}"
    run = start(tapline, "--max-stall", 2000, "-q", "--", "sh", "-c", script)
    run.stdout.readline()
    with stopped(daemon.pid):
        print(file=run.stdin, flush=True)
        assert run.stdout.readline() == "done\n"
    wait_until(lambda: [session["state"] for session in tapline.sessions()].count("running") == 1)
    assert "some processes were not profiled: the daemon read nothing" in run.communicate("\n", PATIENCE)[1]
    # Once the daemon is back, programs wait for it again.
    report = tapline.report("leaky")
    assert report["session"]["complete"] and report["alloc"]["count"] == 210512


@pytest.mark.parametrize("over_tcp", [False, True])
def test_a_program_starts_and_ends_while_the_daemon_is_stopped(tapline, over_tcp):
    address = f"tcp:127.0.0.1:{free_port()}"
    daemon = tapline.start_daemon("--listen", address)
    with stopped(daemon.pid):
        run = start(tapline, *["--connect", address] * over_tcp, "--", "sh", "-c", "echo ran; exit 7")
        output, errors = run.communicate("", PATIENCE)
    assert (run.returncode, output) == (7, "ran\n") and "not answer" in errors


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_end_that_the_daemon_sees_late_is_dated_back_or_doubted(tapline, puppet, is_killed):
    daemon, started_ns = tapline.start_daemon(), time.monotonic_ns()
    program = tapline.puppet(puppet, "--max-stall", 86400000, env={"TAPLINE_DEBUG": ""})
    wait_until(tapline.sessions)
    with stopped(daemon.pid):
        os.kill(program.pid, signal.SIGKILL) if is_killed else program.tell("exit 0")
        wait_until(lambda: not os.path.exists(f"/proc/{program.pid}"))
        most_ns = time.monotonic_ns() - started_ns
        time.sleep(1.1)
    program.finish()
    session = tapline.report()["session"]
    assert any("may have ended" in text for text in session["warnings"]) == is_killed
    assert is_killed or session["duration_ns"] <= most_ns


def test_a_daemon_that_comes_round_gets_the_program(tapline, puppet):
    with stopped(tapline.start_daemon().pid):
        program = tapline.puppet(puppet, "--max-stall", 1000)
        program.do("hold 3 10")
    report = wait_until(tapline.sessions) and tapline.report()
    assert report["session"]["complete"] and report["alloc"]["live_bytes"] == 30


def test_a_program_runs_unprofiled_if_the_daemon_takes_no_connection(tapline):
    path = tapline.folder / "full.sock"
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as first:
        listener.bind(str(path))
        listener.listen(0)
        first.connect(str(path))
        options = "run", "--max-stall", 0, "--connect", path
        assert "sh is not profiled" in tapline(*options, "--", "sh", "-c", "exit 7", status=7).stderr
        tapline(*options, "--max-peak=1G", "--", "true", status=1)


def test_a_run_does_not_wait_for_a_slow_link_to_drain(tapline, puppet):
    with daemon_behind_link(tapline) as (link, flowing):
        program = tapline.puppet(puppet, "--max-stall", 2000, "--connect", link, stderr=subprocess.PIPE)
        wait_until(tapline.sessions)
        flowing.clear()
        program.do("hold 1000 10")
        assert program.finish() == 0 and "did not answer" in program.process.stderr.read()
        flowing.set()
        wait_until(lambda: tapline.sessions()[0]["state"] == "exited")
        assert tapline.report()["alloc"]["live_bytes"] == 10000


def test_a_stopped_daemon_costs_a_run_no_more_than_max_stall(tapline):
    """One that is merely silent gets two seconds at the start, and two at the end."""
    with stopped(tapline.start_daemon().pid):
        begun = time.monotonic()
        assert tapline("run", "--max-stall", 300, "--", "echo", "ran").stdout == "ran\n"
        assert time.monotonic() - begun < 4


def test_commands_give_up_on_a_stopped_daemon(tapline, puppet):
    daemon = tapline.start_daemon()
    program = Puppet(tapline.spawn(puppet))
    tapline("attach", program.pid)
    with stopped(daemon.pid):
        clients = [tapline.spawn(TAPLINE, name, program.pid, stderr=subprocess.PIPE) for name in ("heapshot", "detach")]
        for client in clients:
            assert f"(pid {daemon.pid}) has been stopped" in client.communicate("", PATIENCE)[1]
            assert client.returncode == 1
        program.do("churn 1000000 8")
    assert program.finish() == 0


def test_processes_that_outlive_their_run_wait_once(tapline):
    daemon = tapline.start_daemon()
    # The shell ends at once, and with it the client, through which such children find the run.
    run = start(tapline, "-q", "--fail-on-leak", "--", "sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh", *PYTHON_LOOP)
    run.stdout.readline()
    run.wait(PATIENCE)
    with stopped(daemon.pid):
        assert run.communicate("\n", PATIENCE)[0] == "done\n"


def test_processes_without_a_run_wait_once(tapline, build):
    daemon = tapline.start_daemon()
    script = f"for i in $(seq 15); do LD_PRELOAD={AGENT} {build('leaky.c')}; done"
    with stopped(daemon.pid):
        assert tapline.spawn("sh", "-c", script, env={"TAPLINE_DEBUG": "small-buffer"}).wait(PATIENCE) == 0
    path = tapline.folder / "tapline" / "agent.sock"
    wait_until(lambda: time.time() - path.stat().st_mtime < 2)
