"""The agent's descriptors take none of the numbers below a program's soft limit."""

import functools
import resource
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


@pytest.mark.parametrize("soft, hard", [(29, 100), (29, 2000), (1024, 2000)])
def test_a_program_and_its_child_can_open_as_many_files_as_alone(tapline, soft, hard):
    def output(*behind):
        command = ["prlimit", f"--nofile={soft}:{hard}", *behind, sys.executable, "-c", USE_ALL]
        return subprocess.run(command, env=tapline.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout

    tapline.start_daemon()
    assert output(TAPLINE, "run", "-q", "--") == output() == f"{soft - 3} ({soft}, {hard})\n" * 2
    assert [session["complete"] for session in tapline.sessions()] == [True, True]


def test_so_can_one_that_raises_a_low_limit_again(tapline):
    script = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 2000))\n{USE_ALL}"
    usual_limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (1024, 2000))
    done = tapline("run", "-q", "--", "prlimit", "--nofile=29:2000", sys.executable, "-c", script, preexec_fn=usual_limit)
    assert done.stdout == "1021 (1024, 2000)\n" * 2
