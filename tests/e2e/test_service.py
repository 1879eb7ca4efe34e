"""The systemd unit, run as systemd would run it, and `run` before a unit's command."""

import os
import signal
import socket
import sys

import pytest
from support import BUILD, PATIENCE, ROOT, TAPLINE

pytestmark = pytest.mark.daemon


def manager_socket(tapline):
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(str(tapline.folder / "notify"))
    manager.settimeout(PATIENCE)
    return manager


def test_the_unit_starts_a_daemon_that_is_ready_when_it_says_so(tapline, puppet):
    unit = (ROOT / "packaging" / "taplined.service").read_text()
    unit = unit.replace("@PREFIX@", str(BUILD)).replace("$TAPLINED_OPTIONS", "--allow-user nobody")
    unit = unit.replace("/run/tapline", str(tapline.folder)).replace("/var/lib", str(tapline.folder / "state"))
    settings = dict(line.split("=", 1) for line in unit.splitlines() if "=" in line and line[0] != "#")
    env = dict(pair.split("=") for pair in settings["Environment"].split())
    with manager_socket(tapline) as manager:
        daemon = tapline.spawn(*settings["ExecStart"].split(), env={**env, "NOTIFY_SOCKET": manager.getsockname()})
        assert manager.recv(100) == b"READY=1"
    program = tapline.puppet(puppet, "--connect", f"unix:{tapline.folder}/system.sock")
    program.do("hold 10 100")
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(PATIENCE) == 0 and not (tapline.folder / "system.sock").exists()
    assert program.do("hold 1 1") and tapline.report("s1")["alloc"]["live_bytes"] == 1000


def test_a_daemon_started_on_demand_does_not_speak_for_the_service(tapline):
    with manager_socket(tapline) as manager:
        tapline("run", "-q", "true", env={"NOTIFY_SOCKET": manager.getsockname()})
        manager.setblocking(False)
        with pytest.raises(BlockingIOError):
            manager.recv(100)


def test_run_hands_over_activated_sockets(tapline):
    service = "echo $$ $LISTEN_PID $WATCHDOG_PID; read line <&3; echo $line"
    unit = f"echo hello > input; LISTEN_PID=$$ WATCHDOG_PID=1 exec {TAPLINE} run -q sh -c '{service}' 3< input"
    pid, listen_pid, watchdog_pid, line = tapline.spawn("sh", "-c", unit).communicate(timeout=PATIENCE)[0].split()
    assert (listen_pid, watchdog_pid, line) == (pid, "1", "hello")


def test_run_hands_over_all_that_names_the_main_process(tapline):
    names = "LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID", "LISTEN_PIDFDID"
    own = "import os, sys; own = [str(os.getpid())] * 3 + [str(os.fstat(os.pidfd_open(os.getpid())).st_ino)]"
    manager = f"{own}; os.environ.update(zip({names}, own)); os.execv(sys.argv[1], sys.argv[1:])"
    service = f"{own}; print(*own); print(*map(os.getenv, {names}))"
    unit = tapline.spawn(sys.executable, "-c", manager, TAPLINE, "run", "-q", "--", sys.executable, "-c", service)
    expected, got = unit.communicate(timeout=PATIENCE)[0].splitlines()
    assert got == expected

    others = dict.fromkeys(names, str(os.getpid() + (1 << 40)))
    got = tapline("run", "-q", "--", sys.executable, "-c", service, env=others).stdout.splitlines()[1]
    assert got.split() == list(others.values())
