"""The installed unit and the recipe of docs/fleet.md, under a booted systemd."""

import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from support import PATIENCE, ROOT, site, wait_until

UNITS = Path("/etc/systemd/system")
LOG = Path("/run/app.log")
USER = pwd.getpwnam("www-data")
# The service as its package would install it, before the recipe is applied.
SERVICE = f"""
[Service]
Type=notify
User={USER.pw_name}
ExecStart=/usr/bin/app
StandardOutput=append:{LOG}
StandardError=journal
"""


def recipe(language):
    """The page's first block of code in that language."""
    return re.search(f"^```{language}\n(.*?)^```", (ROOT / "docs" / "fleet.md").read_text(), re.M | re.S)[1]


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=PATIENCE, **options).strip()


def systemctl(*arguments):
    return output("systemctl", *arguments)


def show(name):
    return systemctl("show", "--value", "--property", name, "app.service")


def ask(command, *arguments, **options):
    """Asks the system's daemon, with the installed client."""
    return json.loads(output("tapline", "--connect", "unix:/run/tapline/system.sock", command, "--json", *arguments, **options))


def session():
    return ask("report", "app")["session"]


def log():
    return LOG.read_text().splitlines()


@pytest.fixture(scope="module", autouse=True)
def daemon(build):
    shutil.copy(build("systems/service.c"), "/usr/bin/app")
    output("sh", "-ec", recipe("sh"))
    (UNITS / "app.service.d").mkdir()


@pytest.fixture
def install():
    def write_units(settings="", override=recipe("ini"), **others):
        (UNITS / "app.service.d" / "override.conf").write_text(override)
        for kind, text in {"service": SERVICE + settings, **others}.items():
            (UNITS / f"app.{kind}").write_text(text)
        systemctl("daemon-reload")

    yield write_units
    print(output("journalctl", "--lines=20", "--unit=app", "--unit=taplined"))
    for unit in UNITS / "app.socket", UNITS / "app.service":
        if unit.exists():
            systemctl("stop", unit.name)
            unit.unlink()
    systemctl("reset-failed")
    LOG.unlink(missing_ok=True)


def test_a_service_of_another_user_says_that_it_is_ready_and_is_profiled(install):
    install()
    systemctl("start", "app")
    assert (show("ActiveState"), log()) == ("active", ["started sockets=0 watchdog=0"])
    running = session()
    assert (running["state"], os.stat(f"/proc/{running['pid']}").st_uid) == ("running", USER.pw_uid)
    assert ask("report", "app", user=USER.pw_uid)["session"]["id"] == running["id"]


def test_a_service_that_is_not_sampled_has_exact_figures_and_a_graph(install):
    install(override=re.sub(r"--sample \S+", "", recipe("ini")))
    systemctl("start", "app")
    assert site(ask("report", "--limit", "0", "app"), "hold")["live_bytes"] == 1000
    assert ask("heapshot", "app")["graph"] == "complete"


def test_restart_and_stop_give_the_service_one_sigterm_each(install):
    install()
    systemctl("start", "app")
    first = session()
    systemctl("restart", "app")
    second = session()
    assert (second["state"], second["pid"] != first["pid"]) == ("running", True)
    systemctl("stop", "app")
    assert (show("Result"), log()) == ("success", ["started sockets=0 watchdog=0", f"signal {signal.SIGTERM:d}"] * 2)
    ended = [ask("report", each["id"])["session"] for each in (first, second)]
    assert [(each["state"], each["complete"]) for each in ended] == [("exited", True)] * 2


def test_an_activated_socket_reaches_the_service(install):
    install(socket="[Socket]\nListenStream=/run/app.sock\n")
    systemctl("start", "app.socket")
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        client.connect("/run/app.sock")
        assert int(client.recv(100)) == session()["pid"]
    assert log() == ["started sockets=1 watchdog=0"]


def test_the_watchdog_is_fed_and_its_sigabrt_reaches_the_service(install):
    install("WatchdogSec=10\n")
    systemctl("start", "app")
    started = show("WatchdogTimestampMonotonic")
    wait_until(lambda: show("WatchdogTimestampMonotonic") != started)
    os.kill(session()["pid"], signal.SIGUSR1)
    wait_until(lambda: show("ActiveState") == "failed")
    assert (show("Result"), show("ExecMainStatus")) == ("watchdog", f"{signal.SIGABRT:d}")
    assert log() == ["started sockets=0 watchdog=1", f"signal {signal.SIGUSR1:d}", f"signal {signal.SIGABRT:d}"]


def test_a_restart_of_the_daemon_keeps_the_service_and_its_session(install):
    install()
    systemctl("start", "app")
    before = session()
    systemctl("restart", "taplined")
    assert ask("report", before["id"])["session"]["pid"] == before["pid"]
    systemctl("stop", "app")
    assert (show("Result"), log()[1:]) == ("success", [f"signal {signal.SIGTERM:d}"])
