"""Programs are recorded again when a daemon comes back."""

import os
import select
import signal
import socket
import struct
import time
from pathlib import Path

import pytest
from mono_support import MONO, MonoPuppet, named
from support import AGENT, NOBODY, PATIENCE, ROOT, TAPLINE, Puppet, free_port, is_gone, site, total, wait_until

GAP = "there is a gap: the daemon was away before this session began, so earlier events and blocks are not known"
FRAME_REJOIN = 13


def stop(tapline, way="kill"):
    daemon = tapline.daemon_pid()
    if way == "shutdown":
        tapline("shutdown")
    else:
        os.kill(daemon, signal.SIGKILL if way == "kill" else signal.SIGTERM)
    wait_until(lambda: is_gone(daemon))


def restart(tapline, way="kill"):
    stop(tapline, way)
    tapline.start_daemon()


def running(tapline, pid):
    return [session for session in tapline.sessions() if (session["pid"], session["state"]) == (pid, "running")]


def next_second():
    """The agent looks for a daemon at its first event in each second of the kernel's coarse clock."""
    coarse = 5
    now = int(time.clock_gettime(coarse))
    wait_until(lambda: int(time.clock_gettime(coarse)) != now)


def resume(tapline, program, line="churn 1 1"):
    """One event is enough."""
    next_second()
    (session,) = await_session(tapline, program.do(line))
    return session


def await_session(tapline, pid):
    return wait_until(lambda: [session for session in running(tapline, pid) if GAP in session["warnings"]])


def stays_away(tapline, program):
    for _ in range(2):
        next_second()
        assert program.do("churn 20000 1") == program.pid
    return not running(tapline, program.pid)


def attached(tapline, *command):
    program = Puppet(tapline.spawn(*command))
    tapline("attach", program.pid)
    return program


@pytest.mark.daemon
@pytest.mark.parametrize("way", ["kill", "terminate", "shutdown"])
def test_one_event_brings_a_program_back(tapline, puppet, way):
    program = tapline.puppet(puppet)
    program.do("hold 1000 10")
    restart(tapline, way)
    session = resume(tapline, program, "hold 1 50")
    program.do("hold 6 50")
    program.do("free 1002")
    program.do("hold 3 50")
    report = tapline.report(session["id"])
    assert not report["session"]["complete"] and report["session"]["warnings"] == [GAP]
    assert [total(report["alloc"]["sites"], "hold", field) for field in ("count", "live_bytes")] == [10, 150]
    assert len(os.listdir(f"/proc/{program.pid}/task")) == 1
    assert program.finish() == 0


def test_a_program_that_has_closed_the_agents_socket(tapline, puppet):
    program = tapline.puppet(puppet)
    program.do("closefrom")
    tapline.report()
    restart(tapline)
    resume(tapline, program)


def test_a_hello_that_the_daemon_never_read(tapline, puppet):
    program = tapline.puppet(puppet)
    daemon = tapline.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    program.do(f"exec {puppet}")
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: is_gone(daemon))
    tapline.start_daemon()
    resume(tapline, program)


def test_classes_and_sampling_carry_over(tapline, puppet):
    program = tapline.puppet(puppet, "--paused", "--sample", "4K")
    tapline("enable", program.pid, "locks")
    restart(tapline)
    session = resume(tapline, program)
    assert (session["enabled"], session["sample_bytes"]) == (["locks"], 4096)
    stop(tapline)
    program.do("disable locks")
    program.do("enable alloc")
    tapline.start_daemon()
    assert resume(tapline, program)["enabled"] == ["alloc"]


def test_pools_are_defined_anew(tapline, puppet):
    program = tapline.puppet(puppet)
    program.do("pool 3 8")
    for _ in range(2):
        restart(tapline)
        session = resume(tapline, program)
    program.do("pool 5 8")
    (pool,) = tapline.report(session["id"])["alloc"]["pools"]
    assert (pool["name"], pool["count"]) == ("arena", 5)


@pytest.mark.parametrize("how", ["fork", "exec"])
def test_a_process_that_starts_while_the_daemon_is_away(tapline, puppet, how):
    program = tapline.puppet(puppet)
    stop(tapline)
    child = program.do("fork")
    if how == "exec":
        program.do(f"exec {puppet}")
    tapline.start_daemon()
    session = resume(tapline, program, "hold 4 10")
    assert (session["pid"], session["warnings"]) == (child, [GAP])
    assert site(tapline.report(session["id"]), "hold")["count"] == 4


def test_a_run_keeps_its_key_and_its_root(tapline, puppet):
    program = tapline.puppet(puppet)
    key = int(Path(f"/proc/{program.pid}/environ").read_text().partition(",run=")[2].partition(",")[0])
    restart(tapline)
    root = resume(tapline, program)
    (child,) = running(tapline, program.do("fork"))
    run = tapline.report()["session"]
    assert (run["id"], run["pid"], run["complete"]) == (child["run"], root["pid"], False)
    tapline("shutdown")
    for session in root, child:
        assert struct.pack("Q", key) in (tapline.folder / f"state/tapline/{session['id']}.session").read_bytes()


def test_an_agent_loaded_by_hand_starts_no_daemon_again(tapline, puppet):
    program = Puppet(tapline.spawn(puppet, env={"LD_PRELOAD": str(AGENT)}))
    stop(tapline, "shutdown")
    next_second()
    program.do("churn 20000 1")
    child = program.do("fork")
    assert not (tapline.folder / "tapline/agent.sock").exists()
    tapline.start_daemon()
    assert resume(tapline, program)["pid"] == child


def test_no_gate_passes(tapline, puppet):
    program = tapline.puppet(puppet, "--fail-on-leak")
    restart(tapline)
    session = resume(tapline, program)
    assert program.finish() == 1
    assert "incomplete" in tapline("diff", "--fail-over", "1G", session["id"], session["id"], status=1).stderr


def test_restarts_use_up_nothing(tapline, puppet):
    def holdings():
        status = dict(line.split(":") for line in Path(f"/proc/{program.pid}/status").read_text().splitlines())
        return status["VmSize"], len(os.listdir(f"/proc/{program.pid}/fd"))

    program = tapline.puppet(puppet)
    seen = []
    for _ in range(4):
        restart(tapline)
        resume(tapline, program)
        program.do("thread worker")
        program.do("churn 50000 1")
        seen.append(holdings())
    assert seen[1] == seen[2] == seen[3]


@pytest.mark.parametrize(
    "way, options, function",
    [("threads", ["--enable", "alloc,locks,cpu"], "work"), ("handler", [], "map_a_page"), ("fiber", [], "in_fiber"), ("spin", ["--enable", "cpu"], "spin")],
)
def test_from_anywhere_in_a_program(tapline, build, way, options, function):
    program = Puppet(tapline.spawn(TAPLINE, "run", "-q", *options, "--", build("restless.c"), way))
    for how in "kill", "shutdown":
        restart(tapline, how)
        (session,) = await_session(tapline, program.pid)
        wait_until(lambda: f'"{function}"' in tapline("report", "--json", session["id"]).stdout)
    assert program.do("") == program.pid and program.finish() == 0


@pytest.mark.parametrize("start", ["run", "attach"])
def test_a_filter_that_forbids_looking(tapline, build, start):
    restless = build("restless.c")
    program = tapline.puppet(restless) if start == "run" else attached(tapline, restless)
    stop(tapline)
    program.do("confine")
    tapline.start_daemon()
    assert stays_away(tapline, program)


def test_an_attached_program_comes_back_until_it_is_detached(tapline, puppet):
    program = attached(tapline, puppet)
    restart(tapline)
    session = resume(tapline, program)
    assert session["since_attach"]
    tapline("detach", session["id"])
    restart(tapline)
    assert stays_away(tapline, program)


def test_an_attach_for_a_time_does_not_come_back(tapline, puppet):
    program = Puppet(tapline.spawn(puppet))
    client = tapline.spawn(TAPLINE, "attach", "--duration", "1h", program.pid)
    wait_until(lambda: running(tapline, program.pid))
    wait_until(lambda: Path(f"/proc/{client.pid}/syscall").read_text().startswith("271 "))  # ppoll
    client.kill()
    restart(tapline)
    assert stays_away(tapline, program)


@pytest.mark.parametrize("has_resumed", [False, True])
def test_attach_takes_over(tapline, puppet, has_resumed):
    program = tapline.puppet(puppet)
    assert "started with Tapline's agent" in tapline("attach", program.pid, status=1).stderr
    restart(tapline)
    earlier = has_resumed and resume(tapline, program)
    for count in 5, 7:
        session = tapline.json("attach", program.pid)["session"]
        program.do(f"hold {count} 10")
        tapline("detach", session["id"])
        program.do("hold 1 10")
        report = tapline.report(session["id"])
        assert report["session"]["complete"] and site(report, "hold")["count"] == count
    assert not earlier or tapline.report(earlier["id"])["session"]["state"] == "detached"
    assert program.finish() == 0


def hellos_at(listener):
    """Reads and drops what has come, as a daemon does with a hello that it does not know."""
    hellos = []
    while select.select([listener], [], [], 0)[0]:
        with listener.accept()[0] as connection:
            connection.settimeout(PATIENCE)
            hellos.append(connection.recv(1 << 16))
    return [hello for hello in hellos if hello]


def stand_in_for_daemon(tapline, program):
    settings = Path(f"/proc/{program.pid}/environ").read_text().partition(",socket=")[2]
    stop(tapline, "shutdown")
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(settings.partition("\0")[0])
    return listener


def test_a_daemon_that_refuses_is_asked_ever_less(tapline, puppet):
    program = tapline.puppet(puppet)
    hellos = []
    with stand_in_for_daemon(tapline, program) as listener:
        listener.listen()
        began = time.monotonic()
        for _ in range(5):
            next_second()
            program.do("churn 1 1")
            hellos += hellos_at(listener)
    # After 0, 2, 6 and 14 seconds. Version 0.3.0 takes no frame of this kind.
    assert 1 <= len(hellos) <= int(time.monotonic() - began + 2).bit_length() - 1
    assert {struct.unpack_from("H", hello, 6) for hello in hellos} == {(FRAME_REJOIN,)}


def test_a_daemon_refuses_the_agent_of_another_release(tapline, build):
    done = tapline("run", "-q", "--", build("other_version.c", "-static", ROOT / "src/common/hash.c"), "rejoin")
    assert "another version" in done.stderr


@pytest.mark.root
def test_another_users_daemon_gets_nothing(tapline, puppet):
    program = tapline.puppet(puppet)
    with stand_in_for_daemon(tapline, program) as listener:
        os.seteuid(NOBODY.pw_uid)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        next_second()
        program.do("churn 1 1")
        program.do("fork")
        assert select.select([listener], [], [], 0)[0] and not hellos_at(listener)


@pytest.mark.parametrize("way", ["kill", "shutdown"])
def test_a_program_on_mono(tapline, assembly, way):
    program = MonoPuppet(tapline.spawn(TAPLINE, "run", "-q", "--", MONO, assembly("Puppet")))
    threads = len(os.listdir(f"/proc/{program.pid}/task"))
    for _ in range(2):
        program.do("keep 100")
        restart(tapline, way)
        (session,) = await_session(tapline, program.pid)
        program.do("keep 30")
        report = tapline.report(session["id"])
        assert not report["session"]["complete"]
        assert named(report["alloc"]["types"], "Item")["count"] == 30
    tapline("heapshot", session["id"])
    wait_until(lambda: len(os.listdir(f"/proc/{program.pid}/task")) == threads)
    assert program.finish() == 0


def test_a_session_is_replaced_while_the_program_is_in_system(tapline, puppet):
    os.mkfifo(tapline.folder / "go")
    program = attached(tapline, puppet)
    program.tell("system echo 0; read line < go")
    assert program.process.stdout.readline() == "0\n"
    tapline("detach", program.pid)
    tapline("attach", program.pid)
    before = Path(f"/proc/{program.pid}/maps").read_text().count("memfd:tapline")
    (tapline.folder / "go").write_text("\n")
    assert program.answer() == program.pid
    assert Path(f"/proc/{program.pid}/maps").read_text().count("memfd:tapline") >= before
    program.do("hold 5 100")
    assert total(tapline.report(program.pid)["alloc"]["sites"], "hold", "live_bytes") == 500
    assert program.finish() == 0


def test_the_default_target_is_the_resumed_run_even_if_its_first_process_is_idle(tapline, puppet):
    program = tapline.puppet(puppet)
    child = program.do("fork")
    restart(tapline)
    session = resume(tapline, program, "hold 3 50")
    report = tapline.report()
    assert (session["pid"], report["session"]["id"]) == (child, session["run"])
    assert total(report["alloc"]["sites"], "hold", "live_bytes") == 150


@pytest.mark.daemon
def test_a_daemon_on_tcp_that_comes_back(tapline, puppet):
    address = f"tcp:127.0.0.1:{free_port()}"
    tapline.start_daemon("--listen", address)
    program = tapline.puppet(puppet, "--connect", address)
    wait_until(lambda: running(tapline, program.pid))
    stop(tapline)
    tapline.start_daemon("--listen", address)
    (session,) = wait_until(lambda: running(tapline, program.do("churn 1 1")))
    program.do("hold 3 50")
    report = tapline.report(session["id"])
    assert GAP in report["session"]["warnings"]
    assert total(report["alloc"]["sites"], "hold", "live_bytes") == 150
