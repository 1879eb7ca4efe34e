"""What `run` leaves alone, and what it follows: children, exec, signals and odd programs."""

import fcntl
import json
import os
import select
import shutil
import signal
import subprocess

import pytest
from support import AGENT, PATIENCE, TAPLINE, Puppet, site, wait_until


def test_input_output_and_status_pass_through(tapline):
    done = tapline("run", "-q", "--", "sh", "-c", "cat; echo oops >&2; exit 7", input="text", status=7)
    assert (done.stdout, done.stderr) == ("text", "oops\n")
    assert tapline.report()["session"]["exit_code"] == 7


def test_closed_standard_descriptors_stay_closed(tapline):
    script = f"'{TAPLINE}' run -q -- sh -c 'test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/1 -a ! -e /proc/$$/fd/2' <&- >&- 2>&-"
    assert subprocess.run(script, shell=True, env=tapline.env).returncode == 0


def test_a_missing_program(tapline):
    assert "cannot run nonesuch: No such file" in tapline("run", "nonesuch", status=127).stderr
    assert tapline.sessions() == []


def test_a_signal_reaches_the_program(tapline, puppet):
    program = tapline.puppet(puppet)
    program.process.terminate()
    assert program.process.wait() == -signal.SIGTERM
    assert tapline.report()["session"]["signal"] == signal.SIGTERM


@pytest.mark.daemon
@pytest.mark.parametrize(
    "ending, status, state",
    [("raise 9", -9, "killed"), ("raise 6", -6, "killed"), ("exit 3", 3, "exited")],
)
def test_a_sudden_end_loses_nothing(tapline, puppet, ending, status, state):
    program = tapline.puppet(puppet)
    program.do("hold 123457 10")
    program.do(ending)
    assert program.finish() == status
    report = tapline.report()
    assert site(report, "hold")["live_count"] == 123457
    assert (report["session"]["state"], report["session"]["complete"]) == (state, True)


@pytest.mark.daemon
def test_a_child_inherits_the_live_blocks(tapline, puppet):
    program = tapline.puppet(puppet, "-o", "run.tap")
    program.do("hold 10 100")
    child = program.do("fork")
    for line in "free 4", "churn 5 7", "exit 0", "hold 1 100":
        program.do(line)
    program.finish()
    report = tapline.report(child)
    alloc = report["alloc"]
    assert (alloc["count"], alloc["live_bytes"], alloc["inherited_bytes"]) == (5, 600, 600)
    assert (site(report, "hold")["count"], site(report, "hold")["live_count"]) == (0, 6)
    assert report["session"]["ppid"] == program.pid
    assert tapline.report(program.pid)["alloc"]["live_bytes"] == 1100
    assert tapline.report(f"run.tap#{report['session']['id']}") == report


@pytest.mark.daemon
def test_each_way_to_run_a_program_is_followed(tapline, build):
    tapline("run", "-q", "--summary", "all.json", "--", build("spawner.c"), build("known.c"))
    sessions = tapline.sessions()
    assert [session["name"] for session in sessions] == ["spawner"] + ["known"] * 4
    assert sessions[0]["replaced"] and sessions[0]["pid"] == sessions[-1]["pid"]
    summary = json.loads((tapline.folder / "all.json").read_text())
    assert summary["session"].items() < sessions[-1].items()
    assert [report["alloc"]["count"] for report in summary["reports"][1:]] == [50118] * 4


def test_no_children(tapline, build):
    tapline("run", "-q", "--no-children", "--", build("spawner.c"), build("known.c"))
    assert [session["name"] for session in tapline.sessions()] == ["spawner", "known"]


@pytest.mark.daemon
def test_a_program_that_closes_our_descriptors(tapline, puppet):
    program = tapline.puppet(puppet)
    for line in "closefrom", "churn 300000 10", "fork", "hold 2 10", "exit 0":
        program.do(line)
    program.finish()
    parent, child = (tapline.report(session["id"]) for session in tapline.sessions())
    assert (parent["alloc"]["count"], child["alloc"]["count"]) == (300000, 2)
    assert parent["session"]["complete"] and child["session"]["complete"]


@pytest.mark.daemon
def test_a_static_program_is_explained(tapline, build):
    assert "statically linked" in tapline("run", "-q", "--", build("known.c", "-static")).stderr
    report = tapline.report()
    assert report["alloc"] is None and not report["session"]["complete"]
    assert "statically linked" in report["session"]["warnings"][0]


def test_a_setuid_program_is_explained(tapline, build):
    program = "/usr/bin/passwd"
    if os.getuid() == 0:
        program = shutil.copy(build("known.c"), tapline.folder)
        os.chown(program, 65534, -1)
        os.chmod(program, 0o4755)
    assert "setuid" in tapline("run", "--", program, "--help").stderr


def test_a_program_with_its_own_malloc_is_explained(tapline, build):
    assert "its own malloc" in tapline("run", "--", build("own_malloc.c")).stderr
    assert tapline.report()["alloc"] is None


def test_an_agent_that_is_preloaded_by_hand_starts_the_daemon(tapline, puppet):
    program = Puppet(tapline.spawn(puppet, env={"LD_PRELOAD": str(AGENT)}))
    program.do("hold 3 10")
    assert tapline.report("puppet")["alloc"]["live_bytes"] == 30


@pytest.mark.parametrize("options", [["-q"], [], ["--summary", "all.json"]])
def test_what_the_program_closes_is_closed(tapline, options):
    reader, writer = os.pipe()
    wakeup = os.pipe()
    with open(tapline.folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        passed = writer, lock.fileno(), wakeup[0]
        script = f"exec <&- >&- 2>&- {passed[0]}>&- {passed[1]}>&-; read -u {passed[2]}"
        run = tapline.spawn(TAPLINE, "run", *options, "--", "bash", "-c", script, pass_fds=passed, stderr=subprocess.PIPE)
    os.close(writer)
    # Standard error is kept for the summary, if there is to be one.
    for end in [reader, run.stdin, run.stdout] + [run.stderr] * (options == ["-q"]):
        poll = select.poll()
        poll.register(end, 0)
        assert poll.poll(PATIENCE * 1000)
    with open(tapline.folder / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    os.write(wakeup[1], b"\n")
    assert run.wait(PATIENCE) == 0 and ("tapline report" in run.stderr.read()) == (options != ["-q"])
    for fd in reader, *wakeup:
        os.close(fd)


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_a_summary_can_go_to_an_inherited_descriptor(tapline, name):
    assert json.loads(tapline("run", "-q", "--summary", name, "--", "true").stdout)["session"]["name"] == "true"


@pytest.mark.parametrize("code", [0, 3])
def test_an_exit_without_libc_is_no_kill(tapline, code):
    exit_group = 231
    script = f"import ctypes; print(flush=True); input(); ctypes.CDLL(None).syscall({exit_group}, {code})"
    process = tapline.spawn("/usr/bin/python3", "-c", script)
    process.stdout.readline()
    tapline("attach", process.pid)
    print(file=process.stdin, flush=True)
    # It stays a zombie meanwhile, as under a parent that is busy.
    (session,) = wait_until(lambda: [item for item in tapline.sessions() if item["state"] != "running"])
    assert (session["state"], session["exit_code"]) == ("exited", code)
