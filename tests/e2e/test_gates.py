"""The gates of `run` judge every process, and fail if they could not."""

import ctypes
import json
import os
import re
import shutil
import subprocess

import pytest
from support import AGENT, NOBODY, PATIENCE, TAPLINE, Puppet, wait_until

pytestmark = pytest.mark.daemon

GLIB = "libglib-2.0.so.0"
# leaky.c loses 2 MB and holds 4 MB more. Shells hold less, and may leak.
GATES = pytest.mark.parametrize("gate", ["--fail-on-leak=leaky*", "--max-peak=1M"])


@pytest.fixture
def leaky(build):
    return build("leaky.c")


@pytest.fixture
def static(build):
    return build("leaky.c", "-static")


@pytest.fixture
def launcher(build):
    return build("launcher.c")


def gated(tapline, gate, *command, status, **options):
    return tapline("run", "-q", gate, "--", *command, status=status, **options).stderr


@GATES
def test_a_session_is_judged_before_it_is_evicted(tapline, leaky, gate):
    tapline.start_daemon("--quota", "1")
    script = f"{leaky}; for i in 1 2 3 4 5 6 7 8; do /bin/true; done; read line"
    run = tapline.spawn(TAPLINE, "run", gate, "--summary", "all.json", "--", "sh", "-c", script, stderr=subprocess.PIPE)
    wait_until(lambda: [session["name"] for session in tapline.sessions()][1:] == ["true"])
    errors = run.communicate("\n", PATIENCE)[1]
    assert run.returncode == 23 and "leaky (s" in errors and "run r1, 10 processes" in errors
    reports = json.loads((tapline.folder / "all.json").read_text())["reports"]
    assert [report["session"]["name"] for report in reports] == ["sh", "leaky"] + ["true"] * 8


def test_the_first_process_outlasts_a_full_store(tapline, leaky):
    tapline.start_daemon("--quota", "1")
    script = "exec 3<&0; (while kill -0 $$; do :; done; /bin/true; /bin/true) 2>&- &"
    errors = tapline("run", "--max-peak=1G", "--", "sh", "-c", script, status=None).stderr
    assert "not profiled: it" not in errors and "More: tapline report r1 " in errors
    assert errors.startswith("\nsh: run r1")


@GATES
@pytest.mark.parametrize("way", ["spawn", "exec", "vfork", "fork", "system", "popen"])
def test_a_static_child_fails_a_gate(tapline, launcher, static, gate, way):
    errors = gated(tapline, gate, launcher, way, static, status=1)
    assert "cannot judge leaky: it is statically linked" in errors


def test_a_static_program_that_is_run_by_descriptor(tapline, launcher, static):
    assert "statically linked" in gated(tapline, "--max-peak=1G", launcher, "fexecve", static, status=1)


def test_an_exec_through_syscall_is_followed(tapline, launcher, leaky, static):
    gated(tapline, "--fail-on-leak", launcher, "cleared-syscall", leaky, status=23)
    assert "statically linked" in gated(tapline, "--max-peak=1G", launcher, "syscall", static, status=1)


def test_an_exec_without_libc(tapline, launcher, leaky, static):
    assert "without libc" not in gated(tapline, "--fail-on-leak", launcher, "raw-exec", leaky, status=23)
    assert "without libc" in gated(tapline, "--max-peak=1G", launcher, "raw-exec", static, status=1)
    assert "without libc" in gated(tapline, "--max-peak=1M", launcher, "cleared-raw-exec", leaky, status=1)


def test_the_summary_names_what_was_not_measured(tapline, static):
    errors = tapline("run", "--summary", "all.json", "--", "bash", "-c", f"{static}; {static}; :").stderr
    assert errors.count("Not measured: leaky, which is statically linked") == 1
    (program,) = json.loads((tapline.folder / "all.json").read_text())["unprofiled"]
    assert (program["name"], program["count"]) == ("leaky", 2)


def test_what_the_user_has_left_out_need_not_be_measured(tapline, launcher, static):
    gated(tapline, "--fail-on-leak=launcher", launcher, "spawn", static, status=0)
    tapline("run", "-q", "--no-children", "--max-peak=1M", "--", launcher, "spawn", static)


def test_each_of_several_globs_counts(tapline, launcher, leaky):
    def run(*globs, status):
        gates = [f"--fail-on-leak={glob}" for glob in globs]
        return tapline("run", "-q", *gates, "--", launcher, "spawn", leaky, status=status).stderr

    assert run("leaky", "launcher", status=23) and run("", "launcher", status=23)
    assert "with a name like 'renamed'" in run("renamed", "launcher", status=1)
    assert run("launch*", "launcher", status=0) == ""


def test_a_recording_that_stops_early_takes_nothing_from_a_gate(tapline, leaky):
    options = "-q", "--force", "-o", "x.tap", "--max-size", "100", "--fail-on-leak", "--max-peak=1G"
    assert tapline("run", *options, "--", "true").stderr == "tapline: the recording stops early: it reached --max-size\n"
    tapline("run", *options, "--", leaky, status=23)


def test_a_fault_counts_before_a_lack(tapline, leaky, static):
    gates = "--max-peak=1M", "--fail-on-leak=leaky"
    errors = tapline("run", "-q", *gates, "--", "sh", "-c", f"{static}; {leaky}; :", status=23).stderr
    assert errors.count("statically linked") == 2 and "leaked" in errors and "peaked" in errors


@pytest.mark.parametrize("gate", ["--fail-on-leak=leaky", "--max-peak=1G"])
def test_a_nested_run_fails_a_gate(tapline, leaky, gate):
    errors = gated(tapline, gate, "sh", "-c", f"'{TAPLINE}' run -q -- {leaky}; :", status=1)
    assert re.search("cannot judge leaky.*: it belongs to a nested 'tapline run'", errors)


@pytest.mark.parametrize(
    "script",
    ["./script", "(ulimit -f 0; exec {leaky})", "(ulimit -n 4; exec {leaky})"],
    ids=["static interpreter", "no buffers", "no descriptors"],
)
def test_a_child_that_opens_no_session_fails_a_gate(tapline, leaky, static, script):
    (tapline.folder / "script").write_text(f"#!{static}\n")
    (tapline.folder / "script").chmod(0o755)
    errors = gated(tapline, "--max-peak=1M", "sh", "-c", script.format(leaky=leaky) + "; :", status=1)
    assert re.search("cannot judge (script|leaky): it ended before the agent had started, or did not load it", errors)


def test_a_fork_that_opens_no_session_fails_a_gate(tapline, launcher):
    assert "no descriptors" in gated(tapline, "--max-peak=1M", launcher, "fork-without-descriptors", status=1)


@pytest.mark.root
def test_a_setuid_child_fails_a_gate_whatever_its_name(tapline, launcher):
    program = shutil.copy("/bin/true", tapline.folder)
    os.chown(program, NOBODY.pw_uid, -1)
    os.chmod(program, 0o4755)
    errors = gated(tapline, "--fail-on-leak=launcher", launcher, "spawn", program, status=1)
    assert "cannot judge true, or what that runs: it is setuid" in errors


@pytest.mark.root
def test_a_child_that_cannot_read_the_agent_fails_a_gate(tapline):
    script = f"mount -t tmpfs none '{AGENT.parent}' && /bin/true; :"
    errors = gated(tapline, "--max-peak=1G", "unshare", "-m", "sh", "-c", script, status=1)
    assert "cannot judge true: it cannot read the agent's file" in errors


@pytest.mark.parametrize(
    "script",
    ["./absent", "env absent", "./static", "env ./text", "ldd /bin/true", "cat <(/bin/true)", "sleep 0.1 &"],
)
def test_no_false_alarm(tapline, static, script):
    shutil.copyfile(static, tapline.folder / "static")
    (tapline.folder / "text").write_text(":\n")
    (tapline.folder / "text").chmod(0o755)
    gated(tapline, "--max-peak=1G", "bash", "-c", f"{script}\n:", status=0)


@pytest.mark.parametrize("keeps", ["0", "1"])
def test_a_program_that_calls_daemon_passes(tapline, build, keeps):
    command = [build("daemonizes.c"), keeps]
    alone = subprocess.run(command, cwd=tapline.folder, input="", capture_output=True, text=True).stdout
    done = tapline("run", "-q", "--fail-on-leak", "--max-peak=1M", "--", *command, input="")
    assert (done.stdout, done.stderr) == (alone, "") and alone.startswith("0 1 /")


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_leak_on_either_side_of_daemon_is_found_once(tapline, build, when):
    assert gated(tapline, "--fail-on-leak", build("daemonizes.c"), 0, when, status=23).count(") leaked ") == 1


def test_the_name_of_a_program_that_went_into_the_background_means_the_child(tapline, build):
    run = tapline.spawn(TAPLINE, "run", "-q", "--", build("daemonizes.c"), 1, "after")
    assert run.wait(PATIENCE) == 0
    wait_until(lambda: len(tapline.sessions()) == 2)
    wait_until(lambda: tapline.report("s2")["session"]["duration_ns"] > tapline.report("s1")["session"]["duration_ns"])
    run.stdin.close()
    wait_until(lambda: tapline.sessions()[1]["state"] != "running")
    assert tapline.report("daemonizes")["session"]["id"] == "s2"


def test_a_library_keeps_its_own_daemon(tapline, build):
    tapline("run", "-q", "--", build("leaky.c", "-Wl,--no-as-needed", build("own_daemon.c", "-shared", "-fPIC")))


def test_a_process_that_is_still_running_fails_a_gate(tapline):
    run = tapline.spawn(TAPLINE, "run", "-q", "--max-peak=1G", "--", "sh", "-c", "exec 3<&0; cat <&3 2>&- &", stderr=subprocess.PIPE)
    assert run.wait(PATIENCE) == 1 and re.search(r"cat \(s\d+\): it is still running", run.stderr.read())


@GATES
@pytest.mark.parametrize("way", ["spawn", "exec", "vfork", "fork", "system", "popen"])
def test_a_cleared_environment_hides_no_child(tapline, launcher, leaky, gate, way):
    assert "cannot judge" not in gated(tapline, gate, launcher, f"cleared-{way}", leaky, status=23)


@pytest.mark.parametrize("settings", ["", "nonsense"])
def test_spoilt_settings_hide_no_child(tapline, leaky, settings):
    gated(tapline, "--max-peak=1M", "env", f"TAPLINE_AGENT={settings}", leaky, status=23)


@pytest.mark.parametrize("way", ["cleared-system", "cleared-popen"])
def test_a_command_is_the_same_with_the_agent_carried_in(tapline, launcher, way):
    command = """echo "$0 $# it's" '"\\\\' `echo $((1 + 2))` # '\n/usr/bin/env; exit 5"""
    alone = subprocess.run([launcher, way, command], cwd=tapline.folder, capture_output=True, text=True)
    profiled = tapline("run", "-q", "--", launcher, way, command, status=5)
    assert (profiled.stdout, profiled.stderr) == (alone.stdout, alone.stderr)
    assert "env" in [session["name"] for session in tapline.sessions()]


@pytest.mark.parametrize("way, command", [("cleared-system", ": " + "''" * 60000), ("cleared-wordexp", "/bin/true")], ids=["long", "wordexp"])
def test_a_shell_that_cannot_be_entered_fails_a_gate(tapline, launcher, way, command):
    assert "cannot judge sh: it was" in gated(tapline, "--max-peak=1G", launcher, way, command, status=1)


@pytest.mark.parametrize("setting", [{}, {"G_SLICE": "debug-blocks"}])
def test_the_containers_of_glib_leak_as_under_memcheck(tapline, build, setting):
    program = build("glib_arrays.c", f"-l:{GLIB}")
    memcheck = subprocess.run(["valgrind", program, "20"], capture_output=True, text=True).stderr.replace(",", "")
    lost = sum(map(int, re.findall(r"(?:definitely|indirectly) lost: (\d+)", memcheck)))
    gated(tapline, "--fail-on-leak", program, 0, status=0, env=setting)
    gated(tapline, "--fail-on-leak", program, 20, status=23, env=setting)
    shot = tapline.report()["heapshots"][-1]
    assert (shot["unreachable_count"], shot["unreachable_bytes"]) == (40, lost)
    assert "G_SLICE" not in tapline("run", "-q", "--", "env").stdout


def test_an_attach_says_when_glib_hides_its_containers(tapline, puppet):
    has_slices = ctypes.c_uint.in_dll(ctypes.CDLL(GLIB), "glib_minor_version").value < 76
    program = Puppet(tapline.spawn(puppet, env={"LD_PRELOAD": GLIB}))
    tapline("attach", program.pid)
    assert any("slabs" in warning for warning in tapline.report()["session"]["warnings"]) == has_slices


def record(tapline, name, puppet, *sizes, more=""):
    """A run of a shell, whose children each hold so many bytes at exit."""
    script = "".join(f"echo hold 1 {size} | {puppet}; " for size in sizes)
    tapline("run", "-q", "-o", name, "--", "sh", "-c", script + more + ":")


@pytest.mark.parametrize("shot", ["", ":peak"])
def test_a_diff_of_two_runs_judges_their_descendants(tapline, puppet, shot):
    record(tapline, "old.tap", puppet, 9_000_000, 1_000_000)
    record(tapline, "new.tap", puppet, 3_000_000, 9_000_000, 1_000_000)
    sides = "old.tap" + shot, "new.tap" + shot
    tapline("diff", "--fail-over", 2_000_000, *sides)
    errors = tapline("diff", "--fail-over", 1_999_999, *sides, status=23).stderr
    pair = re.match(r"tapline: the heap of puppet grew by 2,000,000 bytes from (\S+) to (\S+); ", errors).groups()
    assert errors.count("tapline:") == 1 and re.search(r"1.91 MiB more in hold +puppet.c:\d+", errors)
    assert tapline.json("diff", *pair)["delta_bytes"] == 2_000_000
    tapline("diff", "--fail-over", "100K", "old.tap#s1", f"new.tap#{tapline.json('ps', 'new.tap')['sessions'][0]['id']}")


def test_a_diff_pairs_the_programs_that_only_one_run_has(tapline, puppet):
    record(tapline, "none.tap", puppet)
    record(tapline, "old.tap", shutil.copy(puppet, tapline.folder / "test-1f"), 5_000_000)
    record(tapline, "new.tap", shutil.copy(puppet, tapline.folder / "test-e7"), 5_000_000)
    tapline("diff", "--fail-over", "100K", "old.tap", "new.tap")
    errors = tapline("diff", "--fail-over", "1M", "none.tap", "new.tap", status=23).stderr
    assert "from no such process" in errors and "4.77 MiB more in hold" in errors


@pytest.mark.parametrize("session", ["", "#s"])
def test_a_diff_takes_a_percentage_of_the_earlier_heap(tapline, puppet, session):
    sides = []
    for name, size in ("old.tap", 4_000_000), ("new.tap", 10_000_000):
        record(tapline, name, puppet, size)
        (held,) = [item["id"] for item in tapline.sessions(name) if item["name"] == "puppet"]
        sides.append(f"{name}#{held}" if session else name)
    tapline("diff", "--fail-over", "150%", *sides)
    errors = tapline("diff", "--fail-over", "149.5%", *sides, status=23).stderr
    assert "the heap of puppet" in errors and "149.5% of 4,00" in errors
    assert re.search(r"5.72 MiB more in hold +puppet.c:\d+", errors)
    assert "percentage such as" in tapline("diff", "--fail-over", "5%%", *sides, status=2).stderr


def test_a_diff_of_merged_runs_names_the_largest_process(tapline, puppet, static):
    record(tapline, "old.tap", puppet, 1_000_000)
    record(tapline, "new.tap", puppet, 9_000_000, more=f"{static}; ")
    sides = "old.tap#run:peak", "new.tap#run:peak"
    errors = tapline("diff", "--fail-over", "10%", *sides, status=23).stderr
    assert re.search(r"more in hold (?s:.*)8.58 MiB in all in s\d+, pid \d+: puppet", errors)
    assert "statically" in tapline("diff", "--fail-over", "1G", *sides, status=1).stderr


def test_a_diff_does_not_pass_a_descendant_that_was_not_measured(tapline, puppet, build):
    record(tapline, "old.tap", puppet, 1000)
    record(tapline, "new.tap", puppet, 1000, more=f"{build('own_malloc.c')}; ")
    assert re.search(r"cannot pass new.tap#s\d+", tapline("diff", "--fail-over", "1G", "old.tap", "new.tap", status=1).stderr)


@pytest.mark.parametrize("script", ["{static}; :", "(true; {static}); :", "env {static}; :"])
def test_a_diff_does_not_pass_a_static_descendant(tapline, static, script):
    shutil.copyfile(static, tapline.folder / "not-executable")
    tapline("run", "-q", "-o", "old.tap", "--", "sh", "-c", "./not-executable; :")
    tapline("run", "-q", "-o", "new.tap", "--", "sh", "-c", script.format(static=static))
    shutil.copy(tapline.folder / "old.tap", tapline.folder / "same.tap")
    tapline("diff", "--fail-over", "1G", "old.tap", "same.tap")
    assert "leaky was run, but it is statically" in tapline("diff", "--fail-over", "1G", "old.tap", "new.tap", status=1).stderr


def test_the_peak_allows_for_the_error_of_sampling(tapline, leaky):
    assert "sampled" in tapline("run", "-q", "--sample", "1000G", "--max-peak=1M", "--", leaky, status=1).stderr
    tapline("run", "-q", "--sample", "64K", "--max-peak=100M", "--", leaky)
