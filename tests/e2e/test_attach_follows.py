"""What an attach takes besides one process: new children, exec, a tree, and a process by name."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from support import BUILD, TAPLINE, stopped, total, wait_until

AGENT = BUILD / "lib/tapline/libtapline-agent.so"
BLOCK = 4321
WAYS = ["fork", "forkexec", "vfork", "spawn", "system", "popen"]


class Family:
    """tests/programs/attach/family.c, once it is ready."""

    def __init__(self, tapline, program, **options):
        self.tapline = tapline
        self.errors = tapline.folder / f"errors-{uuid.uuid4().hex}"
        with self.errors.open("w") as errors:
            self.process = tapline.spawn(program, stderr=errors, **options)
        self.pid = int(self.answer())

    def tell(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def answer(self):
        return self.process.stdout.readline().rstrip("\n")

    def start(self, line):
        """The child's pid and environment."""
        self.tell(line)
        pid, *environment = self.answer().split("\t")
        assert not self.errors.read_text()
        return int(pid), sorted(environment)

    def workers(self, count, depth=1):
        self.tell(f"workers {count} {depth}")
        return [int(self.answer()) for _ in range(sum(count**level for level in range(1, depth + 1)))]

    def work(self, pids):
        for pid in pids:
            os.kill(pid, signal.SIGUSR1)
            assert int(self.answer()) == pid


@pytest.fixture
def program(build, tapline):
    """Under a name that nothing else has, in a place that any user can reach."""
    tapline.folder.chmod(0o755)
    return Path(shutil.copy(build("attach/family.c"), tapline.folder / f"f{uuid.uuid4().hex[:12]}"))


@pytest.fixture
def start(tapline, program):
    """Starts a family, whose workers are ended with the test even if their parent has gone."""
    families = []

    def start_family(path=program, **options):
        families.append(Family(tapline, path, **options))
        return families[-1]

    yield start_family
    for family in families:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(family.pid, signal.SIGKILL)


@pytest.fixture
def family(start):
    return start()


def child_bytes(tapline, target):
    return total(tapline.report(target)["alloc"]["sites"], "in_child", "bytes")


def pids_of(items):
    return sorted(item["pid"] for item in items)


def running(tapline):
    return pids_of(item for item in tapline.sessions() if item["state"] == "running")


def descriptors(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))


def warnings_of(tapline, target):
    return " ".join(tapline.report(target)["session"]["warnings"])


@pytest.mark.parametrize("way", [*WAYS, "fork close", "forkexec close", "forkexec clearenv"])
@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": "libm.so.6"}], ids=["plain", "preloading"])
def test_new_children_are_followed_and_keep_their_environment(tapline, start, way, env):
    family = start(env=env)
    alone = family.start(way)[1]
    tapline("attach", family.pid)
    child, environment = family.start(way)
    assert environment == alone
    report = tapline.report(child)
    assert total(report["alloc"]["sites"], "in_child", "bytes") == BLOCK
    assert report["session"]["since_attach"] == (way.split()[0] == "fork")
    assert tapline.report()["session"]["pid"] == family.pid


@pytest.mark.parametrize("detaches", [False, True], ids=["no children", "detached"])
def test_children_and_exec_are_left_alone(tapline, family, detaches):
    before = descriptors(family.pid)
    tapline("attach", *["--no-children"] * (not detaches), family.pid)
    if detaches:
        tapline("detach", family.pid)
    for way in WAYS:
        family.start(way)
    (worker,) = family.workers(1)
    assert descriptors(worker) == before
    assert family.start("exec")[0] == family.pid
    assert "tapline" not in Path(f"/proc/{family.pid}/maps").read_text().replace(str(tapline.folder), "")
    assert descriptors(family.pid) == before
    assert len(tapline.sessions()) == 1


def test_nothing_is_followed_through_hooks_that_a_detach_has_left(tapline, family):
    before = descriptors(family.pid)
    tapline("attach", family.pid)
    with stopped(family.pid):
        assert "idle agent" in tapline("detach", status=1).stderr
    for way in WAYS:
        family.start(way)
    family.start("exec")
    assert descriptors(family.pid) == before
    assert len(tapline.sessions()) == 1


def test_an_exec_is_followed_and_can_be_detached_and_attached_to(tapline, family):
    before = descriptors(family.pid), family.start("self")[1]
    tapline("attach", family.pid)
    family.start("exec")
    assert "attached to already" in tapline("attach", family.pid, status=1).stderr
    for _ in range(2):
        assert family.start("self")[1] == before[1]
        assert child_bytes(tapline, family.start("spawn")[0]) == BLOCK
        assert tapline.json("detach")["session"]["state"] == "detached"
        count = len(tapline.sessions())
        family.start("self")
        family.start("spawn")
        assert (descriptors(family.pid), len(tapline.sessions())) == (before[0], count)
        assert child_bytes(tapline, family.pid) == BLOCK
        assert tapline.json("attach", family.pid)["session"]["since_attach"]


@pytest.mark.root
@pytest.mark.parametrize("line", ["fork setuid", "fork pidns", "forkexec pidns"])
def test_children_of_another_user_or_pid_namespace(tapline, family, line):
    tapline("attach", family.pid)
    family.start(line)
    assert child_bytes(tapline, tapline.sessions()[-1]["id"]) == BLOCK
    assert tapline.report()["session"]["pid"] == family.pid


@pytest.mark.root
@pytest.mark.parametrize("mode", [0o755, 0o700], ids=["readable", "private"])
def test_an_exec_as_another_user(tapline, family, mode):
    place = tapline.folder / "installed"
    for part in "bin", "lib":
        shutil.copytree(BUILD / part, place / part, symlinks=True)
    place.chmod(mode)
    alone = family.start("forkexec setuid")[1]
    assert tapline.spawn(place / "bin/tapline", "attach", "-q", family.pid).wait() == 0
    child, environment = family.start("forkexec setuid")
    assert environment == alone
    if mode == 0o755:
        assert child_bytes(tapline, child) == BLOCK
    else:
        assert "cannot read the agent's file" in warnings_of(tapline, child)


@pytest.mark.root
@pytest.mark.parametrize("step", ["seteuid", f"cover {AGENT}", f"cover {AGENT.parent}"], ids=["effective user", "other file", "no file"])
def test_a_program_that_could_not_load_the_agent_runs_as_it_would_alone(tapline, family, step):
    if step.endswith(".so"):
        (tapline.folder / "cover").write_text("not a library")
    else:
        (tapline.folder / "cover").mkdir()
    alone = family.start(f"forkexec {step}")[1]
    tapline("attach", family.pid)
    child, environment = family.start(f"forkexec {step}")
    assert environment == alone
    assert "was run but not profiled" in warnings_of(tapline, child)


@pytest.mark.parametrize("kind", ["static", "static script", "other glibc"])
def test_other_kinds_of_program_are_left_alone(tapline, family, build, kind):
    path = build("attach/family.c", "-static")
    if kind == "static script":
        script = tapline.folder / "script"
        script.write_text(f"#! {path} child\n")
        script.chmod(0o755)
        path = script
    elif kind == "other glibc":
        loader = Path(shutil.copy("/lib64/ld-linux-x86-64.so.2", tapline.folder / "loader"))
        content = bytearray(loader.read_bytes())
        content[content.index(b"\3\0\0\0GNU\0") + 8] ^= 1  # in the build id
        loader.write_bytes(content)
        path = build("attach/family.c", f"-Wl,--dynamic-linker={loader}")
    alone = family.start(f"run {path}")[1]
    tapline("attach", family.pid)
    assert family.start(f"run {path}")[1] == alone
    assert ("another glibc" if kind == "other glibc" else "statically linked") in warnings_of(tapline, family.pid)
    assert len(tapline.sessions()) == 1


def test_a_script_is_followed(tapline, family, program):
    script = tapline.folder / "script"
    script.write_text(f"#!/bin/sh\n{program} child\n")
    script.chmod(0o755)
    tapline("attach", family.pid)
    assert child_bytes(tapline, family.start(f"run {script}")[0]) == BLOCK


def test_a_tree_and_its_later_children_are_one_run(tapline, family):
    workers = family.workers(2, 2)
    before = descriptors(workers[0])
    result = tapline.json("attach", "--tree", "-o", "tree.tap", family.pid)
    assert (pids_of(result["taken"]), result["not_taken"]) == (sorted(workers), [])
    workers += family.workers(1)
    family.work(workers)
    child = family.start("spawn")[0]
    assert [child_bytes(tapline, item["session"]) for item in result["taken"]] == [BLOCK] * 6
    assert tapline.report()["session"]["pid"] == family.pid

    assert "goes on in 7 more processes" in tapline("detach", workers[0]).stdout
    assert running(tapline) == sorted([family.pid, *workers[1:]])
    tapline("detach", "--all", workers[1])
    assert running(tapline) == []
    assert [descriptors(pid) for pid in workers] == [before] * 7
    family.work(workers)
    assert [child_bytes(tapline, pid) for pid in workers] == [BLOCK] * 7
    wait_until(lambda: pids_of(tapline.sessions("tree.tap")) == sorted([family.pid, child, *workers]))


def test_only_a_tree_takes_the_children_that_exist(tapline, family):
    workers = family.workers(2)
    assert tapline.json("attach", family.pid)["taken"] == []
    assert running(tapline) == [family.pid]
    tapline("detach")
    tapline("attach", "--tree", "--no-children", family.pid)
    family.workers(1)
    assert running(tapline) == sorted([family.pid, *workers])
    tapline("detach")
    assert running(tapline) == []


def test_a_tree_says_what_it_could_not_take(tapline, family):
    workers = family.workers(2, 2)
    halted, attached = [pid for pid in workers if f"PPid:\t{family.pid}\n" in Path(f"/proc/{pid}/status").read_text()]
    tapline("attach", attached)
    with stopped(halted):
        result = tapline.json("attach", "--tree", family.pid)
        causes = {item["pid"]: item["cause"] for item in result["not_taken"]}
        assert "stopped" in causes.pop(halted) and "attached to already" in causes.pop(attached) and not causes
        assert pids_of(result["taken"]) == sorted(set(workers) - {halted, attached})
        tapline("detach")
        assert running(tapline) == [attached]
        done = tapline("attach", "--tree", family.pid)
    assert "4 of 6 descendants" in done.stdout and f"(pid {halted}): it is stopped" in done.stderr


@pytest.mark.parametrize("place", ["ppoll", "sigprocmask"])
def test_a_child_that_was_forked_in_a_signal_handler(tapline, family, place):
    worker = family.start(f"handler {place}")[0]
    before = descriptors(worker)
    assert pids_of(tapline.json("attach", "--tree", family.pid)["taken"]) == [worker]
    family.work([worker])
    tapline("detach")
    assert (child_bytes(tapline, worker), descriptors(worker)) == (BLOCK, before)


def test_a_tree_goes_past_processes_with_no_safe_point(tapline, family):
    unsafe = [family.start("handler code")[0] for _ in range(3)]
    workers = family.workers(2)
    result = tapline.json("attach", "--tree", family.pid)
    assert (pids_of(result["taken"]), pids_of(result["not_taken"])) == (sorted(workers), sorted(unsafe))
    assert all("in a signal handler" in item["cause"] for item in result["not_taken"])


def test_a_fork_is_warned_of_the_copies_that_it_inherits(tapline, family):
    (earlier,) = family.workers(1)
    family.tell("copy")
    family.start("self")
    tapline("attach", "--tree", family.pid)
    assert "copied the address of free" in warnings_of(tapline, family.pid)
    assert "inherited a copy" in warnings_of(tapline, family.start("fork")[0])
    assert (warnings_of(tapline, earlier), warnings_of(tapline, family.start("forkexec")[0])) == ("", "")
    assert len(tapline.sessions()) == 4


def test_processes_that_fork_and_end_during_the_walk(tapline, family):
    workers = family.workers(10)
    for _ in range(2):
        family.tell("busy 40")
    workers.append(int(family.answer()))
    result = tapline.json("attach", "--tree", family.pid)
    workers += [int(family.answer()) for _ in range(79)]
    assert {item["cause"] for item in result["not_taken"]} <= {"it ended meanwhile"}
    family.work(workers)
    pids = pids_of(tapline.sessions())
    assert len(pids) == len(set(pids)) and set(workers) <= set(running(tapline))
    assert {child_bytes(tapline, pid) for pid in workers} == {BLOCK}


def test_a_tree_leaves_out_tapline_itself(tapline):
    shell = tapline.spawn("sh", "-c", f"{TAPLINE} attach --json --tree $$; exit")
    result = json.loads(shell.communicate()[0])
    assert (result["session"]["pid"], result["taken"], result["not_taken"]) == (shell.pid, [], [])


def test_a_duration_lasts_while_a_descendant_does(tapline, family):
    (worker,) = family.workers(1)
    before = descriptors(worker)
    client = tapline.spawn(TAPLINE, "attach", "--tree", "--duration", "1h", "--summary", "all.json", family.pid)
    wait_until(lambda: worker in running(tapline))
    family.process.stdin.close()
    wait_until(lambda: running(tapline) == [worker])
    family.work([worker])
    client.terminate()
    assert client.wait() == 0
    reports = json.loads((tapline.folder / "all.json").read_text())["reports"]
    assert {item["session"]["pid"]: total(item["alloc"]["sites"], "in_child", "bytes") for item in reports} == {family.pid: 0, worker: BLOCK}
    assert descriptors(worker) == before


def test_a_duration_ends_with_the_last_process(tapline, family):
    client = tapline.spawn(TAPLINE, "attach", "--duration", "1h", family.pid, stderr=subprocess.PIPE)
    wait_until(lambda: running(tapline))
    (worker,) = family.workers(1)
    family.process.stdin.close()
    wait_until(lambda: family.process.poll() is not None)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: client.poll() is not None)
    assert (client.returncode, client.stderr.read()) == (0, "")


def test_the_daemon_ends_the_duration_of_a_killed_client_for_all(tapline, family):
    client = tapline.spawn(TAPLINE, "attach", "--duration", "1s", family.pid)
    wait_until(tapline.sessions)
    family.workers(1)
    client.kill()
    wait_until(lambda: not running(tapline))
    count = len(tapline.sessions())
    for way in WAYS:
        family.start(way)
    assert [item["state"] for item in tapline.sessions()] == ["detached"] * count


def test_children_run_as_they_would_alone_once_the_daemon_has_gone(tapline, family):
    alone = [family.start(way)[1] for way in WAYS]
    tapline("attach", family.pid)
    tapline("shutdown")
    assert [family.start(way)[1] for way in WAYS] == alone


def test_a_name_means_the_topmost_process(tapline, family, program):
    family.workers(2, 2)
    assert tapline.json("attach", program.name)["session"]["pid"] == family.pid
    assert tapline("complete", "attach", program.name[:-1]).stdout == f"nothing\n{program.name}:\n"


def test_a_name_that_the_kernel_cuts_short(tapline, start, program):
    names = [f"{program.name}-with-a-long-name-{letter}" for letter in "ab"]
    families = [start(shutil.copy(program, program.with_name(name))) for name in names]
    assert tapline.json("attach", names[1])["session"]["pid"] == families[1].pid


def test_a_name_of_none_or_of_several(tapline, start, program):
    assert f"no process is named '{program.name}'" in tapline("attach", program.name, status=1).stderr
    families = [start(), start()]
    (worker,) = families[0].workers(1)
    message = tapline("attach", program.name, status=1).stderr
    assert "ambiguous" in message and f" {worker} (" not in message
    assert all(f" {family.pid} (" in message for family in families)


def test_a_name_never_means_tapline_itself(tapline):
    name = f"t{uuid.uuid4().hex[:12]}"
    (tapline.folder / name).symlink_to(TAPLINE)
    client = tapline.spawn(tapline.folder / name, "attach", name, stderr=subprocess.PIPE)
    assert "no process is named" in client.communicate()[1]
