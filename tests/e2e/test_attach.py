"""Attaching to processes that were started without Tapline, and leaving them again."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import ALLOCATORS, BUILD, PATIENCE, PROGRAMS, ROOT, TAPLINE, Puppet, free_port, functions, site, state_of, stopped, total, tracer_of, wait_until

CYCLES = int(os.environ.get("ATTACH_CYCLES", 6))
SYS_GETEGID = 108
SYS_MEMFD_CREATE = 319
SYS_PIDFD_GETFD = 438
TIMER_SLACK = 50e-6  # seconds that the kernel adds to a sleep
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Host:
    """A program of tests/programs/attach, once it has said that it is ready."""

    def __init__(self, tapline, *command, **options):
        self.process = tapline.spawn(*command, **options)
        self.pid = self.process.pid
        assert self.process.stdout.readline()

    def do(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return self.process.stdout.readline().strip()

    def finish(self):
        output = self.process.communicate(timeout=PATIENCE)[0]
        assert self.process.returncode == 0, output
        return output.strip()

    def proc(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def is_in(self, state):
        return f"State:\t{state}" in self.proc("status")

    def footprint(self):
        return self.proc("maps"), sorted(os.listdir(f"/proc/{self.pid}/fd"))


@pytest.fixture
def servant(build):
    return build("attach/servant.c")


@pytest.fixture
def library(build):
    return build("attach/library.c", "-shared", "-fPIC")


@pytest.fixture
def host(tapline, servant):
    return Host(tapline, servant)


def cycle(tapline, pid, count=CYCLES):
    for _ in range(count):
        tapline("attach", pid)
        tapline("detach", pid)


def assert_work_is_counted(report):
    sites = report["alloc"]["sites"]
    expected = {
        "by_malloc": (1001, 100077, 77),
        "by_calloc": (10, 330, 330),
        "by_strdup": (5, 35, 35),
        "by_pointer": (1, 55, 55),
        "in_thread": (1, 4242, 4242),
    }
    fields = "count", "bytes", "live_bytes"
    for name, figures in expected.items():
        beneath = [item for item in sites if name in functions(item)]
        assert tuple(sum(item[field] for item in beneath) for field in fields) == figures, name
    assert report["session"]["since_attach"]
    assert (report["session"]["complete"], report["session"]["warnings"]) == (True, [])


def assert_refused(tapline, host, *words):
    wait_until(lambda: not host.is_in("R"))
    before = host.footprint()
    message = tapline("attach", host.pid, status=1).stderr
    assert all(word in message for word in words), message
    assert host.footprint() == before


VARIANTS = {
    "lazy": ["-Wl,-z,lazy"],
    "full RELRO": ["-Wl,-z,now,-z,relro"],
    "no PLT": ["-fno-plt", "-Wl,-z,now"],
    "no PIE": ["-fno-pie", "-no-pie"],
    "old layout": ["-Wl,-z,noseparate-code,--hash-style=sysv"],
    **{name: ["-Wl,--no-as-needed", f"-l:{library}"] for name, library in ALLOCATORS.items()},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_counts_are_exact_at_each_attach(tapline, build, library, variant):
    host = Host(tapline, build("attach/servant.c", *VARIANTS[variant]))
    successor = build("attach/library.c", "-shared", "-fPIC", "-DNAME=plugin_next")
    for _ in range(2):
        tapline("attach", host.pid)
        assert [host.do(line) for line in ("work", f"plugin {library}", f"plugin {successor}")] == ["ok"] * 3
        tapline("detach", host.pid)
        host.do("work")
        report = tapline.report(host.pid)
        assert_work_is_counted(report)
        plugins = [total(report["alloc"]["sites"], f"plugin_{name}", "bytes") for name in ("start", "work", "next")]
        assert plugins == [62, 1234, 1234]
        assert report["session"]["state"] == "detached"
    host.finish()


@pytest.mark.parametrize("flags", [(), ("-l:libjemalloc.so.2",)])
def test_new_and_delete(tapline, build, flags):
    host = Host(tapline, build("attach/operators.cpp", "-Wl,--no-as-needed", *flags))
    tapline("attach", host.pid)
    host.do("")
    alloc = tapline.report()["alloc"]
    assert (total(alloc["sites"], "by_new", "bytes"), alloc["count"], alloc["live_bytes"]) == (74, 2, 64)


@pytest.mark.daemon
def test_detach_puts_everything_back(tapline, host):
    host.do("work")
    descriptors = host.footprint()[1]
    session = tapline.json("attach", host.pid)["session"]
    assert (session["pid"], session["name"], session["state"]) == (host.pid, "servant", "running")
    assert "tapline" in host.do("allocator")
    assert "since attach" in tapline("report").stdout
    assert "attached to already" in tapline("attach", host.pid, status=1).stderr
    assert tapline.json("detach", session["id"])["session"]["state"] == "detached"
    assert host.do("allocator") == "libc.so.6"
    assert host.footprint()[1] == descriptors

    def size_after_a_session():
        tapline("attach", host.pid)
        host.do("work")
        tapline("detach", host.pid)
        return sum(int(line.split()[1]) for line in host.proc("status").splitlines() if line.startswith("VmSize"))

    assert len({size_after_a_session() for _ in range(4)}) == 1


def test_locks_cpu_and_heapshots(tapline, host):
    for _ in range(2):
        tapline("attach", "--enable", "+cpu", host.pid)
        host.do("contend")
        host.do("work")
        tapline("heapshot", host.pid)
        assert host.proc("timers")
        tapline("detach", host.pid)
        assert not host.proc("timers")
        report = tapline.report()
        (lock,) = report["locks"]["locks"]
        assert total(lock["waiters"], "take_lock", "contentions") == 1
        assert report["heapshots"][0]["bytes"] == report["alloc"]["live_bytes"]


def test_a_program_with_its_own_malloc(tapline, build):
    host = Host(tapline, build("attach/idle.c", PROGRAMS / "attach" / "allocator.c"))
    assert "allocations or frees are not seen: free" in tapline("attach", host.pid).stderr
    tapline("detach", host.pid)
    host.finish()


@pytest.mark.parametrize("place, function", [("variable", "malloc"), ("heap", "free")])
def test_a_copy_of_an_allocators_address_gets_a_warning(tapline, host, place, function):
    host.do(f"copy-to-{place}")
    assert f"copied the address of {function}" in tapline("attach", host.pid).stderr
    assert "copied the address" in tapline.report()["session"]["warnings"][0]


@pytest.mark.parametrize("place, words", [("register", "copied the"), ("thread", "copied the"), ("large", "first 64 MiB")])
def test_a_copy_that_no_variable_holds_gets_a_warning(tapline, build, place, words):
    program = Puppet(tapline.spawn(build("attach/copier.c"), place))
    wait_until(lambda: all(state_of(task) == "S" for task in Path(f"/proc/{program.pid}/task").iterdir()))
    tapline("attach", program.pid)
    (warning,) = tapline.report()["session"]["warnings"]
    assert words in warning


def test_options_apply_to_each_attach_alone(tapline, host):
    tapline("attach", "--sample", "1G", host.pid)
    host.do("work")
    tapline("detach", host.pid)
    tapline("attach", "--sample", 1, host.pid)
    host.do("work")
    assert total(tapline.report()["alloc"]["sites"], "by_malloc", "count") == 1001
    tapline("detach", host.pid)
    tapline("attach", "--paused", "-o", "attached.tap", host.pid)
    host.do("work")
    tapline("enable", host.pid, "alloc")
    host.do("work")
    tapline("detach", host.pid)
    assert_work_is_counted(tapline.report("attached.tap"))


@pytest.mark.parametrize("kinds", ["mmmdddff", "m", "d", "f"])
def test_busy_threads_notice_nothing(tapline, build, library, kinds):
    host = Host(tapline, build("attach/busy.c"), kinds, library)
    cycle(tapline, host.pid)
    assert host.finish() == "all was well"
    assert [session["state"] for session in tapline.sessions()] == ["detached"] * CYCLES


def test_a_library_that_is_being_unloaded_is_not_read(tapline, build, library):
    loaded_often = build("attach/unloader.c", "-shared", "-fPIC", "-DLIBRARY")
    host = Host(tapline, build("attach/unloader.c", "-rdynamic"), library, loaded_often)
    cycle(tapline, host.pid, 1)  # so that the library comes after the agent in the loader's list
    assert host.do("") == "hiding"
    cycle(tapline, host.pid, 20)
    assert host.finish() == "all was well"


SLEEPS = {
    "read": "1 ok 0",
    "poll": "1 ok 0",
    "epoll_wait": "1 ok 0",
    "nanosleep": "-1 EINTR 1",
    "sigsuspend": "-1 EINTR 1",
    "sigwaitinfo": "10 ok 0",
    "sem_timedwait": "-1 EINTR 1",
}
# After a first stop, the kernel no longer says which of these a thread is in.
RESUMED = ["poll", "nanosleep", "sem_timedwait"]


@pytest.mark.parametrize("call", SLEEPS)
def test_a_blocked_call_goes_on(tapline, build, call):
    host = Host(tapline, build("attach/sleeper.c"), call, 3600)
    cycle(tapline, host.pid)
    assert host.process.poll() is None
    if SLEEPS[call] == "1 ok 0":
        assert host.do("") == SLEEPS[call]
    else:
        wait_until(lambda: host.is_in("S"))
        host.process.send_signal(signal.SIGUSR1)
        assert host.finish() == SLEEPS[call]


def test_a_sleep_does_not_start_over(tapline, build):
    host = Host(tapline, build("attach/sleeper.c"), "nanosleep", 3600)
    wait_until(lambda: host.is_in("S"))
    asleep_since = time.monotonic()
    cycle(tapline, host.pid)
    at_least = time.monotonic() - asleep_since
    wait_until(lambda: host.is_in("S"))
    host.process.send_signal(signal.SIGUSR1)
    assert host.finish() == SLEEPS["nanosleep"]
    assert float((tapline.folder / "left").read_text()) <= 3600 - at_least + TIMER_SLACK


def test_errno_and_dlerror_are_kept(tapline, host):
    assert host.do("errors") == "waiting"
    cycle(tapline, host.pid, 1)
    assert host.do("") == "kept"


KILLS = [
    *[("tracer", "busy.c", kind) for kind in "fm"],
    *[("tracer", "sleeper.c", call) for call in RESUMED],
    *[("client", "sleeper.c", call) for call in ("epoll_wait", "sigwaitinfo")],
    ("client", "busy.c", "m"),
]


@pytest.mark.parametrize("victim, source, kind", KILLS)
def test_the_process_survives_a_killed_client(tapline, build, library, victim, source, kind):
    chance = random.Random(4)
    tapline("status")
    for _ in range(CYCLES // 2):
        host = Host(tapline, build(f"attach/{source}"), kind, library if source == "busy.c" else 3600)
        if kind in RESUMED:
            wait_until(lambda: host.is_in("S"))
            with stopped(host.pid):
                pass
        for command in "attach", "detach", "attach", "attach", "detach":
            client = tapline.spawn(TAPLINE, command, host.pid, stderr=subprocess.DEVNULL)
            while not (tracer := tracer_of(host.pid)) and client.poll() is None:
                pass
            time.sleep(chance.random() ** 2 * 0.004)
            with contextlib.suppress(ProcessLookupError):
                os.kill(tracer, signal.SIGKILL) if tracer and victim == "tracer" else client.kill()
            client.communicate()
        tapline("detach", host.pid, status=None)
        cycle(tapline, host.pid, 1)
        if source == "sleeper.c" and SLEEPS[kind] != "1 ok 0":
            wait_until(lambda: host.is_in("S"))
            host.process.send_signal(signal.SIGUSR1)
        assert host.finish() == ("all was well" if source == "busy.c" else SLEEPS[kind])


@pytest.mark.daemon
def test_duration_detaches_and_prints_the_summary(tapline, build, library):
    host = Host(tapline, build("attach/busy.c"), "m", library)
    assert "since attach" in tapline("attach", "--duration", "50ms", "--summary", "out.json", host.pid).stdout
    assert json.loads((tapline.folder / "out.json").read_text())["session"]["state"] == "detached"
    assert host.finish() == "all was well"


def test_an_interrupt_ends_the_duration_early(tapline, host):
    client = tapline.spawn(TAPLINE, "attach", "--json", "--duration", "1h", host.pid)
    wait_until(lambda: "tapline" in host.do("allocator"))
    host.do("work")
    client.send_signal(signal.SIGINT)
    assert_work_is_counted(json.loads(client.communicate(timeout=PATIENCE)[0]))
    assert (client.returncode, host.do("allocator")) == (0, "libc.so.6")


@pytest.mark.daemon
def test_the_daemon_ends_the_duration_of_a_killed_client(tapline, host):
    client = tapline.spawn(TAPLINE, "attach", "--duration", "0.5", host.pid)
    wait_until(tapline.sessions)
    client.kill()
    wait_until(lambda: tapline.sessions()[0]["state"] == "detached")
    tapline("detach", host.pid)
    assert host.do("allocator") == "libc.so.6"


def test_attach_works_again_after_the_daemon_died(tapline, host):
    daemon = tapline.start_daemon()
    tapline("attach", host.pid)
    daemon.kill()
    daemon.wait()
    host.do("work")
    tapline("attach", host.pid)
    host.do("work")
    assert_work_is_counted(tapline.report(host.pid))


def test_detach_takes_the_hooks_out_after_the_daemon_has_gone(tapline, host):
    tapline("attach", host.pid)
    tapline("shutdown")
    assert "tapline" in host.do("allocator")
    tapline("detach", host.pid)
    assert host.do("allocator") == "libc.so.6"


@pytest.mark.daemon
def test_with_a_daemon_on_tcp(tapline, host):
    address = f"tcp:127.0.0.1:{free_port()}"
    tapline.env["TAPLINE_TOKEN"] = "a token for this test"
    tapline.start_daemon("--listen", address)
    session = tapline.json("attach", "--connect", address, host.pid)["session"]
    host.do("work")
    tapline("detach", "--connect", address, session["id"])
    assert_work_is_counted(tapline.report(session["id"]))
    assert host.do("allocator") == "libc.so.6"
    assert "since attach" in tapline("attach", "--connect", address, "--duration", "1ms", host.pid).stdout
    assert [item["state"] for item in tapline.sessions()] == ["detached"] * 2


def test_no_children_leaves_children_and_later_programs_alone(tapline, host, servant):
    tapline("attach", "--no-children", host.pid)
    host.do("fork")
    child = int(host.do("pid"))
    host.do("work")
    assert len(tapline.sessions()) == 1
    assert sorted(os.listdir(f"/proc/{child}/fd")) == ["0", "1", "2"]
    tapline("attach", "--no-children", child)
    host.do("work")
    assert_work_is_counted(tapline.report(child))
    assert int(host.do(f"exec {servant}")) == child
    assert (host.do("environment"), host.do("allocator")) == ("clean", "libc.so.6")
    assert total(tapline.report(host.pid)["alloc"]["sites"], "by_malloc", "count") == 0


def test_a_process_whose_main_thread_has_ended(tapline, host):
    host.do("end-main")
    wait_until(lambda: host.is_in("Z"))
    tapline("attach", host.pid)
    host.do("work")
    tapline("detach", host.pid)
    assert tapline.report()["alloc"]["count"] >= 1018
    assert host.do("allocator") == "libc.so.6"


def test_a_deleted_program_keeps_its_names(tapline, servant):
    copy = Path(shutil.copy(servant, tapline.folder))
    host = Host(tapline, copy)
    copy.unlink()
    shutil.copy("/bin/true", copy)
    tapline("attach", host.pid)
    host.do("work")
    assert_work_is_counted(tapline.report())


@pytest.mark.root
def test_a_service_in_a_container_with_deleted_files(tapline, servant, library):
    script = f"""mount -t tmpfs tmpfs /tmp && cat <&$0 >/tmp/service && cat <&$1 >/tmp/library.so && chmod 755 /tmp/* &&
        LD_PRELOAD=/tmp/library.so exec {" ".join(NOBODY)} /tmp/service"""
    with open(servant) as program, open(library) as plugin:
        given = program.fileno(), plugin.fileno()
        namespaces = ["unshare", "--mount", "--pid", "--net", "--fork", "--mount-proc"]
        host = Host(tapline, *namespaces, "bash", "-c", script, *given, pass_fds=given)
    host.pid = int(host.proc(f"task/{host.pid}/children"))
    for name in "service", "library.so":
        os.unlink(f"/proc/{host.pid}/root/tmp/{name}")
    host.do("undumpable")
    tapline("attach", host.pid)
    assert (host.do("pid"), host.do("work"), host.do("plugin /tmp/library.so")) == ("1", "ok", "ok")
    tapline("detach", host.pid)
    report = tapline.report(host.pid)
    assert_work_is_counted(report)
    assert site(report, "plugin_work")["bytes"] == 1234
    host.finish()


@pytest.mark.root
def test_a_process_in_an_empty_chroot(tapline, host):
    (jail := tapline.folder / "jail").mkdir()
    assert host.do(f"chroot {jail}") == "ok"
    tapline("attach", host.pid)
    host.do("work")
    assert_work_is_counted(tapline.report())
    assert site(tapline.report(), "by_calloc")["stack"][0]["module"] == "servant"
    assert not list(jail.iterdir())


def test_redis_under_load(tapline):
    port = free_port()
    server = tapline.spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
    while "Ready to accept" not in server.stdout.readline():
        assert server.poll() is None
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "set,get,lpush,lpop", "-n", 5000, "-r", 999, "-q", "-l"]
    clients = tapline.spawn(*load, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    for _ in range(3):
        tapline("attach", server.pid)
        wait_until(lambda: any("processCommand" in functions(item) for item in tapline.report()["alloc"]["sites"]))
        tapline("detach", server.pid)
    assert clients.poll() is None
    clients.terminate()
    assert clients.communicate()[1] == ""
    assert tapline.report()["session"]["warnings"] == []


@pytest.mark.parametrize("operands", [[""], ["0"], ["--duration", "0", "99"], ["--summary", "out.json", "99"]])
def test_wrong_usage(tapline, operands):
    tapline("attach", *operands[:-1], operands[-1].replace("99", "2147483647"), status=2)


def test_refuses_what_is_not_a_process(tapline, host):
    assert "no such process" in tapline("attach", 2**31 - 1, status=1).stderr
    host.do("lock-loader")
    (thread,) = set(os.listdir(f"/proc/{host.pid}/task")) - {str(host.pid)}
    assert f"name its process, {host.pid}" in tapline("attach", thread, status=1).stderr


def test_refuses_a_stopped_process(tapline, host):
    host.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: host.is_in("T"))
    assert_refused(tapline, host, "stopped", "kill -CONT")
    assert host.is_in("T")


def test_refuses_a_traced_process(tapline, host):
    seize = f"import ctypes; print(ctypes.CDLL(None).ptrace(0x4206, {host.pid}, 0, 0), flush=True); input()"
    tracer = Host(tapline, "/usr/bin/python3", "-c", seize)
    assert_refused(tapline, host, f"traced already, by process {tracer.pid}")
    assert (tracer.do(""), tracer.process.wait(PATIENCE), host.do("nothing")) == ("", 0, "ok")


@pytest.mark.parametrize(("flags", "compiler", "cause"), [(["-static"], "gcc", "statically linked"), ([], "musl-gcc", "musl")])
def test_refuses_other_linkage(tapline, build, flags, compiler, cause):
    host = Host(tapline, build("attach/idle.c", *flags, compiler=compiler))
    assert_refused(tapline, host, cause)


def test_refuses_another_architecture(tapline, build):
    host = Host(tapline, build("attach/idle_i386.S", "-m32", "-nostdlib", "-static", compiler="gcc"))
    assert_refused(tapline, host, "not an x86-64 program")


def test_refuses_a_process_of_run(tapline, puppet):
    program = tapline.puppet(puppet)
    assert f"tapline report {program.pid}" in tapline("attach", program.pid, status=1).stderr
    assert "tapline disable" in tapline("detach", program.pid, status=1).stderr


def test_refuses_without_permission(tapline, host):
    host.do("undumpable")
    drop = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    client = tapline.spawn(*drop, TAPLINE, "attach", host.pid, stderr=subprocess.PIPE)
    message = client.communicate(timeout=PATIENCE)[1]
    assert (client.returncode, host.do("allocator")) == (1, "libc.so.6")
    assert "not permitted" in message and "as root" in message


@pytest.mark.parametrize("line", [f"kill-on {SYS_MEMFD_CREATE}", "strict"])
def test_refuses_a_fatal_seccomp_filter(tapline, host, line):
    host.do(line)
    assert_refused(tapline, host, "seccomp", "kill")
    assert host.do("nothing") == "ok"


@pytest.mark.root
def test_a_process_in_many_groups_is_read_as_any_other(tapline, servant):
    host = Host(tapline, servant, extra_groups=range(10**9, 10**9 + 3000))
    tapline("attach", host.pid)
    assert wait_until(lambda: tapline.report()["memory"]["rss_bytes"]) > 0
    tapline("detach", host.pid)
    host.do(f"kill-on {SYS_MEMFD_CREATE}")
    assert_refused(tapline, host, "seccomp", "kill")


@pytest.mark.root
def test_a_filter_that_forbids_only_the_calls_for_following(tapline, host, servant):
    host.do(f"kill-on {SYS_GETEGID}")
    assert "children and exec are not followed" in tapline("attach", host.pid).stderr
    host.do("work")
    assert int(host.do(f"exec {servant}")) == host.pid
    assert host.do("allocator") == "libc.so.6"
    assert total(tapline.report()["alloc"]["sites"], "by_malloc", "count") == 1001


@pytest.mark.root
def test_the_calls_that_are_checked_are_all_that_the_agent_makes(tapline, host):
    checked = re.findall(r"CALL\((\w+)\),", (ROOT / "src/common/seccomp_x86_64.c").read_text().partition("children")[0])
    own = ["write", "clone", "clone3", "rseq", "set_robust_list", "exit", "exit_group"]
    source = "#include <sys/syscall.h>\n" + " ".join(f"SYS_{name}" for name in checked + own)
    numbers = subprocess.run(["cpp", "-P"], input=source, text=True, capture_output=True, check=True).stdout
    assert host.do(f"allow-only {numbers.strip()}") == "ok"
    for _ in range(2):
        tapline("attach", "--enable", "+cpu", host.pid)
        assert (host.do("work"), host.do("contend")) == ("ok", "ok")
        tapline("detach", host.pid)
        assert total(tapline.report()["alloc"]["sites"], "by_malloc", "count") == 1001
    tapline("attach", host.pid)
    assert host.do("nothing") == "ok"
    # The filter would kill it for the wait4 that collects an image.
    assert host.do("large") == "ok"
    shot = tapline.json("heapshot", host.pid)
    assert shot["graph"] != "none" and shot["bytes"] >= 32 << 20
    assert host.do("nothing") == "ok"
    host.finish()


@pytest.mark.parametrize("main_thread", ["nothing", "end-main"])
def test_in_a_container_that_refuses_to_copy_descriptors(tapline, build, servant, main_thread):
    """Docker's filter allows ptrace, but not pidfd_getfd."""
    confined = build("refusing.c"), SYS_PIDFD_GETFD
    host = Host(tapline, *confined, servant)
    host.do(main_thread)
    wait_until(lambda: main_thread != "end-main" or host.is_in("Z"))
    descriptors = sorted(path.name for path in Path(f"/proc/{host.pid}/task").glob("*/fd/*"))
    for _ in range(2):
        assert tapline.spawn(*confined, TAPLINE, "attach", host.pid).wait(PATIENCE) == 0
        host.do("work")
        assert tapline.spawn(*confined, TAPLINE, "detach", host.pid).wait(PATIENCE) == 0
        assert_work_is_counted(tapline.report(host.pid))
    assert host.do("allocator") == "libc.so.6"
    assert sorted(path.name for path in Path(f"/proc/{host.pid}/task").glob("*/fd/*")) == descriptors


def test_a_limit_on_the_size_of_files_is_named_and_harmless(tapline, servant):
    host = Host(tapline, "prlimit", "--fsize=1000", servant)
    assert_refused(tapline, host, "File too large", "prlimit")
    assert host.do("work") == "ok"


def test_a_failing_call_is_reported_and_harmless(tapline, host):
    host.do(f"fail-on {SYS_MEMFD_CREATE}")
    before = host.footprint()
    assert "Operation not permitted" in tapline("attach", "--trust-seccomp", host.pid, status=1).stderr
    assert (host.footprint(), host.do("work")) == (before, "ok")


def test_waits_for_a_safe_point_and_then_refuses(tapline, build, servant):
    locked, handling = Host(tapline, servant), Host(tapline, servant)
    writing = Host(tapline, build("attach/sleeper.c"), "write", 0)
    locked.do("lock-loader")
    handling.do("handler")
    wait_until(lambda: writing.is_in("S"))
    causes = {locked: "loader locked", handling: "signal handler", writing: "long write"}
    clients = {host: tapline.spawn(TAPLINE, "attach", host.pid, stderr=subprocess.PIPE) for host in causes}
    for host, client in clients.items():
        assert causes[host] in client.communicate(timeout=PATIENCE)[1]
        assert "tapline" not in host.proc("maps").replace(str(tapline.folder), "").replace(str(BUILD), "")
    assert writing.process.stdout.read().endswith(f".{2**20} ok 0\n")
    assert (locked.do("unlock-loader"), handling.do("")) == ("ok", "ok")
    cycle(tapline, locked.pid, 1)


def test_static_tls_that_is_nearly_or_quite_used_up(tapline, build, servant):
    library = build("attach/library.c", "-shared", "-fPIC", "-DSTATIC_TLS=128")
    copies = [shutil.copy(library, tapline.folder / f"copy{number}.so") for number in range(40)]
    full, nearly = Host(tapline, servant), Host(tapline, servant)
    fitting = [copy for copy in copies if full.do(f"load {copy}") == "ok"]
    for copy in fitting[:-4]:  # which leaves the 512 bytes that the manual asks for
        nearly.do(f"load {copy}")
    tapline("attach", nearly.pid)
    nearly.do("work")
    assert_work_is_counted(tapline.report())

    full.do(f"load {shutil.copy(build('attach/library.c', '-shared', '-fPIC', '-DSTATIC_TLS=32'), tapline.folder)}")
    assert_refused(tapline, full, "static TLS", "tapline run")
    assert full.do("work") == "ok"
