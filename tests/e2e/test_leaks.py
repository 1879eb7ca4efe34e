"""Object graphs: leaks live and at exit, retained sizes, `why`, and the gate."""

import collections
import ctypes
import json
import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import PATIENCE, PROGRAMS, TAPLINE, Puppet, await_input, free_port, functions, total, wait_until

pytestmark = pytest.mark.daemon

# By function: the bytes lost directly, and those lost indirectly.
LOST = {
    "lose_node": (48, 192),
    "lose_payload": (0, 500),
    "lose_cycle": (48, 96),
    "lose_behind_freed": (64, 0),
    "lose_past_end": (88, 0),
    "lose_large": (1 << 20, 0),
    "lose_before_top": (24, 0),
}
SYS_RESTART_SYSCALL = 219
SYS_KCMP = 312
LOST_BYTES = sum(map(sum, LOST.values()))


@pytest.fixture
def lost(build):
    return build("lost.c")


def verdicts(shot):
    found = {}
    for group in shot["groups"]:
        if group["unreachable_count"]:
            direct, indirect = found.get(functions(group)[0], (0, 0))
            found[functions(group)[0]] = (direct + group["direct_bytes"], indirect + group["indirect_bytes"])
    return found


def waiting(tapline, *command, options=()):
    """Returns the client, the program's pid and the address of a block that two variables keep."""
    process = tapline.spawn(TAPLINE, "run", "-q", *options, "--", *command, "wait")
    pid, address = process.stdout.readline().split()
    await_input(pid)
    return process, pid, address


def shoot(tapline, target):
    return tapline.json("heapshot", "--limit", 0, target)


def memcheck(folder, *command):
    report = folder / "memcheck.xml"
    options = ["--leak-check=full", "--show-leak-kinds=all", "--xml=yes", f"--xml-file={report}"]
    # At Valgrind's usual low addresses, the loader's counts of cycles may pass for pointers.
    options.append("--aspace-minaddr=0x200000000")
    subprocess.run(["valgrind", *options, *command], check=True)
    found = collections.defaultdict(lambda: [0, 0])
    for error in ElementTree.parse(report).iter("error"):
        kind = error.findtext("kind")
        if kind in ("Leak_DefinitelyLost", "Leak_IndirectlyLost"):
            # "N bytes in" or "N (DIRECT direct, INDIRECT indirect) bytes in"
            words = error.findtext("xwhat/text").replace(",", "").split()
            own = int(words[1][1:] if words[1].startswith("(") else words[0])
            found[error.findall("stack/frame/fn")[1].text][kind == "Leak_IndirectlyLost"] += own
    return {function: tuple(figures) for function, figures in found.items()}


def test_verdicts_at_exit_equal_memchecks(tapline, lost):
    command = [lost, "keep", "threads", "lose"]
    (shot,) = tapline.profile(*command, options=["--leaks"])["heapshots"]
    assert (shot["at_exit"], shot["graph"]) == (True, "complete")
    assert verdicts(shot) == memcheck(tapline.folder, *command) == {**LOST, "lose_in_thread": (700, 0)}


@pytest.mark.parametrize("way", ["malloc", "realloc", "new", "memalign", "posix_memalign"])
def test_old_pointers_in_a_new_block_hide_no_leak(tapline, build, way):
    for options in [], ["--leaks"]:
        tapline("run", *options, build("leaks/reused.cpp"), way)
        assert verdicts(tapline.report()["heapshots"][0]) == {"lose()": (300 * 40, 0)}


@pytest.mark.parametrize("options, strings, uncleared", [([], 100, False), ([], 8000, True), (["--leaks"], 8000, False)])
def test_a_run_says_when_it_left_old_pointers(tapline, options, strings, uncleared):
    summary = tapline("run", *options, "perl", "-e", f"my @kept = map {{ 'x' x (1000 + $_ % 2) }} 1 .. {strings}").stderr
    assert tapline.report()["heapshots"][0].get("uncleared", False) == uncleared
    assert ("--leaks clears them" in summary) == uncleared


@pytest.mark.parametrize("size", [[], ["large"]], ids=["in place", "from an image"])
def test_a_live_heapshot(tapline, lost, size):
    process, pid, _ = waiting(tapline, lost, *size, "keep", "threads", "lose")
    shot = shoot(tapline, pid)
    assert shot["graph"] == "complete" and shot["pause_ns"] > 0
    assert verdicts(shot) == {**LOST, "lose_in_thread": (700, 0)}
    # One payload is also in a table, so the list does not retain it.
    assert total(shot["groups"], "keep_node", "retained_bytes") == 10 * 48 + 9 * 100
    (payloads,) = [row for row in shot["top"] if row["function"] == "keep_payload"]
    sources = [(row.get("function") or row["root"], row["references"]) for row in payloads["referrers"]]
    assert sources == [("keep_node", 10), ("static", 1)]
    assert not any(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    process.stdin.close()
    assert process.wait() == 0


@pytest.mark.parametrize("size", [[], ["large"]], ids=["in place", "from an image"])
def test_busy_threads_never_seem_to_leak(tapline, lost, size):
    _, pid, _ = waiting(tapline, lost, *size, "busy")
    assert [shoot(tapline, pid)["unreachable_count"] for _ in range(8)] == [0] * 8


def has_collected_an_image(pid):
    children_faults = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[8]
    return int(children_faults) > 0


def cgroup_with(statistics):
    """For both versions. 80 MB of 90 are in use, and the program has 64."""
    return (
        "mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory;"
        "echo 90000000 | tee memory.max memory/memory.limit_in_bytes;"
        "echo 80000000 | tee memory.current memory/memory.usage_in_bytes;"
        f"printf '%s %s\\n' anon 0 {statistics} > memory.stat;"
        f"printf 'total_%s %s\\n' rss 0 {statistics} > memory/memory.stat"
    )


# Each changes only the view of the daemon, in a mount namespace of its own.
MEMORY = {
    "little memory": "echo 'MemAvailable: 9000 kB' > meminfo; mount --bind meminfo /proc/meminfo",
    "full cgroup": cgroup_with("shmem 75000000 inactive_file 0 active_file 0"),
    "cgroup full of cache": cgroup_with("inactive_file 40000000 active_file 35000000"),
}
GETS_AN_IMAGE = {
    "plain": True,
    "filter that kills for clone": False,
    "filter that allows clone": True,
    "pid namespace": True,
    "pid namespace for children": False,
    "little memory": False,
    "full cgroup": False,
    "cgroup full of cache": True,
}


@pytest.mark.root
@pytest.mark.parametrize("setting", GETS_AN_IMAGE)
def test_an_image_is_scanned_unless_it_could_do_harm(tapline, build, lost, setting):
    if setting in MEMORY:
        tapline.start_daemon(behind=["unshare", "--mount", "sh", "-ec", f'{MEMORY[setting]}; exec "$0"'])
    prefix = {
        "filter that kills for clone": [build("confined.c"), "harmless"],
        "filter that allows clone": [build("refusing.c"), SYS_KCMP],
        "pid namespace": ["unshare", "--pid", "--fork"],
        "pid namespace for children": ["unshare", "--pid"],
    }.get(setting, [])
    process = tapline.spawn(TAPLINE, "run", "-q", "--", *prefix, lost, "large", "keep", "lose", "wait")
    process.stdout.readline()
    pid = tapline.report("lost")["session"]["pid"]
    await_input(pid)
    shot = shoot(tapline, pid)
    assert (shot["graph"], verdicts(shot), has_collected_an_image(pid)) == ("complete", LOST, GETS_AN_IMAGE[setting])
    assert Path(f"/proc/{pid}/task/{pid}/children").read_text() == ""
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def test_an_image_is_collected_though_its_thread_has_ended(tapline, lost):
    pid = int(tapline.spawn(TAPLINE, "run", "-q", "--", lost, "large", "relay").stdout.readline())
    wait_until(lambda: shoot(tapline, pid) and has_collected_an_image(pid))
    for _ in range(4):
        shoot(tapline, pid)
    assert subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, text=True).stdout == ""


def test_a_long_write_to_a_slow_reader_is_not_cut_short(tapline, build):
    process = tapline.spawn(TAPLINE, "run", "-q", "--", build("attach/sleeper.c"), "write", 0, text=False, bufsize=0)
    pid = int(process.stdout.readline())
    wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().startswith("1 "))
    client = tapline.spawn(TAPLINE, "heapshot", "--json", pid)
    # Each page that is read wakes the writer. Half of what it has to write is left for afterwards.
    received = b""
    while client.poll() is None and len(received) < 2**19:
        received += process.stdout.read(4096)
        time.sleep(0.005)
    assert json.loads(client.communicate(timeout=PATIENCE)[0])["graph"] == "complete"
    assert (received + process.stdout.readall()).endswith(f".{2**20} ok 0\n".encode())


def test_a_program_under_a_fatal_seccomp_filter_is_not_stopped(tapline, build):
    host = Puppet(tapline.spawn(TAPLINE, "run", "-q", "--", build("attach/servant.c")))
    print(f"kill-on {SYS_RESTART_SYSCALL}", file=host.process.stdin, flush=True)
    host.process.stdout.readline()
    assert "seccomp" in shoot(tapline, host.pid)["warning"] and host.finish() == 0


def test_a_kill_while_the_image_is_made_ends_the_program(tapline, lost):
    for _ in range(3):
        process, pid, _ = waiting(tapline, lost, *["large"] * 4, "threads")
        client = tapline.spawn(TAPLINE, "heapshot", pid, stderr=subprocess.DEVNULL)
        # Its signals are held back for just that time.
        while client.poll() is None and "SigBlk:\t0000" in Path(f"/proc/{pid}/status").read_text():
            pass
        os.kill(int(pid), signal.SIGKILL)
        assert process.wait(PATIENCE) == -signal.SIGKILL and client.wait(PATIENCE) in (0, 1)


def test_the_program_asks_for_one(tapline, lost):
    shots = tapline.profile(lost, "keep", "heapshot", "large", "lose", "heapshot")["heapshots"]
    assert [(shot["name"], verdicts(shot)) for shot in shots] == [("own", {}), ("own", LOST)]


def test_only_a_run_with_a_use_for_it_scans_at_exit(tapline, lost):
    assert tapline.profile(lost, "lose")["heapshots"] == []
    assert "in 17 blocks unreachable at exit" in tapline("run", "--", lost, "lose").stderr


def test_a_fork_has_not_leaked_what_it_inherited(tapline, lost):
    tapline("run", "-q", "--leaks", "--", lost, "lose", "fork", "keep")
    assert [tapline.report(name)["heapshots"][0]["unreachable_bytes"] for name in ("s1", "s2")] == [LOST_BYTES, 0]


def test_after_a_gap_unknown_memory_is_a_root(tapline, build):
    program = tapline.spawn(TAPLINE, "run", "-q", "--paused", "--", build("late_owner.c"))
    pid = program.stdout.readline().strip()
    tapline("enable", pid, "alloc")
    print(file=program.stdin, flush=True)
    program.stdout.readline()
    shot = shoot(tapline, pid)
    assert (shot["graph"], total(shot["groups"], "main", "bytes"), shot["unreachable_bytes"]) == ("partial", 1234, 0)
    assert [path["root"]["kind"] for path in tapline.json("why", pid, "main")["paths"]][0] == "unknown"


def test_without_ptrace_there_are_figures_by_stack_and_a_warning(tapline, lost):
    process, pid, _ = waiting(tapline, lost, "keep")
    seize = 0x4206
    assert ctypes.CDLL(None).ptrace(seize, int(pid), None, None) == 0
    shot = shoot(tapline, pid)
    assert (shot["graph"], shot["unreachable_bytes"]) == ("none", None)
    assert total(shot["groups"], "keep_node", "bytes") == 480
    assert "another tracer" in shot["warning"] and "another tracer" in tapline("why", pid, "main", status=1).stderr
    process.stdin.close()
    ctypes.CDLL(None).waitpid(int(pid), None, 0)


def test_why(tapline, lost):
    _, pid, address = waiting(tapline, lost, "keep", "lose")
    answer = tapline.json("why", pid, hex(int(address, 16) + 5))
    paths = [(path["root"], [step["function"] for step in path["steps"]], path["length"]) for path in answer["paths"]]
    assert paths[:2] == [
        ({"kind": "static", "name": "kept_table", "offset": 16}, ["keep_payload"], 1),
        ({"kind": "static", "name": "kept_list", "offset": 0}, ["keep_node", "keep_payload"], 3),
    ]
    assert tapline.json("why", f"{pid}:1", "keep_in_tls")["paths"][0]["root"]["kind"] == "thread-local"
    assert "kept_list (static root) keeps 900 B in 9 blocks" in tapline("why", "lost:last", "keep_payload").stdout
    assert "Leaked: 500 B in 5 blocks" in tapline("why", pid, "lose_payload").stdout
    assert len(tapline.report()["heapshots"]) == 1
    for target, subject, message in (pid, "0x10", "lies at 0x10"), (pid, "absent", "like 'absent'"), (f"{pid}:7", "main", "no heapshot '7'"):
        assert message in tapline("why", target, subject, status=1).stderr


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_a_session_its_recording_and_the_store_agree(tapline, lost, transport):
    if transport == "tcp":
        address = f"tcp:127.0.0.1:{free_port()}"
        tapline.start_daemon("--listen", address)
        tapline.env["TAPLINE_CONNECT"] = address
    process, pid, _ = waiting(tapline, lost, "keep", "lose", options=["--fail-on-leak", "-o", "run.tap"])
    assert verdicts(shoot(tapline, pid)) == LOST
    process.stdin.close()
    assert process.wait() == 23

    def answers(target):
        return tapline.report(target)["heapshots"], tapline.json("why", f"{target}:1", "keep_payload")

    expected = answers("s1")
    assert [verdicts(shot) for shot in expected[0]] == [LOST, LOST]
    assert answers("run.tap") == expected
    tapline("shutdown")
    tapline.env.pop("TAPLINE_CONNECT", None)
    assert answers("s1") == expected


def test_leaks_can_be_exported(tapline, lost):
    tapline("run", "-q", "--leaks", "--", lost, "keep", "lose")
    tapline("export", "--format", "folded", "--metric", "unreachable_bytes", "-o", "leaks")
    assert sum(int(line.split()[-1]) for line in (tapline.folder / "leaks").read_text().splitlines()) == LOST_BYTES


@pytest.mark.parametrize(
    "option, script, status, message",
    [
        ("", "exec $0 keep", 0, ""),
        ("", "exec $0 lose", 23, "lose_payload"),
        ("", "exec $0 lose fail", 7, "leaked"),
        ("=l?st", "$0 keep; $0 lose; true", 23, "lost (s"),
        ("=lost", "$0 keep; true", 0, ""),
        ("=lost", "$0 abort; true", 1, "did not exit by itself"),
        ("=other", "exec $0 lose", 1, "a name like 'other'"),
    ],
)
def test_the_gate(tapline, lost, option, script, status, message):
    done = tapline("run", "-q", f"--fail-on-leak{option}", "--", "sh", "-c", script, lost, status=status)
    assert message in done.stderr and bool(message) == bool(done.stderr)


@pytest.mark.parametrize(
    "text, status, message",
    [
        ("leak:lose_some\n", 0, ""),
        ("\ufeff# known\r\n\r\n  leak: lose_some  # until it is fixed\r\n", 0, ""),
        ("leak:programs/lost.c$", 0, ""),
        ("leak:/lost$", 0, ""),
        # The payloads hang from the suppressed nodes, so they pass too.
        ("leak:^lose_n*e$\nleak:lose_large\n", 23, "leaked 320 B in 6 blocks"),
        ("leak:^ose_some\nleak:lose_som$\nleak:lose_s?me", 23, "in 17 blocks"),
        ("leak:a\nrace:b\n", 2, "known:2: 'race:b'"),
    ],
)
def test_suppressions(tapline, lost, text, status, message):
    (tapline.folder / "known").write_text(text)
    done = tapline("run", "-q", "--fail-on-leak", "--suppressions", "known", "--", lost, "lose", status=status)
    assert message in done.stderr


def test_a_managed_heap(tapline):
    subprocess.run(["mcs", "-out:holders.exe", PROGRAMS / "Holders.cs"], cwd=tapline.folder, check=True)
    program = tapline.spawn(TAPLINE, "run", "-q", "-o", "run.tap", "--", "mono", "holders.exe")
    program.stdout.readline()
    shot = shoot(tapline, "s1")
    (links,) = [group for group in shot["groups"] if group["type"] == "Link"]
    assert (links["count"], links["bytes"], links["retained_bytes"]) == (1000, 32000, 64000)
    assert links["referrers"][0] == {"type": "Link", "references": 999}
    program.stdin.close()
    assert program.wait() == 0
    for target in "s1:1", "run.tap:1":
        path = tapline.json("why", target, "Payload")["paths"][0]
        assert (path["root"]["name"], path["count"]) == ("Holders.chain", 1000)
        assert [step["type"] for step in path["steps"]] == ["Link", "Payload"]


def test_a_heapshot_that_races_the_exit(tapline, lost):
    for _ in range(4):
        process, pid, _ = waiting(tapline, lost, "large", "keep", "busy", options=["--fail-on-leak"])
        client = tapline.spawn(TAPLINE, "heapshot", pid, stderr=subprocess.PIPE)
        process.stdin.close()
        assert process.wait() == 0
        assert client.wait() == 0 or "has ended" in client.stderr.read()
        assert not any(shot["unreachable_count"] for shot in tapline.report(pid)["heapshots"])
