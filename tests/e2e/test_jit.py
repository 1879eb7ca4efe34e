"""Generated code has the names that its perf map gave it at the time."""

import contextlib
import os
from pathlib import Path

import pytest
from support import NOBODY, TAPLINE, Puppet, await_input, functions, wait_until
from test_deep_stacks import stacks_in

pytestmark = pytest.mark.daemon

CODE = "7e0000000000 80"
UNNAMED = "[jit]+0x7e0000000015"


class Generator(Puppet):
    """Talks to tests/programs/generator.c."""

    def __init__(self, process):
        super().__init__(process)
        self.map = Path(f"/tmp/perf-{self.pid}.map")

    def run(self, *lines):
        for line in lines:
            assert self.do(line)

    def append(self, text):
        with self.map.open("ab") as file:
            file.write(text.encode("latin-1"))


@pytest.fixture
def start(tapline, build):
    started = []

    def start_generator(*options, behind=(), profiled=True):
        launcher = [TAPLINE, "run", "-q", *options, "--"] if profiled else []
        started.append(Generator(tapline.spawn(*launcher, *behind, build("generator.c"))))
        return started[-1]

    yield start_generator
    for generator in started:
        with contextlib.suppress(FileNotFoundError):
            generator.map.unlink()


def names(report):
    """The generated frame of each site, by the size of its blocks."""
    sites = [item for item in report["alloc"]["sites"] if functions(item)[:1] == ["allocate"]]
    for item in sites:
        assert functions(item)[2] == "run" and "main" in functions(item) and functions(item)[-1] == "_start"
        assert item["count"] == 1000 and item["stack"][1]["module"] == "[jit]"
    return {item["bytes"] // 1000: functions(item)[1] for item in sites}


def finish(tapline, generator):
    assert generator.finish() == 0
    return tapline.report()


def test_names_are_live_and_go_into_the_recording(tapline, start):
    generator = start("-o", "jit.tap")
    generator.run("line JS:*hot a.js:1", "alloc 10")
    assert names(tapline.report()) == {10: "JS:*hot a.js:1"}
    assert not finish(tapline, generator)["session"]["warnings"]
    generator.map.unlink()
    assert names(tapline.report("jit.tap")) == {10: "JS:*hot a.js:1"}


def test_a_program_that_has_closed_the_agents_socket_has_names(tapline, start):
    generator = start()
    generator.run("close", "line first", "alloc 10")
    assert names(tapline.report()) == {10: "first"}


def test_an_address_that_is_used_again_at_once_keeps_each_name(tapline, start):
    generator = start()
    generator.run("race 20")
    assert names(finish(tapline, generator)) == {i + 1: f"f{i}" for i in range(20)}


def test_a_map_that_is_written_afterwards_names_the_code(tapline, start):
    generator = start()
    generator.run("alloc 10")
    assert names(tapline.report()) == {10: UNNAMED}
    generator.map.write_text("0x00007e0000000000 0x0000000000000080 long Hot.loop(int)\n")
    assert names(tapline.report()) == {10: "long Hot.loop(int)"}


def test_a_report_says_how_to_name_generated_code(tapline, start):
    generator = start()
    generator.run(*["direct"] * 5)
    text = " ".join(tapline("report").stdout.split())
    assert "[jit] JIT code is named from /tmp/perf-PID.map" in text and "--symbols" not in text


def test_a_later_line_does_not_name_code_that_has_been_overwritten(tapline, start):
    generator = start()
    generator.run("alloc 10", "code 1", "line second", "alloc 20")
    assert names(finish(tapline, generator)) == {10: UNNAMED, 20: "second"}


def test_a_map_written_at_exit_does_not_name_code_that_has_been_overwritten(tapline, start):
    generator = start()
    generator.run("alloc 10", "code 1", "line second")
    assert names(finish(tapline, generator)) == {10: UNNAMED}


def test_an_old_line_stops_naming_code_that_has_been_overwritten(tapline, start):
    generator = start()
    generator.run("line first", "alloc 10", "code 1")

    def has_noticed():
        generator.run("time 1000")
        return any(stack[0] == "churn" and stack[1] != "first" for stack in stacks_in(tapline.report()["alloc"]))

    wait_until(has_noticed)
    generator.run("alloc 20")
    assert names(tapline.report())[20].startswith("[jit]+")
    generator.run("line second")
    assert names(finish(tapline, generator)) == {10: "first", 20: "second"}


def test_a_map_that_is_written_anew_renames_nothing(tapline, start):
    generator = start()
    generator.run("line first", "alloc 10")
    assert names(tapline.report()) == {10: "first"}
    generator.map.write_text(f"1000 10 a longer line than before\n{CODE} second\n")
    generator.run("alloc 20")
    assert names(finish(tapline, generator)) == {10: "first", 20: "second"}


@pytest.mark.parametrize("later, name", [([], UNNAMED), (["line own"], "own")])
def test_an_earlier_programs_lines_are_ignored(tapline, start, later, name):
    generator = start(behind=["sh", "-c", f'echo {CODE} stale > /tmp/perf-$$.map; exec "$0"'])
    generator.run("alloc 10", *later)
    assert names(finish(tapline, generator)) == {10: name}


@pytest.mark.parametrize("is_stale", [False, True])
def test_attach_uses_a_map_unless_it_is_older_than_the_process(tapline, start, is_stale):
    generator = start(profiled=False)
    generator.run("line first", "line second")
    if is_stale:
        os.utime(generator.map, (0, generator.map.stat().st_mtime - 3600))
    await_input(generator.pid)
    tapline("attach", generator.pid)
    generator.run("alloc 10")
    assert names(tapline.report()) == {10: UNNAMED if is_stale else "second"}


def test_half_a_line_gives_neither_half_a_name_nor_the_old_one(tapline, start):
    generator = start()
    generator.run("line first")
    generator.append(f"{CODE} sec")
    generator.run("alloc 10")
    assert names(tapline.report()) == {10: UNNAMED}
    generator.append("ond\n")
    assert names(tapline.report()) == {10: "second"}


def test_a_large_map_with_bad_lines_is_read(tapline, start):
    generator = start()
    generator.run("line first", "alloc 10")
    generator.append("".join(f"{0x10000 + 64 * i:x} 40 other{i}\n" for i in range(200_000)))
    bad = ["", "junk", CODE, "7e0000000000 0 empty", "7e0000000000 ffffffffffffffff wraps", f"1{'0' * 16}{CODE} long"]
    generator.append(f"{CODE} a\x1b[2J\0\xff %s<b>\r\n" + "\n".join(bad) + f"\n1000 10 {'x' * 16370}{CODE} inside\n")
    generator.run("alloc 20")
    generator.append(f"7d0000000000 20000000000 {'y' * 100_000}\n")
    generator.run("alloc 30")
    assert names(finish(tapline, generator)) == {10: "first", 20: "a?[2J?\ufffd %s<b>", 30: "y" * 4095}


@pytest.mark.parametrize("cause", ["a symbolic link", "not a regular file", pytest.param("another user", marks=pytest.mark.root)])
def test_a_file_that_anyone_could_have_put_there_is_refused(tapline, start, cause):
    generator = start()
    other = tapline.folder / "other.map"
    other.write_text(f"{CODE} planted\n")
    if cause == "a symbolic link":
        generator.map.symlink_to(other)
    elif cause == "not a regular file":
        os.mkfifo(generator.map)
    else:
        generator.map.write_text(other.read_text())
        os.chown(generator.map, NOBODY.pw_uid, -1)
    generator.run("alloc 10")
    report = finish(tapline, generator)
    (warning,) = report["session"]["warnings"]
    assert names(report) == {10: UNNAMED} and str(generator.map) in warning and cause in warning


@pytest.mark.root
def test_the_map_is_found_in_other_namespaces(tapline, build):
    script = 'exec 9<"$0"; mount -t tmpfs none /tmp; exec /proc/self/fd/9'
    command = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, build("generator.c")]
    done = tapline("run", "-q", "-o", "jit.tap", "--", *command, input="line inside\nalloc 10\n")
    assert done.stdout.split() == ["1"] * 3
    (session,) = [each for each in tapline.sessions("--all") if each["command"].startswith("/proc/self/fd")]
    assert names(tapline.report(session["id"])) == {10: "inside"}


def test_samples_and_waits_have_the_names_of_their_time(tapline, start):
    def callers(function):
        stacks = [stack for stack in stacks_in(tapline.report()["cpu"]) if function in stack]
        assert all("main" in stack and "_start" in stack for stack in stacks)
        return {stack[stack.index(function) + 1] for stack in stacks}

    generator = start("--wall", "--cpu-rate", 1000)
    for name, seen in ("first", {"first"}), ("second", {"first", "second"}):
        generator.run(f"line {name}")
        wait_until(lambda name=name: generator.do("burn") and name in callers("burn"))
        generator.tell("wait")
        wait_until(lambda name=name: name in callers("await_line"))
        generator.run("")
        assert callers("await_line") == callers("burn") == seen
