"""Heapshots under a real memory limit. The program holds 32 MiB, which an image might double."""

import subprocess
from pathlib import Path

import pytest
from checks import scan_lost
from support import PATIENCE, TAPLINE, wait_until

MIB = 1 << 20
LIMIT = 160 * MIB


@pytest.fixture(params=["own", "parent"])
def cgroups(request):
    """The cgroup with the limit, and the one that the program joins."""
    top = Path("/sys/fs/cgroup")
    (top / "cgroup.subtree_control").write_text("+memory")
    parent, own = top / "limited", top / "limited" / "program"
    parent.mkdir()
    (parent / "cgroup.subtree_control").write_text("+memory")
    own.mkdir()
    limited = own if request.param == "own" else parent
    (limited / "memory.max").write_text(str(LIMIT))
    yield limited, own
    wait_until(lambda: "populated 0" in (own / "cgroup.events").read_text())
    own.rmdir()
    parent.rmdir()


# Each fills the cgroup. The kernel can drop cached pages, but without swap not those of a tmpfs.
FILLINGS = {
    "page cache": ("truncate -s 200M /var/tmp/filling; cat /var/tmp/filling", "image"),
    "active page cache": ("truncate -s 120M /var/tmp/filling; for _ in 1 2 3; do cat /var/tmp/filling; done", "image"),
    "tmpfs": ("fallocate -l 116M /dev/shm/filling", "in place"),
}


@pytest.mark.parametrize("filling", FILLINGS)
def test_an_image_is_made_only_where_there_is_room(cgroups, tapline, lost, filling):
    limited, own = cgroups
    script, way = FILLINGS[filling]
    join = ["sh", "-c", f'echo $$ >{own}/cgroup.procs && exec "$@"', "sh"]
    tapline.start_daemon()
    process = tapline.spawn(*join, TAPLINE, "run", "-q", "--", lost, "large", "keep", "lose", "wait")
    pid = process.stdout.readline().split()[0]
    try:
        subprocess.run([*join, "sh", "-ec", script], stdout=subprocess.DEVNULL, check=True)
        assert LIMIT - int((limited / "memory.current").read_text()) < 16 * MIB
        assert scan_lost(tapline, pid) == way
    finally:
        for folder in "/var/tmp", "/dev/shm":
            Path(folder, "filling").unlink(missing_ok=True)
    process.stdin.close()
    assert process.wait(PATIENCE) == 0
    assert "oom_kill 0\n" in (limited / "memory.events").read_text()
