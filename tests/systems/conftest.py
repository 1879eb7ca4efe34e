"""These tests run only inside an emulated system, which they change: see guest."""

import runpy
from pathlib import Path

import pytest
from support import ROOT

shared = runpy.run_path(str(ROOT / "tests" / "e2e" / "conftest.py"))
tapline, build, pytest_configure = shared["tapline"], shared["build"], shared["pytest_configure"]
pytest.register_assert_rewrite("checks", "test_attach")


@pytest.fixture(scope="session", autouse=True)
def emulated_system():
    assert "systemd.run=/src/tests/systems/" in Path("/proc/cmdline").read_text(), "use make test-systems"
    assert Path("/proc/sys/kernel/yama/ptrace_scope").read_text() == "1\n"


@pytest.fixture
def lost(build):
    return build("lost.c")


@pytest.fixture
def servant(build):
    return build("attach/servant.c")
