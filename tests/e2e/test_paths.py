"""Tapline installed under a path that the shell, the loader or systemd would misread."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import support
from support import BUILD, NOBODY, PATIENCE, ROOT, Puppet, site, wait_until

NAMES = ["a space", "a:colon", "$LIB", "it's \"é\" `100%` \\&|;"]
SHARED_LINKS = Path("/run/tapline-links")


@pytest.fixture
def install(tapline, monkeypatch):
    """Runs `make install`, and has the test use what it installed."""

    def install_as(name):
        tapline.folder.chmod(0o755)
        stage, prefix = tapline.folder / name, f"/{name}"
        places = [word.replace("$", "$$") for word in (f"DESTDIR={stage}", f"PREFIX={prefix}")]
        make = ["make", "-s", "-o", "all", "-o", "manuals", "install", f"BUILD={os.path.relpath(BUILD, ROOT)}", *places]
        subprocess.run(make, cwd=ROOT, env={"PATH": os.environ["PATH"]}, check=True)
        monkeypatch.setattr(support, "TAPLINE", stage / name / "bin/tapline")
        return stage / name

    yield install_as
    for link in SHARED_LINKS.glob("*"):
        if os.path.realpath(link).startswith(f"{tapline.folder}/"):
            link.unlink()


@pytest.mark.parametrize("name", NAMES)
def test_run_follows_children_and_attach_works(tapline, install, build, puppet, name):
    prefix = install(name)
    assert (prefix / "share/man/man1/tapline.1").exists() and (prefix / "include/tapline.h").exists()
    known = build("known.c")
    launcher = f"import os; os.closerange(3, 1 << 16); os.chdir('/'); os.execve('{known}', ['known'], {{}})"
    assert tapline("run", "-q", "--", "sh", "-c", '"$@"; true', "sh", sys.executable, "-c", launcher).stderr == ""
    assert site(tapline.report("known"), "leak")["bytes"] == 100000

    host = Puppet(tapline.spawn(puppet))
    tapline("attach", host.pid)
    host.do("hold 10 100")
    assert site(tapline.report(host.pid), "hold")["bytes"] == 1000


def test_a_child_that_outlives_run_can_still_start_programs(tapline, install, build):
    install("a space")
    run = tapline.spawn(support.TAPLINE, "run", "-q", "--", "sh", "-c", f"exec 3<&0; (read line <&3; {build('known.c')}) 2>&1 &")
    assert run.wait(PATIENCE) == 0
    assert run.communicate("\n", PATIENCE)[0] == ""
    assert site(tapline.report("known"), "leak")["bytes"] == 100000


def test_the_agent_is_found_after_a_change_of_user(tapline, install, guest):
    install("a space")
    become = "setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"
    assert tapline("run", "-q", "--", *become, tapline.folder / "guest/known", umask=0o077).stderr == ""
    assert site(tapline.report("known"), "leak")["bytes"] == 100000


def test_an_ordinary_user_keeps_the_link_where_no_one_else_can_change_it(tapline, install, guest):
    client = install("a:colon") / "bin/tapline"
    home = tapline.folder / "guest"

    def preloaded(**env):
        done = guest(client, "run", "-q", "--", "sh", "-c", "./known; echo $LD_PRELOAD", XDG_RUNTIME_DIR=str(home), **env)
        assert (done.returncode, done.stderr) == (0, "")
        return Path(done.stdout.strip())

    try:
        links = home / ".local/state/tapline/links"
        assert preloaded(HOME=str(home)).parents[1] == links
        assert site(json.loads(guest(client, "report", "--json", "known", XDG_RUNTIME_DIR=str(home)).stdout), "leak")["bytes"] == 100000
        assert preloaded(HOME=f"{home}/my home").parents[1] == home / "tapline/links"
        links.chmod(0o777)
        assert preloaded(HOME=str(home)).parents[1] == home / "tapline/links"
        (home / "tapline/links").chmod(0o777)
        refused = guest(client, "run", "true", XDG_RUNTIME_DIR=str(home))
        assert refused.returncode == 1 and "set XDG_STATE_HOME" in refused.stderr
    finally:
        guest(client, "shutdown", XDG_RUNTIME_DIR=str(home))


def test_mono_finds_its_module_and_the_module_its_daemon(tapline, install):
    prefix = install("a space")
    (tapline.folder / "app.cs").write_text("class Kept { static object it; static void Main() { it = new Kept(); } }")
    subprocess.run(["mcs", "app.cs"], cwd=tapline.folder, check=True)
    assert tapline.spawn("mono", "--profile=tapline", "app.exe", env={"LD_LIBRARY_PATH": f"{prefix}/lib"}).wait(PATIENCE) == 0
    assert Path(f"/proc/{tapline.daemon_pid()}/exe").resolve() == prefix / "bin/taplined"
    wait_until(lambda: [session["state"] for session in tapline.sessions()] == ["exited"])
    for report in tapline.report(), tapline.profile("mono", "app.exe"):
        assert [row["count"] for row in report["alloc"]["types"] if row["name"] == "Kept"] == [1]


def test_an_agent_that_the_loader_found_by_searching_passes_no_broken_path_on(tapline, install):
    env = {"LD_LIBRARY_PATH": f"{install('a space')}/lib/tapline", "LD_PRELOAD": "libtapline-agent.so"}
    assert tapline.spawn("env", "-i", "env", env=env, stderr=subprocess.STDOUT).communicate(timeout=PATIENCE)[0] == ""


@pytest.mark.parametrize("name", NAMES)
def test_the_unit_names_the_daemon(install, name):
    unit = (install(name) / "lib/systemd/system/taplined.service").read_text()
    (command,) = [line.removeprefix("ExecStart=") for line in unit.splitlines() if line.startswith("ExecStart=")]
    program, *arguments = shlex.split(command.replace("%%", "%"))
    assert not set(program) & set("\"'\\")
    assert f"/{name}/bin/taplined" in [program, *(word.replace("$$", "$") for word in arguments)]
