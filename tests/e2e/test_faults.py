"""Things going wrong around the daemon. The program goes on, and the user is told."""

import contextlib
import fcntl
import json
import os
import random
import resource
import select
import signal
import socket
import subprocess

import pytest
from support import PATIENCE, ROOT, TAPLINED, Puppet, free_port, is_gone, site, stopped, total, wait_until

pytestmark = pytest.mark.daemon
F_SETPIPE_SZ = 1031


def limited(which, value):
    return {"preexec_fn": lambda: resource.setrlimit(which, (value, value))}


@pytest.mark.parametrize("seed", range(6))
def test_the_daemon_dies_or_stops_in_the_middle_of_the_stream(tapline, puppet, seed):
    chance = random.Random(seed)
    program = tapline.puppet(puppet, "--max-stall", "20", "-o", "run.tap")
    daemon = tapline.daemon_pid()
    # Once it has been stored, even a kill leaves the session listed.
    wait_until(lambda: list((tapline.folder / "state").glob("**/s1*")))
    blow = [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP][seed % 3]
    moment = chance.randrange(6)
    for step in range(6):
        program.tell(chance.choice(["churn 400000 9", "hold 50000 9", "thread t", "fork"]))
        if step == moment:
            os.kill(daemon, blow)
        assert program.process.stdout.readline()
    with contextlib.suppress(ProcessLookupError):
        os.kill(daemon, signal.SIGCONT)
    wait_until(lambda: blow == signal.SIGSTOP or is_gone(daemon))
    assert program.finish() == 0
    root = tapline.sessions()[0]
    assert root["pid"] == program.pid
    if blow == signal.SIGSTOP:
        assert wait_until(lambda: (state := tapline.sessions()[0]["state"]) != "running" and state) == "exited"
    else:
        assert (root["state"], root["complete"]) == ("lost", False)
    assert tapline.profile("true")["session"]["complete"]


@pytest.mark.parametrize("seed", range(3))
def test_a_program_killed_at_any_moment_has_whole_figures(tapline, puppet, seed):
    program = tapline.puppet(puppet)
    program.do(f"hold {1000 + seed} 10")
    program.tell("churn 100000000000 24")
    wait_until(lambda: tapline.report()["alloc"]["count"] > 10**seed * 5000)
    os.kill(program.pid, signal.SIGKILL)
    program.finish()
    report = tapline.report()
    churn = site(report, "churn")
    assert report["session"]["complete"] and site(report, "hold")["live_count"] == 1000 + seed
    assert churn["count"] - churn["temporary_count"] == churn["live_count"] <= 1


@pytest.mark.parametrize("way", ["run", "attach"])
def test_by_default_a_program_outwaits_a_stopped_daemon(tapline, puppet, way):
    tapline.env["TAPLINE_DEBUG"] = "small-buffer"
    program = tapline.puppet(puppet) if way == "run" else Puppet(tapline.spawn(puppet))
    if way == "attach":
        tapline("attach", program.pid)
    with stopped(tapline.daemon_pid()):
        assert program.do("churn 1000000 10")
    assert "gap" in tapline.report()["session"]["warnings"][0]


def test_a_program_that_closed_our_socket_does_not_wait_for_a_dead_daemon(tapline, puppet):
    daemon = tapline.start_daemon()
    program = tapline.puppet(puppet, "--max-stall", 86400000)
    program.do("closefrom")
    assert tapline.sessions()[0]["state"] == "running"
    daemon.kill()
    daemon.wait()
    program.tell("churn 1000000 10")
    assert select.select([program.process.stdout], [], [], PATIENCE)[0]


def test_a_full_disk_under_the_recording(tapline, build):
    assert "No space left" in tapline("run", "-q", "-o", "/dev/full", "--", build("known.c"), status=1).stderr
    assert tapline.report()["alloc"]["count"] == 50118


def test_a_recording_that_nothing_reads_is_given_up(tapline, build):
    os.mkfifo(tapline.folder / "pipe")
    with open(os.open(tapline.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        fcntl.fcntl(pipe, F_SETPIPE_SZ, 4096)
        done = tapline("run", "-q", "--max-stall", 60000, "-o", "pipe", "--", build("branches.c"), 5000, status=1)
    assert "nothing read it" in done.stderr and tapline.json("report", "--limit", 1)["alloc"]["count"] == 5000


def test_a_recording_through_a_slow_pipe_is_whole(tapline, build):
    os.mkfifo(tapline.folder / "pipe")
    reader = tapline.spawn("dd", "if=pipe", "of=run.tap", "bs=64", "status=none")
    tapline("run", "-q", "-o", "pipe", "--", build("branches.c"), 30000)
    assert reader.wait(PATIENCE) == 0
    report = tapline.json("report", "--limit", 1, "run.tap")
    assert report["session"]["complete"] and report["alloc"]["count"] == 30000


@pytest.mark.parametrize("cause", ["full", "unusable"])
def test_a_store_that_cannot_be_written(tapline, build, cause):
    if cause == "unusable":
        (tapline.folder / "state").write_text("a file where the folder should be")
    tapline.start_daemon(**limited(resource.RLIMIT_FSIZE, 100) if cause == "full" else {})
    assert tapline.profile(build("known.c"))["alloc"]["count"] == 50118
    wait_until(lambda: "will not outlive" in "".join(tapline.report()["session"]["warnings"]))


@pytest.mark.root
@pytest.mark.parametrize("mount, cause", [("-o ro tmpfs state", "Read-only"), ("-o size=4k tmpfs state", "No space")])
def test_a_store_on_a_disk_that_is_read_only_or_full(tapline, build, mount, cause):
    (tapline.folder / "state").mkdir()
    tapline.start_daemon(behind=["unshare", "--mount", "sh", "-ec", f'mount -t tmpfs {mount}; exec "$0"'])
    assert tapline.profile(build("known.c"))["alloc"]["count"] == 50118
    (warning,) = wait_until(lambda: tapline.report()["session"]["warnings"])
    assert "will not outlive" in warning and cause in warning


def test_a_damaged_stored_session(tapline):
    tapline.profile("true")
    tapline("shutdown")
    path = tapline.folder / "state" / "tapline" / "s1.session"
    path.write_bytes(path.read_bytes()[:-70])
    assert "damaged" in tapline("report", "s1", status=1).stderr
    tapline("rm", "s1")


def test_a_daemon_without_descriptors_recovers(tapline, puppet):
    daemon = tapline.start_daemon(**limited(resource.RLIMIT_NOFILE, 64))
    program = tapline.puppet(puppet)
    tapline.report()
    with contextlib.ExitStack() as held:
        for _ in range(80):
            held.enter_context(tapline.connect())
        wait_until(lambda: len(os.listdir(f"/proc/{daemon.pid}/fd")) == 64)
        program.do("churn 1000000 10")
    assert tapline.report()["alloc"]["count"] == 1000000


def test_two_daemons_that_start_at_once_after_a_stale_socket(tapline):
    (tapline.folder / "tapline").mkdir(0o700)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tapline.folder / "tapline" / "control.sock"))
    daemons = [tapline.spawn(TAPLINED, stderr=subprocess.PIPE) for _ in range(2)]
    (loser,) = wait_until(lambda: [daemon for daemon in daemons if daemon.poll() is not None])
    assert "already listens" in loser.stderr.read()
    assert tapline.daemon_pid() == next(daemon.pid for daemon in daemons if daemon is not loser)


def test_a_client_that_never_reads_holds_nothing_up(tapline, puppet):
    program = tapline.puppet(puppet)
    with tapline.connect() as deaf:
        deaf.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                deaf.send(b'{"jsonrpc":"2.0","id":1,"method":"report"}\n' * 100)
        program.do("churn 1000000 10")
        assert tapline.report()["alloc"]["count"] == 1000000
        tapline("shutdown")


def test_a_forwarder_whose_daemon_is_silent_goes_on_serving(tapline, puppet):
    address = f"tcp:127.0.0.1:{free_port()}"
    daemon = tapline.start_daemon("--listen", address)
    program = tapline.puppet(puppet, "--connect", address, stderr=subprocess.PIPE)
    tapline("status", "--connect", address)
    (forwarder,) = (tapline.folder / "tapline").glob("tcp-*")
    with stopped(daemon.pid), tapline.connect(forwarder.name) as waiting, tapline.connect(forwarder.name) as other:
        for _ in range(8):
            assert program.do("fork") and program.do("exit 0")
        waiting.sendall(b'{"jsonrpc":"2.0","id":1,"method":"ps"}\n')
        other.sendall(b"nonsense\n")
        assert "not JSON" in other.makefile().readline() and not select.select([waiting], [], [], 0)[0]
        assert len(json.loads(waiting.makefile().readline())["result"]["sessions"]) == 1
    assert program.finish() == 0 and "did not answer" in program.process.stderr.read()


@pytest.mark.parametrize("line, code", [(b"x" * (2 << 20), -32600), (b"[" * 100000, -32700)], ids=["long", "deep"])
def test_a_request_past_the_limits_is_refused(tapline, line, code):
    tapline("status")
    with tapline.connect() as connection:
        with contextlib.suppress(OSError):
            connection.sendall(line + b"\n")
        assert json.loads(connection.makefile().readline())["error"]["code"] == code


def test_an_agent_of_another_version(tapline, build):
    done = tapline("run", "-q", "--", build("other_version.c", "-static", ROOT / "src/common/hash.c"))
    assert "another version" in done.stderr


def test_a_socket_path_that_is_too_long(tapline):
    done = tapline("run", "true", env={"XDG_RUNTIME_DIR": str(tapline.folder / ("x" * 120))}, status=1)
    assert "shorter XDG_RUNTIME_DIR" in done.stderr


def test_a_hundred_sessions_at_once(tapline, puppet):
    program = tapline.puppet(puppet)
    program.do("hold 1 10")
    pids = [program.do("fork") for _ in range(100) if program.do("hold 1 10")]
    assert sum(item["state"] == "running" for item in tapline.sessions()) == 101
    assert total(tapline.report(pids[-1])["alloc"]["sites"], "hold", "live_count") == 101
