"""Other users. These tests need root, so that they can be someone else."""

import os
import subprocess

import pytest
from support import AGENT, NOBODY, PROGRAMS, site, wait_until

pytestmark = [pytest.mark.daemon, pytest.mark.root]


def test_another_user_is_refused_even_where_the_socket_is_open(tapline, guest):
    shared = tapline.folder / "shared.sock"
    tapline.start_daemon("--listen", f"unix:{shared}", "--allow-user", "1")
    assert "Permission denied" in guest("tapline", "ps", TAPLINE_CONNECT=f"unix:{tapline.folder}/tapline/control.sock").stderr
    for command in "ps", "shutdown":
        assert "another user's" in guest("tapline", command, TAPLINE_CONNECT=f"unix:{shared}").stderr
    agent = tapline.folder / "guest/lib/tapline" / AGENT.name
    assert guest("./known", LD_PRELOAD=agent, TAPLINE_CONNECT=f"unix:{shared}").returncode == 0
    assert tapline.sessions() == []


def test_an_allowed_user_has_only_its_own_sessions(tapline, guest):
    address = f"unix:{tapline.folder}/shared.sock"
    tapline.start_daemon("--listen", address, "--allow-user", "nobody")
    tapline.profile("true")
    assert "leak" in guest("tapline", "run", "./known", TAPLINE_CONNECT=address).stderr
    assert site(tapline.report("s2"), "leak")["count"] == 100
    assert "true" not in guest("tapline", "ps", TAPLINE_CONNECT=address).stdout
    for command in ["report", "s1"], ["rm", "s1"], ["heapshot", "s1"], ["shutdown"]:
        assert guest("tapline", *command, TAPLINE_CONNECT=address).returncode == 1
    forbidden = tapline.folder / "root-only.tap"
    assert "Permission denied" in guest("tapline", "run", "-o", forbidden, "./known", TAPLINE_CONNECT=address).stderr


def test_no_user_evicts_anothers_sessions(tapline, guest):
    address = f"unix:{tapline.folder}/shared.sock"
    tapline.start_daemon("--listen", address, "--allow-user", "nobody", "--quota", "8K")
    for _ in range(2):
        tapline("run", "-q", "--paused", "true")
    for _ in range(4):
        assert guest("tapline", "run", "-q", "--paused", "true", TAPLINE_CONNECT=address).returncode == 0
    wait_until(lambda: [item["id"] for item in tapline.sessions()] == ["s1", "s2", "s5", "s6"])


def test_the_daemon_reads_no_file_for_a_user_who_could_not(tapline, guest):
    address = f"unix:{tapline.folder}/shared.sock"
    tapline.start_daemon("--listen", address, "--allow-user", "nobody")
    program = tapline.folder / "guest" / "known"
    tapline.profile(program)
    program.chmod(0o711)
    text = guest("tapline", "run", program, TAPLINE_CONNECT=address).stderr
    assert "Live heap" in text and "known.c" not in text


def test_the_daemon_opens_no_path_that_another_users_program_names(tapline, guest):
    address = f"unix:{tapline.folder}/shared.sock"
    tapline.start_daemon("--listen", address, "--allow-user", "nobody")
    home = tapline.folder / "guest"
    subprocess.run(["gcc", "-O2", "-g", "-gsplit-dwarf", "-D_GNU_SOURCE", PROGRAMS / "known.c", "-o", "split"], cwd=home, check=True)
    (split,) = home.glob("*.dwo")
    split.unlink()
    os.mkfifo(split, 0o600)  # opening it would never return
    assert "leak" in guest("tapline", "run", "./split", TAPLINE_CONNECT=address).stderr


@pytest.mark.parametrize("dumpable", [0, 1])
def test_the_daemon_looks_into_no_process_that_its_user_could_not(tapline, guest, dumpable):
    address = f"unix:{tapline.folder}/shared.sock"
    tapline.start_daemon("--listen", address, "--allow-user", "nobody")
    script = f"""
import ctypes, subprocess
ctypes.CDLL(None).prctl(4, {dumpable})  # PR_SET_DUMPABLE, which a set-user-ID program has off
for _ in range(5):
    subprocess.run("sleep 0.05; tapline report", shell=True, check=True)
"""
    done = guest("tapline", "run", "--no-children", "--enable", "cpu", "--wall", "python3", "-c", script, TAPLINE_CONNECT=address)
    assert done.returncode == 0
    assert ("may not trace" in "".join(tapline.report()["session"]["warnings"])) == (not dumpable)


def test_other_users_cannot_keep_the_owner_out(tapline, guest):
    shared = tapline.folder / "shared.sock"
    tapline.start_daemon("--listen", f"unix:{shared}", "--allow-user", "nobody")
    script = f"""
import socket
held = [socket.socket(socket.AF_UNIX) for _ in range(513)]
for connection in held:
    connection.connect("{shared}")
print(held[-1].makefile().readline(), end="", flush=True)
input()
"""
    crowd = tapline.spawn("/usr/bin/python3", "-c", script, user=NOBODY.pw_uid)
    assert "too many connections" in crowd.stdout.readline()
    assert tapline.profile("true")["session"]["complete"]


@pytest.mark.parametrize("trick", ["folder", "link"])
def test_a_planted_socket_folder_is_refused(tapline, trick):
    planted = tapline.folder / ("tapline" if trick == "folder" else "elsewhere")
    planted.mkdir(0o700)
    if trick == "link":
        (tapline.folder / "tapline").symlink_to(planted)
    else:
        os.chown(planted, NOBODY.pw_uid, -1)
    assert "not a folder of yours" in tapline("ps", status=1).stderr
    assert not list(planted.iterdir())
