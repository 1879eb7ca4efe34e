"""Large real programs with all classes on, and a soak. `make test-long` runs these."""

import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
import support
from support import PROGRAMS, ROOT, TAPLINE, free_port, wait_until

ALL_CLASSES = ["--enable", "+cpu"]
JAVA = """class Sum { public static void main(String[] a) { System.out.println(
java.util.stream.IntStream.range(0, 300000).parallel().mapToObj(Integer::toString).mapToLong(String::length).sum()); } }"""
NODE = """const {Worker} = require('worker_threads'); let all = [];
for (let i = 0; i < 300000; i++) all.push({i, text: 'x' + i});
new Worker('console.log(require("child_process").execSync("echo child").toString())', {eval: true});
console.log(JSON.stringify(all).length)"""
COMMANDS = {
    "bash": ["bash", "-c", "for i in $(seq 100); do (echo $i | tr 1 x) & wait; done; trap 'echo got' USR1; kill -USR1 $$"],
    "node": ["node", "-e", NODE],
    "java": ["java", "Sum.java"],
    "rustc": ["rustc", "-O", "--emit", "asm=/dev/stdout", "-C", "codegen-units=1", PROGRAMS / "leak.rs"],
}


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(support, "PATIENCE", 1200)


def check_sessions(tapline, least):
    sessions = tapline.sessions()
    assert len(sessions) >= least
    assert [(item["command"], item["warnings"]) for item in sessions if not item["complete"]] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_same_output(tapline, name):
    (tapline.folder / "Sum.java").write_text(JAVA)
    alone = subprocess.run(COMMANDS[name], cwd=tapline.folder, capture_output=True, text=True, check=True)
    done = tapline("run", "-q", *ALL_CLASSES, "--", *COMMANDS[name])
    assert (done.stdout, done.stderr) == (alone.stdout, alone.stderr)
    check_sessions(tapline, 1)


def test_a_parallel_build_of_this_project(tapline):
    tapline("run", "-q", *ALL_CLASSES, "--", "make", "-s", "-j8", "-C", ROOT, f"BUILD={tapline.folder}/build", "CFLAGS=-O0")
    assert (tapline.folder / "build/bin/tapline").exists()
    check_sessions(tapline, 500)


def test_nginx_with_workers(tapline):
    port = free_port()
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tapline.folder / "nginx.conf").write_text(
        "daemon off; worker_processes 2; pid pid; events {}"
        f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}"
    )
    nginx = [shutil.which("nginx", path="/usr/sbin"), "-p", tapline.folder, "-c", "nginx.conf", "-e", "stderr"]
    run = tapline.spawn(TAPLINE, "run", "-q", *ALL_CLASSES, "--", *nginx)
    wait_until(lambda: len(tapline.sessions()) == 3)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert {direct.open(f"http://127.0.0.1:{port}").read() for _ in range(200)} == {b"hello"}
    assert tapline.report("nginx")["session"]["id"] == "s1"
    assert sum(tapline.report(worker)["alloc"]["count"] for worker in ("s2", "s3")) >= 200
    run.terminate()
    assert run.wait() == 0
    check_sessions(tapline, 3)


def test_redis_with_a_background_save(tapline):
    run = tapline.spawn(TAPLINE, "run", "-q", *ALL_CLASSES, "--", "redis-server", "--port", 0, "--unixsocket", "redis.sock", "--logfile", "log")
    wait_until((tapline.folder / "redis.sock").exists)
    subprocess.run(["redis-benchmark", "-s", "redis.sock", "-q", "-n", "20000", "-r", "9999", "-t", "set,lpush"], cwd=tapline.folder, check=True)
    subprocess.run(["redis-cli", "-s", "redis.sock", "bgsave"], cwd=tapline.folder, check=True)
    wait_until((tapline.folder / "dump.rdb").exists)
    assert tapline.report("s1")["alloc"]["count"] > 40000
    run.terminate()
    assert run.wait() == 0
    check_sessions(tapline, 2)


def resident_kib(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1))


def test_a_billion_events_leave_memory_flat(tapline, puppet):
    program = tapline.puppet(puppet)
    for line in "hold 1000 100", "churn 50000000 32":
        program.do(line)
    tapline.report()
    pids = program.pid, tapline.daemon_pid()
    before = list(map(resident_kib, pids))
    program.do("churn 450000000 32")
    assert tapline.report()["alloc"]["count"] == 500001000
    assert list(map(resident_kib, pids)) == pytest.approx(before, abs=4096)
