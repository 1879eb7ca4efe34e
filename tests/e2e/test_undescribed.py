"""Stacks go on through code without .eh_frame. One that may be wrong says so."""

import os
import shutil

import pytest
from support import await_input, wait_until
from test_deep_stacks import CHECKED, LOST, stacks_in

pytestmark = pytest.mark.daemon

GUESSED = "(callers guessed)"
BARE = "-fno-asynchronous-unwind-tables"
POINTERS = "-fno-omit-frame-pointer"
# With STUCK, only the tables or the frame pointer lead past `outer`.
BUILDS = {"debug_frame": (BARE, "-DSTUCK"), "pointers": (BARE, "-g0", POINTERS, "-DSTUCK"), "neither": (BARE, "-g0")}
WHOLE = ("work", "inner", "outer", "main")


def paths(value):
    """Each stack through `work`, from there to `main`, and its marks."""
    stacks = [stack[stack.index("work") :] for stack in stacks_in(value) if "work" in stack]
    for stack in stacks:
        assert stack[-1] in ("_start", LOST, GUESSED)
    return {(*stack[: stack.index("main") + 1], *(name for name in stack if name in (LOST, GUESSED))) if "main" in stack else tuple(stack) for stack in stacks}


def profile(tapline, section, *command):
    """A short run may have no sample, if no tick of the kernel finds it on the processor."""

    def attempt():
        report = tapline.profile(*command, options=["--enable", "+locks,+cpu", "--cpu-rate", 1000], env=CHECKED)
        assert report["session"]["complete"]
        return report if section != "cpu" or paths(report[section]) else None

    return wait_until(attempt)


@pytest.mark.parametrize("kind", BUILDS)
@pytest.mark.parametrize("work, section", [("alloc", "alloc"), ("cpu", "cpu"), ("lock", "locks")])
def test_stacks_reach_main(tapline, build, kind, work, section):
    report = profile(tapline, section, build("undescribed.c", *BUILDS[kind]), work)
    assert paths(report[section]) == {WHOLE}


@pytest.mark.parametrize("kind", BUILDS)
def test_an_attached_program_has_whole_stacks_when_it_allocates_and_when_it_waits(tapline, build, kind):
    program = shutil.copy(build("undescribed.c", *BUILDS[kind]), tapline.folder)
    process = tapline.spawn(program, "wait")
    await_input(process.pid)
    os.remove(program)
    tapline("attach", "--wall", process.pid)
    process.stdin.write("x")
    process.stdin.flush()
    assert wait_until(lambda: paths(tapline.report()["alloc"])) == {WHOLE}
    assert wait_until(lambda: paths(tapline.report()["cpu"])) == {WHOLE}


@pytest.mark.parametrize("flags", [("-gdwarf-4",), ("-gdwarf-5",), ("-no-pie", "-ffunction-sections", "-Wl,--gc-sections")])
def test_clangs_debug_frame_is_read(tapline, build, flags):
    program = build("undescribed.c", *BUILDS["debug_frame"], "-w", *flags, compiler="clang")
    assert paths(tapline.profile(program, "alloc")["alloc"]) == {WHOLE}


def test_a_stack_ends_with_a_mark_where_nothing_leads_on(tapline, build):
    report = tapline.profile(build("undescribed.c", BARE, "-g0", "-DSTUCK"), "alloc")
    assert paths(report["alloc"]) == {("work", "inner", "outer", LOST)}


@pytest.mark.parametrize("kind", BUILDS)
def test_a_stack_goes_on_through_a_signal_handler(tapline, build, kind):
    report = tapline.profile(build("undescribed.c", *BUILDS[kind]), "alloc", "handler")
    (path,) = paths(report["alloc"])
    assert (path[:2], path[-3:]) == (("work", "in_handler"), WHOLE[1:])


@pytest.mark.parametrize(
    "how, path",
    [
        ("plain", ("work", "plain", *WHOLE[1:])),
        ("framed", ("work", "framed", *WHOLE[1:])),
        ("frameless", ("work", "frameless", *WHOLE[2:], GUESSED)),
        ("clobbering", ("work", "clobbering", "with_wrong_pointers", *WHOLE[1:])),
        ("misleading", ("work", "misleading", LOST)),
    ],
)
@pytest.mark.parametrize("work", ["alloc", "cpu"])
def test_assembly_gives_the_right_stack_or_a_mark(tapline, build, how, path, work):
    report = profile(tapline, work, build("undescribed.c", POINTERS), work, how)
    assert paths(report[work]) == {path}
    assert any(GUESSED in text for text in report["session"]["warnings"]) == (GUESSED in path)


def test_a_guess_is_marked_in_text_and_in_exports(tapline, build):
    tapline.profile(build("undescribed.c", POINTERS), "alloc", "frameless")
    assert GUESSED in tapline("report", "--traces").stdout.rpartition("frameless")[2]
    for name in "folded", "speedscope", "flamegraph", "massif":
        assert GUESSED in tapline("export", "-f", name).stdout, name
