"""A real container, with namespaces of its own and Docker's default rules for ptrace."""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest
from checks import attach_to_servant, heapshot, scan_lost
from support import PATIENCE, ROOT, TAPLINE, site
from test_attach import Host

# Docker's default set. It lacks CAP_SYS_PTRACE and CAP_SYS_ADMIN.
CAPABILITIES = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"
# Of what Docker's filter refuses, the calls that a profiler might want.
REFUSED = {
    errno.EPERM: "pidfd_getfd kcmp process_madvise bpf perf_event_open userfaultfd mount setns unshare",
    errno.ENOSYS: "clone3",
}


def configuration(command, env, shared):
    """The container sees the machine's programs, read-only, and the folder `shared`."""
    folders = [path for path in ("/bin", "/etc", "/lib", "/lib64", "/usr", ROOT) if os.path.exists(path)]
    kinds = {"/proc": "proc", "/sys": "sysfs", "/sys/fs/cgroup": "cgroup", "/dev": "tmpfs", "/dev/shm": "tmpfs", "/tmp": "tmpfs"}
    mounts = [{"destination": path, "type": kind, "source": kind} for path, kind in kinds.items()]
    for path in *folders, shared:
        options = ["bind", "rw" if path == shared else "ro"]
        mounts.append({"destination": str(path), "type": "bind", "source": str(path), "options": options})
    capabilities = [f"CAP_{name}" for name in CAPABILITIES.split()]
    rules = [{"names": names.split(), "action": "SCMP_ACT_ERRNO", "errnoRet": code} for code, names in REFUSED.items()]
    return {
        "ociVersion": "1.0.0",
        "root": {"path": "root"},
        "mounts": mounts,
        "process": {
            "args": list(map(str, command)),
            "cwd": str(ROOT),
            "env": [f"{name}={value}" for name, value in env.items()],
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
        },
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "mount", "network", "ipc", "uts", "cgroup")],
            "seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules},
        },
    }


@pytest.fixture
def contained(tapline, tmp_path):
    """Gives the command line that runs a command as process 1 of a container."""
    name = tapline.folder.name

    def command_line(*command, env=os.environ):
        (tmp_path / "root").mkdir()
        (tmp_path / "config.json").write_text(json.dumps(configuration(command, env, tapline.folder)))
        return ["crun", "run", "--bundle", tmp_path, "--pid-file", tapline.folder / "pid", name]

    yield command_line
    subprocess.run(["crun", "delete", "--force", name], capture_output=True)


def first_process(tapline):
    """Its pid on the host."""
    return int((tapline.folder / "pid").read_text())


def test_the_container_is_confined(contained):
    probe = """
import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
PIDFD_GETFD, CAP_SYS_PTRACE, PR_CAPBSET_READ = 438, 19, 23
print(os.getpid(), libc.syscall(PIDFD_GETFD, os.pidfd_open(1), 0, 0), ctypes.get_errno(), libc.prctl(PR_CAPBSET_READ, CAP_SYS_PTRACE))
"""
    assert subprocess.check_output(contained("python3", "-c", probe), text=True, timeout=PATIENCE) == f"1 -1 {errno.EPERM} 0\n"


def test_the_commands_inside(contained):
    tests = Path(__file__).with_name("test_commands.py")
    # A shell stays as process 1, to reap orphans.
    command = contained("sh", "-c", f"python3 -B -m pytest {tests} || exit")
    assert subprocess.run(command, stdin=subprocess.DEVNULL).returncode == 0


def test_attach_from_the_host(tapline, contained, servant):
    host = Host(tapline, *contained(servant))
    assert host.do("pid") == "1"
    host.pid = first_process(tapline)
    attach_to_servant(tapline, host)


def test_after_an_attach_from_the_host_an_image_is_scanned(tapline, contained, build):
    host = Host(tapline, *contained(build("attach/sleeper.c"), "read", 0, "large"))
    tapline("attach", first_process(tapline))
    shot, way = heapshot(tapline, first_process(tapline))
    assert (shot["graph"], way) == ("partial", "image")
    assert host.do("") == "1 ok 0"


def test_a_run_inside_with_the_daemon_on_the_host(tapline, contained, lost):
    address = f"unix:{tapline.folder}/system.sock"
    tapline.start_daemon("--listen", address)
    command = TAPLINE, "run", "-q", "--fail-on-leak", "--", lost, "large", "keep", "lose", "wait"
    host = Host(tapline, *contained(*command, env={"TAPLINE_CONNECT": address, "TAPLINE_DEBUG": "patient"}))
    report = tapline.report("lost")
    assert site(report, "keep_large")["bytes"] == 32 << 20
    assert scan_lost(tapline, report["session"]["pid"]) == "image"
    host.process.stdin.close()
    assert host.process.wait(PATIENCE) == 23
