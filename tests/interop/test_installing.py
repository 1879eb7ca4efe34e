"""The package, the tarball and a clone, each of what is committed, used with its sources gone."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import PATIENCE, ROOT, TAPLINE, site, wait_until

NOT_ROOT = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
MANAGED = "class Program { static object kept; static void Main() { for (int i = 0; i < 77; i++) kept = new Program(); } }"


def shell(script, folder):
    env = {key: value for key, value in os.environ.items() if key not in ("MAKEFLAGS", "BUILD", "PYTHONPATH")}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


WAYS = {
    "clone": "make -j$(nproc) install PREFIX=$TOP/usr",
    "tarball": "make dist; tar -xf build/*.tar.gz; make -C tapline-* -j$(nproc) install PREFIX=$TOP/usr",
    "package": "make deb; apt-get install --simulate ./build/*.deb; dpkg-deb -x build/*.deb $TOP",
}


@pytest.fixture(params=WAYS)
def prefix(request):
    with tempfile.TemporaryDirectory(prefix="tapline-") as top:
        shell(f"TOP={top}; git clone -q '{ROOT}' 'a source'; cd 'a source'; {WAYS[request.param]}; rm -rf $TOP/*source", top)
        os.chmod(top, 0o755)
        yield Path(top) / "usr"


def test_a_user_who_is_not_root_can_run_attach_and_profile_mono(prefix, build, puppet):
    home = prefix.parent / "home"
    home.mkdir()
    shutil.copy(build("known.c"), home)
    shutil.copy(puppet, home)
    (home / "managed.cs").write_text(MANAGED)
    shell("mcs managed.cs", home)
    os.chown(home, NOT_ROOT.get("user", -1), -1)
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    as_user = {"cwd": home, "env": env, "text": True, **NOT_ROOT}

    def tapline(*arguments):
        return subprocess.check_output(["tapline", *arguments], timeout=PATIENCE, **as_user)

    def report():
        return json.loads(tapline("report", "--json", "--limit", "0"))

    try:
        tapline("run", "-q", "./known")
        assert site(report(), "leak")["bytes"] == 100000
        assert "leak" in tapline("export", "--format", "html")

        # Under Yama, a user may attach only to a process that allows it.
        allow = "import ctypes, os; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1)); os.execl('puppet', 'puppet')"
        with subprocess.Popen(["python3", "-c", allow], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **as_user) as host:
            tapline("attach", host.stdout.readline().strip())
            host.communicate("hold 10 100\n", PATIENCE)
        assert site(report(), "hold")["bytes"] == 1000

        tapline("run", "-q", "mono", "managed.exe")
        assert [row["count"] for row in report()["alloc"]["types"] if row["name"] == "Program"] == [77]
    finally:
        tapline("shutdown")

    (unit,) = prefix.parent.glob("**/taplined.service")
    (home / unit.name).write_text(unit.read_text().replace("=/usr/bin/", f"={prefix}/bin/"))
    assert shell(f"systemd-analyze verify --man=no ./{unit.name} 2>&1", home) == ""
    assert list(prefix.glob("share/man/man1/tapline.1*")) and list(prefix.glob("share/zsh/*/_tapline"))
    assert (prefix / "share/bash-completion/completions/tapline").exists()


def test_the_package_has_our_version_and_names_what_the_build_needs(tapline):
    assert f"({tapline('--version').stdout.split()[1]})" in (ROOT / "debian" / "changelog").read_text().split("\n")[0]
    lists = (ROOT / "scripts" / "packages.txt").read_text()
    needed = " ".join(re.findall(r"^build (.*)", lists, re.MULTILINE)).split()
    named = re.split(r"[ ,\n]+", (ROOT / "debian" / "control").read_text())
    assert set(needed) - set(named) == {"gcc", "libc6-dev"}


SHELLS = {
    "bash": ("bash --norc", ". /usr/share/bash-completion/bash_completion; . {}/tapline.bash"),
    "zsh": ("zsh -f", "cp {}/tapline.zsh _tapline; fpath+=$PWD; autoload compinit; compinit -u"),
}


@pytest.mark.parametrize("name", SHELLS)
def test_a_real_shell_completes(tapline, name):
    tapline.profile("true")
    (tapline.folder / "recorded.tap").touch()
    program, set_up = SHELLS[name]
    env = {**tapline.env, "PATH": f"{TAPLINE.parent}:/usr/bin:/bin", "HOME": str(tapline.folder), "HISTFILE": ""}

    def tmux(*arguments):
        command = ["tmux", "-S", tapline.folder / "tmux", *arguments]
        return subprocess.check_output(command, cwd=tapline.folder, env=env, text=True, timeout=PATIENCE)

    def shows(text):
        wait_until(lambda: text in tmux("capture-pane", "-p"))

    tmux("new-session", "-d", "-x", "200", program)
    try:
        tmux("send-keys", set_up.format(ROOT / "packaging") + "; echo $((6*7))x", "Enter")
        shows("42x")
        for typed, completed in [
            ("tapline expo", "tapline export"),
            ("tapline export --metr", "export --metric"),
            ("tapline export --format=fla", "--format=flamegraph"),
            ("tapline report tr", "report true"),
            ("tapline report reco", "report recorded.tap"),
            ("tapline run --sample=4K -- objdum", "-- objdump"),
            ("taplined --allow-u", "--allow-user"),
        ]:
            tmux("send-keys", "C-u", typed, "Tab")
            shows(completed)
    finally:
        tmux("kill-server")
