"""With Yama at 1, an ordinary user may trace only descendants, and processes that allow it."""

import os

import pytest
from checks import heapshot, scan_lost
from support import AGENT, PATIENCE, TAPLINE, site, wait_until
from test_attach import Host
from test_leaks import verdicts

# Says of each pid that it reads whether it may trace it. Unlike the test, it is no ancestor.
TRACER = """
import ctypes
libc = ctypes.CDLL(None)
SEIZE, INTERRUPT, DETACH, ANY_CHILD = 0x4206, 0x4207, 17, 0x40000000
print("ready", flush=True)
while pid := int(input()):
    allowed = libc.ptrace(SEIZE, pid, None, None) == 0
    if allowed:
        libc.ptrace(INTERRUPT, pid, None, None)
        libc.waitpid(pid, None, ANY_CHILD)
        libc.ptrace(DETACH, pid, None, None)
    print("allowed" if allowed else "refused", flush=True)
"""


@pytest.fixture(autouse=True)
def ordinary_user():
    assert os.geteuid() != 0


@pytest.fixture
def names_tracer(build):
    return build("systems/names_tracer.c")


@pytest.mark.parametrize("daemon_runs", [False, True])
@pytest.mark.parametrize("size, way", [([], "in place"), (["large"], "image")])
def test_an_agent_that_is_preloaded_by_hand_gives_a_graph(tapline, lost, daemon_runs, size, way):
    if daemon_runs:
        tapline.start_daemon()
    process = tapline.spawn(lost, *size, "keep", "lose", "wait", env={"LD_PRELOAD": str(AGENT)})
    process.stdout.readline()
    assert scan_lost(tapline, process.pid) == way
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def test_a_forked_child_gives_a_graph(tapline, lost):
    process = tapline.spawn(TAPLINE, "run", "-q", "--", lost, "fork", "large", "keep", "lose", "wait")
    assert scan_lost(tapline, process.stdout.readline().split()[0]) == "image"


ANSWERS = {"none": ["refused", "refused"], "any": ["allowed", "allowed"], "one": ["allowed", "refused"]}


# Yama keeps one tracer. The agent can lend a chosen one's place to the daemon only from a hook.
@pytest.mark.parametrize(
    "choice, activity, way",
    [
        ("none", "idle", "image"),
        ("any", "idle", "image"),
        ("any", "exec", "image"),
        ("one", "busy", "in place"),
        ("one", "exec", "in place"),
        ("one", "idle", None),
    ],
)
def test_a_program_that_names_its_own_tracer_keeps_its_choice(tapline, names_tracer, choice, activity, way):
    tracers = [Host(tapline, "/usr/bin/python3", "-ISc", TRACER) for _ in range(2)]
    argument = {"none": 0, "any": -1, "one": tracers[0].pid}[choice]
    process = tapline.spawn(TAPLINE, "run", "-q", "--fail-on-leak", "--", names_tracer, argument, activity)
    pid = process.stdout.readline().strip()
    assert [tracer.do(pid) for tracer in tracers] == ANSWERS[choice]
    for _ in range(2):
        shot, scanned = heapshot(tapline, pid)
        if way:
            assert (shot["graph"], shot["warning"]) == ("complete", None)
            assert (verdicts(shot), scanned) == ({"lose": (700, 0)}, way)
        else:
            assert (shot["graph"], shot["unreachable_bytes"]) == ("none", None) and "has named its own" in shot["warning"]
        wait_until(lambda: [tracer.do(pid) for tracer in tracers] == ANSWERS[choice])
    process.stdin.close()
    assert process.wait(PATIENCE) == 23
    assert verdicts(tapline.report()["heapshots"][-1]) == {"lose": (700, 0)}


def test_attach_names_yama_when_yama_refuses(tapline, build):
    host = Host(tapline, build("puppet.c"))
    message = tapline("attach", host.pid, status=1).stderr
    assert "Yama" in message and "ptrace_scope" in message
    assert host.do("hold 1 1") == str(host.pid) and "tapline-agent" not in host.proc("maps")


def test_attach_to_a_descendant(tapline, build):
    script = 'exec 3<&0; "$1" <&3 & read -r _ <go; exec "$0" attach -q $! >&2'
    os.mkfifo(tapline.folder / "go")
    shell = Host(tapline, "sh", "-c", script, TAPLINE, build("puppet.c"))
    (tapline.folder / "go").write_text("\n")
    assert shell.process.wait(PATIENCE) == 0
    shell.do("hold 10 100")
    assert site(tapline.report(), "hold")["bytes"] == 1000
