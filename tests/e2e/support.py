"""What the end-to-end tests share: a private daemon, test programs, and ways to read reports."""

import contextlib
import ctypes.util
import json
import os
import platform
import pwd
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("TAPLINE_BUILD", "build")).resolve()
TAPLINE = BUILD / "bin" / "tapline"
TAPLINED = BUILD / "bin" / "taplined"
PLANNER = BUILD / "lib" / "tapline" / "tapline-planner"
AGENT = BUILD / "lib" / "tapline" / "libtapline-agent.so"
PROGRAMS = ROOT / "tests" / "programs"
SYS_READ = 0
PATIENCE = int(os.environ.get("TEST_PATIENCE", 60))  # seconds; only a hang takes this long
# On a busy machine, the daemon may be silent for longer than an agent would wait by default.
DEBUG = f"patient,{os.environ.get('TEST_DEBUG', '')}"
NOBODY = pwd.getpwnam("nobody")
reserved_ports = []
# No test may ask a server that is not its own.
os.environ.pop("DEBUGINFOD_URLS", None)
ALLOCATORS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
# Debian 11 has no package of it.
if platform.libc_ver()[1] != "2.31":
    ALLOCATORS["mimalloc"] = ctypes.util.find_library("mimalloc") or "libmimalloc.so.2"


def wait_until(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def await_input(pid):
    """Returns once the main thread is blocked in a read of its standard input."""
    wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().startswith(f"{SYS_READ} 0x0 "))


def free_port():
    """Stays bound, so that the kernel gives it to no one else. A server with SO_REUSEADDR can listen."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    reserved_ports.append(holder)
    return holder.getsockname()[1]


def tracer_of(pid):
    """0 if there is none. As a trace begins or ends, the kernel may name the parent for a moment."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return 0 if fields["TracerPid"] == fields["PPid"] else int(fields["TracerPid"])


def state_of(task):
    """The letter of a process or thread, given its folder in /proc."""
    try:
        return (task / "stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "X"


def is_gone(pid):
    """Its descriptors close only with the last thread, which need not be the first."""
    try:
        return state_of(Path(f"/proc/{pid}")) in "ZX" and len(os.listdir(f"/proc/{pid}/task")) <= 1
    except OSError:
        return True


def reader_of(daemon):
    """The pid of a daemon's child that reads symbols."""
    children = []
    for task in os.listdir(f"/proc/{daemon}/task"):
        with contextlib.suppress(OSError):  # a thread may end
            children += Path(f"/proc/{daemon}/task/{task}/children").read_text().split()
    (pid,) = children
    return int(pid)


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all(state_of(task) in "TZX" for task in Path(f"/proc/{pid}/task").iterdir()))
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def functions(item):
    return [frame["function"] for frame in item["stack"]]


def total(items, function, field):
    """The sum of a field over the items whose innermost frame is in the function."""
    return sum(item[field] for item in items if functions(item)[:1] == [function])


def site(report, function):
    (found,) = [item for item in report["alloc"]["sites"] if functions(item)[:1] == [function]]
    return found


class Puppet:
    """Talks to tests/programs/puppet.c."""

    def __init__(self, process):
        self.process = process
        self.pid = int(process.stdout.readline())

    def tell(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def answer(self):
        """Returns the pid that answered, or None if the program has ended."""
        answer = self.process.stdout.readline()
        return int(answer) if answer else None

    def do(self, line):
        self.tell(line)
        return self.answer()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE)


class Tapline:
    """Runs the client in a folder of its own, and so with a daemon of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(("TAPLINE_", "COLUMNS", "DEBUGINFOD_"))}
        self.env.update(XDG_RUNTIME_DIR=str(folder), XDG_STATE_HOME=str(folder / "state"))
        self.env.update(TAPLINE_DEBUG=DEBUG)
        for sanitizer in "ASAN", "UBSAN", "TSAN":
            self.env[f"{sanitizer}_OPTIONS"] = f"log_path={folder}/sanitizer"
        self.env["TSAN_OPTIONS"] += ":atexit_sleep_ms=0"

    def __call__(self, *arguments, status=0, env=None, **options):
        """With status=None, any exit status is accepted."""
        done = subprocess.run(
            [TAPLINE, *map(str, arguments)],
            env={**self.env, **(env or {})},
            cwd=self.folder,
            capture_output=True,
            timeout=PATIENCE,
            **{"text": True, **options},
        )
        assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
        return done

    def json(self, command, *arguments, **options):
        return json.loads(self(command, "--json", *arguments, **options).stdout)

    def report(self, *arguments, **options):
        return self.json("report", "--limit", 0, *arguments, **options)

    def sessions(self, *arguments):
        return self.json("ps", *arguments)["sessions"]

    def profile(self, *command, options=(), **more):
        """Runs the command to its end, and gives its report."""
        self("run", "-q", *options, "--", *command, **more)
        return self.report()

    def spawn(self, *command, env=None, **options):
        """Starts a process that is ended with the test."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            list(map(str, command)),
            env={**self.env, **(env or {})},
            cwd=self.folder,
            **{**pipes, "start_new_session": True, **options},
        )
        self.processes.append(process)
        return process

    def puppet(self, program, *options, **more):
        return Puppet(self.spawn(TAPLINE, "run", "-q", *options, "--", program, **more))

    def start_daemon(self, *options, behind=(), **more):
        process = self.spawn(*behind, TAPLINED, *options, **more)

        def listens():
            assert process.poll() is None
            with contextlib.suppress(OSError), self.connect():
                return True

        wait_until(listens)
        assert self.daemon_pid() == process.pid
        return process

    def daemon_pid(self):
        return self.json("status")["pid"]

    def connect(self, name="control.sock"):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE)
        try:
            connection.connect(str(self.folder / "tapline" / name))
        except OSError:
            connection.close()
            raise
        return connection

    def close(self):
        try:
            self("shutdown", status=None)
        finally:
            for process in self.processes:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                with contextlib.suppress(OSError), process:
                    pass
        findings = [path.read_text() for path in self.folder.glob("sanitizer.*")]
        assert not findings, findings[0]
