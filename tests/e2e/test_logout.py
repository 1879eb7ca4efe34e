"""The runtime folder goes at logout, and comes back at the next login."""

import shutil
import socket

import pytest
from support import is_gone, stopped, wait_until

pytestmark = pytest.mark.daemon


@pytest.fixture
def runtime(tapline):
    folder = tapline.folder / "run"
    folder.mkdir()
    tapline.env["XDG_RUNTIME_DIR"] = str(folder)
    return folder


def test_an_idle_daemon_leaves(tapline, runtime):
    tapline.profile("true")
    daemon = tapline.daemon_pid()
    shutil.rmtree(runtime)
    wait_until(lambda: is_gone(daemon))
    runtime.mkdir()
    assert [session["name"] for session in tapline.sessions()] == ["true"]


def test_a_busy_daemon_is_reached_again(tapline, runtime, puppet):
    program = tapline.puppet(puppet)
    daemon = tapline.daemon_pid()
    with stopped(daemon):
        shutil.rmtree(runtime)
    program.do("hold 3 10")
    runtime.mkdir()
    wait_until((runtime / "tapline" / "agent.sock").exists)
    assert tapline.daemon_pid() == daemon and tapline.report()["alloc"]["live_bytes"] == 30


def test_a_daemon_leaves_its_successor_alone(tapline, runtime, puppet):
    program = tapline.puppet(puppet)
    first = tapline.daemon_pid()
    with stopped(first):
        shutil.rmtree(runtime / "tapline")
        tapline.sessions()
        second = tapline.daemon_pid()
    assert program.finish() == 0
    wait_until(lambda: is_gone(first))
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(str(runtime / "tapline" / "agent.sock"))
    assert tapline.daemon_pid() == second != first
