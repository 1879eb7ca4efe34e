"""`run --max-rss` judges what the kernel counts, and a failed gate says where the memory is."""

import re

import pytest
from support import PROGRAMS, TAPLINE

pytestmark = pytest.mark.daemon

MIB = 1 << 20


@pytest.fixture
def toucher(build):
    return build("toucher.c")


def gated(tapline, limit, *command, status, options=()):
    return tapline("run", "-q", "--max-rss", limit, *options, "--", *command, status=status).stderr


def place(text):
    lines = (PROGRAMS / "toucher.c").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"toucher.c:{number}"


def peak_in(errors):
    return int(re.search(r"peaked at ([\d,]+) bytes", errors)[1].replace(",", ""))


def test_memory_that_is_not_heap_fails_with_its_sites(tapline, toucher):
    command = toucher, 40, "both", "exit"
    tapline("run", "-q", "--max-peak=20M", "--max-rss=70M", "--", *command)
    errors = gated(tapline, "30M", *command, status=23)
    assert re.search(r"the RSS of toucher \(s\d+\)", errors) and "toucher 40 both exit" in errors
    assert 50 * MIB < peak_in(errors) < 70 * MIB
    rest = float(re.search(r"at least ([\d.]+) MiB of that RSS was not heap", " ".join(errors.split()))[1])
    assert rest == pytest.approx(peak_in(errors) / MIB - 10, abs=0.1)
    assert re.search(rf"10.0 MiB .* fill_heap +{place('malloc(')}", errors)
    assert re.search(rf"40.0 MiB +\S+ +40.0 MiB +map_cache +{place('mmap(')}", errors)


def test_memory_that_was_given_back_counts(tapline, toucher):
    assert "for a while by map_cache" in gated(tapline, "30M", toucher, 40, "unmap", "exit", status=23)


@pytest.mark.parametrize("options", [[], ["--paused"], ["--sample=1G"], ["--enable=locks"]])
@pytest.mark.parametrize("end", ["exit", "exec"])
def test_a_child_that_never_allocates_is_judged(tapline, toucher, options, end):
    gated(tapline, "60M", toucher, 40, "global", end, options=options, status=0)
    assert len(tapline.sessions()) == 2
    assert "the RSS of toucher" in gated(tapline, "30M", toucher, 40, "global", end, options=options, status=23)


@pytest.mark.parametrize("end, cause", [("kill", "was killed"), ("raw-exec", "cannot judge toucher"), ("no-files", "last reading")])
def test_a_process_without_a_last_reading_does_not_pass(tapline, toucher, end, cause):
    assert cause in gated(tapline, "1G", toucher, 1, "global", end, status=1)


KILL_A_CHILD = """
import os, signal, sys
child = os.fork()
if not child:
    memory = b"x" * (60 << 20)
    os.kill(os.getpid(), signal.SIGKILL)
eval(sys.argv[1])
"""
WAITS = "os.wait()", "os.waitpid(child, 0)", "os.wait3(0)", "os.wait4(child, 0)", "os.waitid(os.P_PID, child, os.WEXITED)"


@pytest.mark.parametrize("wait", WAITS)
def test_a_killed_child_is_judged_by_what_its_parent_reaps(tapline, wait):
    command = "/usr/bin/python3", "-c", KILL_A_CHILD, wait
    gated(tapline, "200M", *command, status=0)
    assert 59 * MIB < peak_in(gated(tapline, "59M", *command, status=23)) < 200 * MIB


def test_a_killed_child_that_is_not_reaped_does_not_pass(tapline):
    wait = "os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)"
    assert "was killed" in gated(tapline, "200M", "/usr/bin/python3", "-c", KILL_A_CHILD, wait, status=1)


def test_a_killed_child_counts_though_nobody_waits_for_its_parent(tapline):
    """The kernel then tells `run` nothing of either."""
    script = "import os, signal, sys\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\nif os.fork():\n    try: os.wait()\n    finally: os._exit(0)\n"
    script += "signal.signal(signal.SIGCHLD, signal.SIG_DFL)" + KILL_A_CHILD
    assert peak_in(gated(tapline, "59M", "/usr/bin/python3", "-c", script, "os.wait()", status=23)) > 59 * MIB


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_pipe_that_ends_its_writer_passes(tapline, shell):
    gated(tapline, "100M", shell, "-c", "yes | head -1", status=0)


def test_a_process_that_still_runs_does_not_pass(tapline, puppet):
    run = tapline.spawn("sh", "-c", f"exec 3<&0; {TAPLINE} run -q --max-rss 1G -- sh -c '{puppet} <&3 >/dev/null 2>&1 &' 2>&1; echo $?")
    lines = iter(run.stdout.readline, "")
    assert "still running" in next(lines)
    assert next(line for line in lines if line.strip().isdigit()) == "1\n"


def test_a_static_program_is_judged_by_what_the_kernel_tells_its_parent(tapline, build):
    command = build("toucher.c", "-static"), 40, "global", "alone"
    assert "statically linked" in gated(tapline, "1G", *command, status=1)
    gated(tapline, "1G", *command, options=["--no-children"], status=0)
    errors = gated(tapline, "30M", *command, status=23)
    assert 40 * MIB < peak_in(errors) < 50 * MIB


def test_a_child_is_left_out_on_request(tapline):
    command = "sh", "-c", "dd if=/dev/zero of=/dev/null bs=40M count=1; :"
    gated(tapline, "30M", *command, options=["--no-children"], status=0)
    assert "the RSS of dd" in gated(tapline, "30M", *command, status=23)


@pytest.mark.parametrize("gate", ["--max-rss", "--max-peak"])
def test_the_worst_processes_come_first_and_the_rest_are_counted(tapline, gate):
    script = "for size in 24 36 20 48 28 40 32; do dd if=/dev/zero of=/dev/null bs=${size}M count=1; done"
    errors = tapline("run", "-q", gate, "16M", "--", "sh", "-c", script, status=23).stderr
    assert re.findall(r"bs=(\d+)M count", errors) == ["48", "40", "36", "32", "28"]
    assert f"2 more failed {gate}" in errors


def test_the_peak_of_the_heap_fails_with_its_sites(tapline, toucher):
    errors = tapline("run", "-q", "--max-peak=9M", "--", toucher, 40, "both", "exit", status=23).stderr
    assert re.search(rf"10.0 MiB .* fill_heap +{place('malloc(')}", errors)
