"""Lock contention: who waited, who made them wait, and deadlocks."""

import os
import signal
import subprocess

import pytest
from support import TAPLINE, functions, total, wait_until

pytestmark = pytest.mark.daemon
MS = 1_000_000


@pytest.fixture
def contention(build):
    return build("contention.c")


def by_name(report):
    assert report["session"]["warnings"] == []
    return {lock["name"]: lock for lock in report["locks"]["locks"]}


def tell(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",), ("-O0",)])
def test_the_holder_is_blamed_for_all_its_waiters(tapline, build, flags):
    report = tapline.profile(build("contention.c", *flags), "holder")
    (lock,) = by_name(report).values()
    assert (lock["name"], lock["type"]) == ("first_lock", "mutex")
    # A waiter that wakes may find that another has the lock, but it is still the same wait.
    assert (lock["contentions"], lock["acquired"], lock["failed"]) == (4, 4, 0)
    assert 400 * MS <= lock["wait_ns"] == report["locks"]["wait_ns"] <= 4 * lock["max_wait_ns"]
    assert 100 * MS <= lock["p50_wait_ns"] <= lock["p99_wait_ns"] == lock["max_wait_ns"]
    assert total(lock["waiters"], "wait_for_mutex", "contentions") == 4
    assert all(functions(each)[1] == "holder" for each in lock["holders"] if "hold_mutex" in functions(each))
    assert total(lock["holders"], "hold_mutex", "wait_ns") >= 400 * MS
    assert sum(holder["wait_ns"] for holder in lock["holders"]) + lock["unblamed_ns"] == lock["wait_ns"]
    assert "libtapline" not in str(report["alloc"]), "a frame of the hook on pthread_create"
    assert report["locks"]["blocked"] == report["locks"]["deadlocks"] == []
    assert sorted(thread["contentions"] for thread in report["threads"]) == [0, 1, 1, 1, 1]


def test_the_summary_names_the_holder_and_a_recording_agrees(tapline, contention):
    summary = tapline("run", "-o", "locks.tap", "--", contention, "holder").stderr
    assert "4 contentions on 1 lock" in summary
    assert "hold_mutex" in summary.partition("Who held the mutex first_lock")[2]
    live = tapline.report()["locks"]
    assert tapline.report("locks.tap")["locks"] == live
    tapline("shutdown")
    assert tapline.report()["locks"] == live


def test_a_lock_on_the_heap_is_named_by_its_allocation(tapline, contention):
    lock = by_name(tapline.profile(contention, "heap"))["allocated in make_account"]
    assert [frame["function"] for frame in lock["allocation"][:2]] == ["make_account", "heap"]


def test_readers_and_writers_are_both_blamed(tapline, contention):
    lock = by_name(tapline.profile(contention, "rwlock"))["table_lock"]
    assert (lock["type"], lock["contentions"]) == ("rwlock", 3)
    assert total(lock["waiters"], "read_table", "contentions") == 2
    assert total(lock["holders"], "hold_to_write", "wait_ns") >= 200 * MS
    assert total(lock["holders"], "hold_to_read", "wait_ns") >= 100 * MS


def test_every_form_that_gives_up_is_a_failure_with_a_holder(tapline, contention):
    locks = by_name(tapline.profile(contention, "timeouts"))
    for name, count in ("first_lock", 3), ("table_lock", 6):
        lock = locks[name]
        assert (lock["contentions"], lock["acquired"], lock["failed"]) == (count, 0, count)
        assert total(lock["holders"], "timeouts", "wait_ns") == lock["wait_ns"] > 0


@pytest.mark.parametrize("way", ["codes", "idle"])
def test_return_codes_and_conditions_are_left_alone(tapline, contention, way):
    subprocess.run([contention, way], check=True)
    locks = tapline.profile(contention, way)["locks"]
    assert [lock for lock in locks["locks"] if lock["type"] != "futex"] == []


def test_a_deadlock_is_reported_while_it_lasts_and_after_a_kill(tapline, contention):
    process = tapline.spawn(TAPLINE, "run", "-q", "--", contention, "deadlock")
    assert process.stdout.readline() == "stuck\n"
    wait_until(lambda: (locks := tapline.report()["locks"])["deadlocks"] and len(locks["blocked"]) == 3)
    assert "DEADLOCK" in (text := tapline("report").stdout) and "take_second_then_first" in text
    live = tapline.report()
    os.kill(live["session"]["pid"], signal.SIGKILL)
    process.wait()
    for report in live, tapline.report(), tapline.json("report", "--limit", 1):
        blocked = {functions(thread)[0]: thread for thread in report["locks"]["blocked"]}
        one, other = blocked["take_first_then_second"], blocked["take_second_then_first"]
        assert (one["lock"], one["owner"]) == ("second_lock", other["thread"])
        assert (other["lock"], other["owner"]) == ("first_lock", one["thread"])
        assert blocked["deadlock"]["owner"] == one["thread"]
        assert [sorted(cycle) for cycle in report["locks"]["deadlocks"]] == [sorted([one["thread"], other["thread"]])]


def test_a_deadlock_is_found_after_the_lock_was_taken_past_its_waiter(tapline, contention):
    process = tapline.spawn(TAPLINE, "run", "-q", "--", contention, "barge")
    assert process.stdout.readline() == "stuck\n"
    assert wait_until(lambda: tapline.report()["locks"]["deadlocks"]) == [[1, 2]]
    kinds = {kind["name"]: kind["count"] for kind in tapline.report("--reports", "stats")["stats"]["kinds"]}
    assert kinds["lock_releasing"] < 200_000


def test_locks_are_switched_while_the_program_runs(tapline, contention):
    process = tapline.spawn(TAPLINE, "run", "-q", "--paused", "--", contention, "on_request")
    assert (tell(process), tell(process)) == ("held", "free")
    assert tapline.report()["locks"] is None
    tapline("enable", "contention", "locks")
    assert tell(process) == "held"
    locks = wait_until(lambda: (locks := tapline.report()["locks"])["wait_ns"] > 150 * MS and locks)
    assert ([thread["owner"] for thread in locks["blocked"]], locks["deadlocks"]) == ([1], [])
    tapline("disable", "contention", "locks")
    assert [tell(process) for _ in range(3)] == ["free", "held", "free"]
    locks = tapline.report()["locks"]
    assert (locks["contentions"], locks["locks"][0]["acquired"], locks["blocked"]) == (1, 1, [])


def test_a_wait_may_outlast_a_detach(tapline, contention):
    process = tapline.spawn(contention, "on_request")
    assert (tell(process), tell(process)) == ("held", "free")
    for _ in range(2):
        tapline("attach", "-q", process.pid)
        assert [tell(process) for _ in range(3)] == ["held", "free", "held"]
        (lock,) = tapline.report()["locks"]["locks"]
        assert (lock["contentions"], functions(lock["holders"][0])[0]) == (2, "on_request")
        tapline("detach", process.pid)
        assert tell(process) == "free"


def test_every_wait_under_heavy_contention_ends(tapline, contention):
    report = tapline.profile(contention, "hammer")
    lock = by_name(report)["first_lock"]
    assert lock["acquired"] == lock["contentions"] > 0
    assert 0 < total(lock["holders"], "count_up", "wait_ns") <= lock["wait_ns"]
    assert report["locks"]["blocked"] == []


def test_locks_past_the_limit_share_a_row_and_keep_their_counts(tapline, contention):
    tapline("run", "-q", "--", contention, "many")
    locks = tapline.json("report", "--sort", "contentions")["locks"]
    assert (locks["contentions"], locks["lock_count"]) == (5000, 4097)
    first = locks["locks"][0]
    assert (first["name"], first["address"], first["failed"]) == ("allocated in many", None, 5000 - 4096)


@pytest.mark.parametrize("flags", [(), ("-O0",)])
def test_cpp_locks_name_the_callers_of_the_library(tapline, build, flags):
    locks = by_name(tapline.profile(build("std_locks.cpp", *flags)))
    for name, holder, waiter in ("till", "count_money()", "pay()"), ("prices", "raise_prices()", "look_up()"):
        top = locks[f"shop::{name}"]["top"]
        assert (top["holders"][0]["function"], top["waiters"][0]["function"]) == (holder, waiter)


def test_rust_locks_are_told_from_idle_waits_by_name(tapline, build):
    report = tapline.profile(build("futexes.rs"), "confusing")
    locks = by_name(report)
    assert {name: lock["contentions"] for name, lock in locks.items()} == {"futexes::QUEUE": 1, "futexes::TABLE": 2}
    queue = locks["futexes::QUEUE"]
    assert (queue["holders"], queue["top"]["waiters"][0]["function"]) == ([], "futexes::push")
    assert queue["unblamed_ns"] == queue["wait_ns"] >= 30 * MS
    assert report["locks"]["idle"]["waits"] >= 2


def test_rust_locks_are_told_from_idle_waits_without_symbols(tapline, build):
    locks = tapline.profile(build("futexes.rs", "-Cstrip=symbols"))["locks"]
    assert sorted(lock["contentions"] for lock in locks["locks"]) == [1, 2]
