"""Signal handlers that interrupt a hook, and allocate or never return."""

import pytest
from support import total

WAYS = ["siglongjmp", "longjmp", "builtin", "setcontext", "swapcontext", "throw", "pthread_exit"]


def profile(tapline, build, *arguments, flags=()):
    allocator = build("bump.c", "-shared", "-fPIC")
    report = tapline.profile(build("escapes.cpp", "-fnon-call-exceptions", *flags, str(allocator)), *arguments)
    return total(report["alloc"]["sites"], "after()", "count"), report["session"]


@pytest.mark.parametrize("way", WAYS)
def test_a_thread_that_leaves_the_allocator_is_recorded_again(tapline, build, way):
    count, session = profile(tapline, build, way)
    assert (count, session["complete"]) == (3000, False)
    assert any("jumped or threw" in warning for warning in session["warnings"])


def test_a_fortified_jump_too(tapline, build):
    assert profile(tapline, build, "siglongjmp", flags=["-D_FORTIFY_SOURCE=2"])[0] == 3000


# An exception from an arbitrary instruction is fatal without Tapline too.
@pytest.mark.parametrize("way", ["siglongjmp", "setcontext"])
def test_jumps_from_any_instruction_leave_no_lock_held_and_no_lane_torn(tapline, build, way):
    count, session = profile(tapline, build, way, "varied")
    assert count == 100000
    assert not [warning for warning in session["warnings"] if "jumped or threw" not in warning]


def test_a_jump_within_the_handler_changes_nothing(tapline, build):
    count, session = profile(tapline, build, "within")
    assert (count, session["complete"]) == (3000, True)


def test_an_allocation_that_interrupts_another_is_told_as_missed(tapline, build):
    count, session = profile(tapline, build, "allocate")
    assert (count, session["complete"]) == (3000, False)
    assert "signal handler allocated" in session["warnings"][0]
