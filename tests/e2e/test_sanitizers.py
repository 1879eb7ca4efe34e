"""The agent's own work reaches no hook, sanitizer or preloaded library."""

import re
import subprocess

import pytest
from support import AGENT, PATIENCE, total

MISTAKES = {
    "thread": ["race", "inversion"],
    "address": ["overflow", "leak"],
    "leak": ["leak"],
    "memory": ["unset"],
    "undefined": ["wrap"],
}
BUILDS = [(compiler, kind) for compiler in ("gcc", "clang") for kind in MISTAKES if (compiler, kind) != ("gcc", "memory")]
# The reports go to the standard error, and name no functions, which would take long.
OPTIONS = {f"{name}SAN_OPTIONS": "symbolize=0:atexit_sleep_ms=0" for name in ("A", "L", "M", "T", "UB")}


def tool(*command):
    return subprocess.run([*command, AGENT], capture_output=True, text=True, check=True).stdout


def imported_functions():
    return set(re.findall(r"FUNC .* UND (\w+)", tool("readelf", "-W", "--dyn-syms")))


def test_no_call_of_the_agent_is_bound_to_a_hook_or_left_to_the_loader():
    slots = re.findall(r"R_X86_64_(GLOB_DAT|JUMP_SLOT|64) +([0-9a-f]+) (\w+)", tool("readelf", "-rW"))
    assert len(slots) > 50
    # reallocarray passes a call on to the program's realloc, and the compiler's code calls the other.
    assert {name for _, value, name in slots if int(value, 16)} <= {"realloc", "__gmon_start__"}
    assert {name for kind, _, name in slots if kind == "JUMP_SLOT"} <= {"abort"}


@pytest.mark.parametrize("order", ["{agent}:{other}", "{other}:{agent}"])
def test_a_preloaded_library_gets_no_call_from_the_agent(tapline, build, order):
    # The first is called by the compiler's code, and by the second the agent knows libc.
    names = imported_functions() - {"__cxa_finalize", "gnu_get_libc_version"} | {"mmap", "munmap", "mremap", "prctl", "syscall", "getenv"}
    other = build("interposer.c", "-shared", "-fPIC", f'-DNAMES="{",".join(sorted(names))}"')
    preload = f"LD_PRELOAD={order.format(agent=AGENT, other=other)}"
    done = tapline("run", "-q", "--enable", "+cpu", "--leaks", "--", "env", preload, build("sanitized.c", "-DNO_MAPPING"), "none")
    assert (done.stdout, done.stderr) == ("1000 7 0\n", "")
    reports = [tapline.report(session["id"]) for session in tapline.sessions()]
    assert sum(total(report["alloc"]["sites"], "marked", "count") for report in reports) == 1001


def findings(errors):
    """The kinds of the reports and the sizes of leaks, without addresses."""
    return re.findall(r"(?:WARNING|ERROR): \w+: [a-z -]+|runtime error: .*|\w+ leak of \d+", errors)


def outcome(status, output, errors):
    return status, output, findings(errors), bool(errors)


def alone(program, mistake):
    done = subprocess.run([program, mistake], env=OPTIONS, capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == "1000 7 0\n" and bool(findings(done.stderr)) == (mistake != "none"), done.stderr
    return outcome(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("compiler, kind", BUILDS)
def test_a_sanitized_program_is_run(tapline, build, compiler, kind):
    program = build("sanitized.c", f"-fsanitize={kind}", compiler=compiler)
    for mistake in *MISTAKES[kind], "none":
        done = tapline("run", "-q", "--enable", "+cpu", "--", program, mistake, env=OPTIONS, status=None)
        assert outcome(done.returncode, done.stdout, done.stderr) == alone(program, mistake), done.stderr
    report = tapline.report(tapline.report()["session"]["pid"])
    warnings = "".join(report["session"]["warnings"])
    if compiler == "gcc" or kind == "undefined":
        assert total(report["alloc"]["sites"], "marked", "count") == 1000
    else:
        assert "has its own malloc" in warnings
    assert ("contention is not measured" in warnings) == ((compiler, kind) == ("gcc", "thread"))


@pytest.mark.parametrize("compiler, kind", BUILDS)
def test_a_sanitized_program_is_attached_to_and_scanned(tapline, build, compiler, kind):
    program = build("sanitized.c", f"-fsanitize={kind}", compiler=compiler)
    for mistake in "none", MISTAKES[kind][-1]:
        process = tapline.spawn(program, mistake, "wait", env=OPTIONS, stderr=subprocess.PIPE)
        assert process.stdout.readline() == "ready\n"
        tapline("attach", "--enable", "+cpu", process.pid)
        tapline("heapshot", process.pid, status=None)
        output, errors = process.communicate("\n", PATIENCE)
        assert outcome(process.returncode, output, errors) == alone(program, mistake), errors


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("gcc", ["-static-libtsan"]), ("clang", [])])
def test_a_sanitizers_own_thread_is_not_borrowed(tapline, build, compiler, flags):
    program = build("sanitized.c", "-fsanitize=thread", *flags, compiler=compiler)
    process = tapline.spawn(program, "none", "busy", env=OPTIONS, stderr=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    for command in "attach", "detach", "attach":
        tapline(command, process.pid)
    output, errors = process.communicate("\n", PATIENCE)
    assert outcome(process.returncode, output, errors) == alone(program, "none"), errors
