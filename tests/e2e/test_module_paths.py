"""A module has its names however it was loaded or started, and whatever became of its path."""

import os
import shutil
import subprocess

import pytest
from support import PROGRAMS, TAPLINE, functions, stopped, wait_until

LOADER = "/lib64/ld-linux-x86-64.so.2"
# As root, the agent could open any mapped file through /proc.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.fixture
def files(tapline, build):
    """Puts mods/one.so, and two builds that must not be taken for it, in the test's folder."""

    def put(build_id="sha1", *flags):
        for name, path in ("one", "mods/one.so"), ("two", "two.so"), ("two", "elsewhere/mods/one.so"):
            (tapline.folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-Wl,--build-id={build_id}"), tapline.folder / path)
        return shutil.copy(build("module_paths.c", *flags), tapline.folder / "host")

    return put


def frame_and_warnings(tapline, size=7777):
    """The innermost frame of the block of this size, and the warnings of its session."""
    for session in tapline.sessions():
        report = tapline.report(session["id"])
        for item in report["alloc"]["sites"]:
            if item["bytes"] == size:
                return item["stack"][0], report["session"]["warnings"]
    raise AssertionError("no session has the block")


def check(tapline, module, function="one", source="plugin.c"):
    frame, warnings = frame_and_warnings(tapline)
    assert (frame["function"], frame["module"], frame.get("file")) == (function, module, str(PROGRAMS / source))
    assert not [text for text in warnings if "names" in text]


def run(tapline, *command, **options):
    tapline("run", "-q", "--", *UNPRIVILEGED, *command, **options)


def steps_of(tapline, text):
    return text.format(here=tapline.folder).split(", ")


# The file is still there, so these work even if the agent learns of the module late.
FINDABLE = {
    "chdir": ("load:mods/one.so, cd:elsewhere, call:7777", "one.so"),
    "renamed folder": ("load:{here}/mods/one.so, sh:mv mods old && mv elsewhere/mods mods, call:7777", "one.so"),
    "open memfd": ("memfd:mods/one.so, load:/proc/self/fd/100, call:7777", "memfd:unpacked"),
    "moved memfd": ("memfd:mods/one.so, load:/proc/self/fd/100, move, call:7777", "memfd:unpacked"),
    "open and unlinked": ("open:mods/one.so, sh:rm mods/one.so, load:/dev/fd/100, call:7777", "one.so"),
    "reused descriptor": ("open:mods/one.so, load:/proc/self/fd/100, open:two.so, lock, call:7777, locked", "one.so"),
}
GONE = {
    "unlinked": ("load:{here}/mods/one.so, sh:rm mods/one.so, call:7777", "one.so"),
    "replaced": ("load:{here}/mods/one.so, sh:mv two.so mods/one.so, call:7777", "one.so"),
    "closed memfd": ("memfd:mods/one.so, load:/proc/self/fd/100, close, call:7777", "memfd:unpacked"),
    "child of chdir and unlink": ("load:mods/one.so, sh:rm mods/one.so, cd:elsewhere, fork, call:7777", "one.so"),
    "child of closed memfd": ("memfd:mods/one.so, load:/proc/self/fd/100, close, fork, call:7777", "memfd:unpacked"),
}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("case", {**FINDABLE, **GONE})
def test_a_library(tapline, files, case, build_id):
    steps, module = {**FINDABLE, **GONE}[case]
    run(tapline, files(build_id), *steps_of(tapline, steps))
    check(tapline, module)


@pytest.mark.parametrize("case", FINDABLE)
def test_a_library_whose_loading_is_not_seen(tapline, files, case):
    steps, module = FINDABLE[case]
    run(tapline, files("none", "-DOWN_CALLS"), *steps_of(tapline, steps))
    check(tapline, module)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_that_cannot_be_had_gets_no_other_builds_names(tapline, files, build_id):
    run(tapline, files(build_id, "-DOWN_CALLS"), *steps_of(tapline, GONE["replaced"][0]))
    frame, warnings = frame_and_warnings(tapline)
    assert frame["function"].startswith("one.so+0x") and "one.so have no names" in "".join(warnings)


def test_a_library_from_an_empty_entry_of_the_search_path(tapline, files):
    run(tapline, files(), "cd:mods", "load:one.so", "cd:/", "call:7777", env={"LD_LIBRARY_PATH": ":"})
    check(tapline, "one.so")


def test_a_debug_file_in_a_renamed_folder(tapline, files):
    host = files()
    for options in ["--only-keep-debug", "one.so", "one.debug"], ["-S", "--add-gnu-debuglink=one.debug", "one.so"]:
        subprocess.run(["objcopy", *options], cwd=tapline.folder / "mods", check=True)
    run(tapline, host, *steps_of(tapline, FINDABLE["renamed folder"][0]))
    check(tapline, "one.so")


@pytest.mark.daemon
def test_a_process_that_has_ended_and_whose_files_are_gone_before_the_daemon_looks(tapline, files):
    steps = "wait", "load:mods/one.so", "call:7777", "unload", "wait"
    process = tapline.spawn(TAPLINE, "run", "-q", "--", *UNPRIVILEGED, files(), *steps)
    process.stdout.readline()
    with stopped(tapline.daemon_pid()):
        print("\n", file=process.stdin, flush=True)
        process.stdout.readline()
        shutil.rmtree(tapline.folder / "mods")
        (tapline.folder / "host").unlink()
    assert process.wait() == 0
    check(tapline, "one.so")


@pytest.mark.parametrize(
    "command, module",
    [
        ("./host, memfd:host, exec, close, call:7777", "memfd:unpacked"),
        ("./host, open:host, sh:rm host, exec, close, fork, call:7777", "host"),
        (f"{LOADER}, ./host, sh:mv two.so host, cd:/, call:7777", "host"),
        (f"{LOADER}, ./host, sh:mv two.so host, cd:/, fork, call:7777", "host"),
    ],
)
def test_a_program(tapline, files, command, module):
    files()
    run(tapline, *steps_of(tapline, command))
    check(tapline, module, "in_program", "module_paths.c")


def test_a_thread_that_blocks_in_a_library_that_no_stack_has_met(tapline, build):
    library = build("plugin.c", "-shared", "-fPIC", "-DBLOCKS")
    tapline.spawn(TAPLINE, "run", "-q", "--enable", "cpu", "--wall", "--", build("module_paths.c"), f"load:{library}", "call:1")

    def stacks():
        report = tapline.report("--reports", "cpu", status=None) if tapline.sessions() else {}
        return [functions(item) for item in (report.get("cpu") or {}).get("sites", [])]

    wait_until(lambda: any("plugin" in stack and "main" in stack for stack in stacks()))


@pytest.mark.root
@pytest.mark.parametrize("order", ["load:mods/one.so, sh:rm mods/one.so, wait", "wait, load:mods/one.so, sh:rm mods/one.so"])
def test_a_library_that_is_deleted_before_or_after_an_attach(tapline, files, order):
    process = tapline.spawn(*UNPRIVILEGED, files(), *steps_of(tapline, order), "call:7777", "wait")
    process.stdout.readline()
    tapline("attach", process.pid)
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    check(tapline, "one.so")
