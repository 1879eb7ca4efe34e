"""The tarball of `make release`, in fresh roots of Debian that hold nothing of its needs but glibc."""

import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from support import BUILD, PATIENCE, ROOT, free_port

VERSION = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
NAME = f"tapline-{VERSION}-linux-x86_64"
TARBALL = BUILD / f"{NAME}.tar.gz"
TOP = f"/opt/my tools:1/{NAME}"
# Perl is in every Debian. This keeps one block of a little over 50 MB.
HOLD = "my $n = 50_000_000; our $kept; vec($kept, $n, 8) = 1;"


class System:
    def __init__(self, root):
        self.root = root

    def shell(self, script, timeout=PATIENCE):
        """Whatever the script starts, the daemon too, ends with it."""
        command = [ROOT / "scripts/in-root", self.root, ROOT, "bash", "-euo", "pipefail", "-c", f'cd "$(mktemp -d)"\n{script}']
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=timeout)
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout


def unpack(folder):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xf", TARBALL, "-C", folder], check=True)
    return folder / NAME


def fresh_system(version):
    with tempfile.TemporaryDirectory(prefix="tapline-", dir="/var/tmp") as folder:
        root = Path(folder) / "root"
        subprocess.run([ROOT / "scripts/make-root", version, root, "perl-base"], check=True)
        unpack(root / Path(TOP).parent.relative_to("/"))
        (root / "usr/local/bin/tapline").symlink_to(f"{TOP}/bin/tapline")
        yield System(root)


@pytest.fixture(scope="module", params=["11", "12", "13"])
def bare(request):
    yield from fresh_system(request.param)


@pytest.fixture(scope="module")
def newest():
    yield from fresh_system("13")


def has_the_block(report):
    return any(50_000_000 <= site["live_bytes"] < 70_000_000 and site["live_count"] == 1 for site in report["alloc"]["sites"])


def test_it_needs_only_glibc_and_its_own_libraries(bare):
    found = re.findall(r"=> (.*) \(", bare.shell(f"ldd '{TOP}'/bin/*"))
    assert {Path(path).name.split(".")[0] for path in found if not path.startswith(TOP)} <= {"libc", "libm", "libdl", "librt", "libpthread"}
    assert any("libdw" in path for path in found)


def test_an_ordinary_user_runs_a_program_and_exports_its_profile(bare):
    script = f"""
        tapline run -q -- perl -e '{HOLD} kill KILL => $$' || true
        tapline report --json --limit 0 | tr -d '\\n'; echo
        tapline export --format html | grep -c Perl_
        tapline export --format pprof | zcat | grep -ac Perl_
    """
    (bare.root / "tmp/script").write_text(script)
    report, *counts = bare.shell("chmod 777 .; setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=$PWD bash -e /tmp/script").splitlines()
    assert has_the_block(json.loads(report)) and len(counts) == 2 and all(map(int, counts))


def test_the_program_gets_the_agent_and_nothing_else(bare):
    assert {Path(path).name for path in re.findall(r"/opt/.*", bare.shell("tapline run -q cat /proc/self/maps"))} == {"libtapline-agent.so"}
    added = bare.shell("comm -13 <(env | sort) <(tapline run -q env | sort)")
    assert set(re.findall(r"^\w+", added, re.M)) - {"_"} == {"LD_PRELOAD", "TAPLINE_AGENT"}


def test_attach_and_a_heapshot(bare):
    script = f"""
        coproc perl -e '$| = 1; print "\\n"; <STDIN>; {HOLD} print "\\n"; <STDIN>'
        read -u ${{COPROC[0]}}; tapline attach $COPROC_PID >&2
        echo >&${{COPROC[1]}}; read -u ${{COPROC[0]}}
        tapline heapshot $COPROC_PID >&2
        tapline report --json --limit 0 $COPROC_PID
    """
    assert has_the_block(json.loads(bare.shell(script)))


def test_http(bare):
    port = free_port()
    script = f"""
        TAPLINE_TOKEN=0123456789abcdef '{TOP}/bin/taplined' --http {port} &
        until exec 3<>/dev/tcp/127.0.0.1/{port}; do kill -0 $!; sleep 0.05; done
        printf 'GET /metrics HTTP/1.0\\r\\nAuthorization: Bearer 0123456789abcdef\\r\\n\\r\\n' >&3
        cat <&3
    """
    assert re.match(r"HTTP/1.. 200 OK(?s:.*)^tapline_", bare.shell(script), re.M)


@pytest.mark.parametrize("terminal", ["xterm-256color", "tmux-256color"])
def test_top_without_the_descriptions_of_terminals(bare, terminal):
    script = f"""
        rm -rf /etc/terminfo /lib/terminfo /usr/share/terminfo
        tapline run -q -- perl -e '{HOLD}'
        coproc TERM={terminal} script -qefc 'stty cols 80 rows 24; tapline top perl' screen >/dev/null
        top=$COPROC_PID
        until grep -qs Heap screen; do kill -0 $top || {{ cat screen; exit 1; }}; sleep 0.05; done
        printf q >&${{COPROC[1]}}; wait $top; cat screen
    """
    assert re.search(r"\033\[\?1049h(?s:.*)Heap", bare.shell(script))


def test_todays_compilers_mono_and_the_manual(newest):
    """The usual tests of these, with the release in place of a build."""
    newest.shell("/src/scripts/install-packages test; apt-get install -qq -y --no-install-recommends man-db", timeout=None)
    assert "tapline_pool_alloc" in newest.shell(f"ln -s '{TOP}' /opt/tapline; PATH=/opt/tapline/bin:$PATH man 3 tapline")
    unpack(newest.root / "srv")
    # The one that is left out copies the daemon away from its libraries.
    tests = "test_symbols.py test_http.py test_export.py test_mono.py -k 'not deleted_daemon'"
    newest.shell(f"cd /src/tests/e2e; TAPLINE_BUILD=/srv/{NAME} python3 -B -m pytest -p no:cacheprovider -q -n $(nproc) {tests}", timeout=None)

    for compiler in "gcc", "clang":
        for compression in "zlib", "zstd":
            script = f"""
                {compiler} -O2 -gdwarf-5 -Wl,--compress-debug-sections={compression} -include '{TOP}/include/tapline.h' /src/tests/programs/known.c
                tapline run -q ./a.out; tapline report --json --limit 0
            """
            stacks = [site["stack"] for site in json.loads(newest.shell(script))["alloc"]["sites"]]
            (inlined,) = [stack for stack in stacks if stack[0]["function"] == "inlined_helper"]
            lines = (ROOT / "tests/programs/known.c").read_text().splitlines()
            assert "the line of calls_inlined" in lines[inlined[1]["line"] - 1], (compiler, compression)


def test_every_bundled_library_has_its_notice_and_the_lgpl_ones_their_source(tmp_path):
    with tarfile.open(TARBALL) as tarball:
        assert {name.split("/")[0] for name in tarball.getnames()} == {NAME}
    top = unpack(tmp_path)
    notices = top / "share/doc/tapline/bundled"
    versions = dict(line.split() for line in (notices / "VERSIONS").read_text().splitlines())
    packages = {"libdw": "elfutils", "libelf": "elfutils", "libz": "zlib1g"}
    for library in (top / "lib/tapline/bundled").iterdir():
        name = library.name.split(".")[0]
        assert any(package.startswith(packages.get(name, name)) for package in versions), name
    for package in versions:
        for text in re.findall(r"common-licenses/([\w.-]*\w)", (notices / f"{package}.copyright").read_text()):
            assert (notices / "common-licenses" / text).exists(), (package, text)
    with tarfile.open(BUILD / f"tapline-{VERSION}-bundled-sources.tar") as sources:
        files = {Path(name).name for name in sources.getnames()}
    assert {"build-libraries", *(f"{name}_{versions[name]}.dsc" for name in ("elfutils", "libiberty", "libmicrohttpd"))} < files


def test_the_check_refuses_a_newer_glibc_and_a_missing_library(tmp_path, build):
    top = unpack(tmp_path)
    (top / "lib/tapline/bundled/libuv.so.1").unlink()
    (tmp_path / "new.c").write_text("#include <unistd.h>\nint main(void) { closefrom(3); }")
    shutil.copy(build(tmp_path / "new.c"), top / "bin")
    done = subprocess.run([ROOT / "packaging/release/check", top], capture_output=True, text=True)
    assert done.returncode == 1 and "taplined needs libuv.so.1" in done.stderr and "new needs GLIBC_2.34" in done.stderr
