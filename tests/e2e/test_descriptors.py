"""The agent's descriptors take none of the numbers below a program's soft limit."""

import subprocess
import sys

import pytest
from support import TAPLINE

USE_ALL = """import itertools, os, resource
def use_all():
    try:
        for count in itertools.count():
            os.dup(0)
    except OSError:
        print(count, resource.getrlimit(resource.RLIMIT_NOFILE), flush=True)
if os.fork():
    os.wait()
use_all()"""


@pytest.mark.parametrize("soft", [29, 1024])
def test_a_program_and_its_child_can_open_as_many_files_as_alone(tapline, soft):
    def output(*behind):
        command = ["prlimit", f"--nofile={soft}:2000", *behind, sys.executable, "-c", USE_ALL]
        return subprocess.run(command, env=tapline.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout

    tapline.start_daemon()
    assert output(TAPLINE, "run", "-q", "--") == output() == f"{soft - 3} ({soft}, 2000)\n" * 2
    assert [session["complete"] for session in tapline.sessions()] == [True, True]
