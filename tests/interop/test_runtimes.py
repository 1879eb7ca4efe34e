"""Stacks and names in real runtimes whose code has no .eh_frame."""

import subprocess
from pathlib import Path

import pytest
from exports import read_folded
from support import PATIENCE, PROGRAMS, TAPLINE, wait_until

SOURCES = PROGRAMS / "runtimes"
LOST, GUESSED = "(unwinding failed)", "(callers guessed)"
SAMPLED = ["--wall", "--cpu-rate", 1000]


def through(tapline, metric, text, *target):
    """The stacks that have `text` in a frame, outermost first, with their figures."""
    stacks = read_folded(tapline("export", "-f", "folded", "--metric", metric, *target).stdout)
    return {stack: figure for stack, figure in stacks.items() if any(text in name for name in stack)}


def share(stacks, condition):
    return sum(figure for stack, figure in stacks.items() if condition(stack)) / sum(stacks.values())


@pytest.fixture
def start(tapline):
    """Returns once the program has done its work. Gives the process and its perf map."""
    maps = []

    def start_program(*command):
        process = tapline.spawn(TAPLINE, "run", "-q", "-o", "hot.tap", *SAMPLED, "--", *command)
        maps.append(Path(f"/tmp/perf-{int(process.stdout.readline())}.map"))
        return process, maps[-1]

    yield start_program
    for path in maps:
        path.unlink(missing_ok=True)


def test_node(tapline, start):
    process, perf_map = start("node", "--perf-basic-prof", "--interpreted-frames-native-stack", SOURCES / "hot.js")
    wait_until(lambda: any(stack[-1].endswith("read") for stack in through(tapline, "samples", "~rest ")))
    process.communicate("", PATIENCE)
    perf_map.unlink()

    # Its `main` only jumps to node::Start.
    def is_whole(stack):
        return "_start" in stack[:2] and any(name.startswith("node::Start") for name in stack)

    samples = through(tapline, "samples", "hotLoop ", "hot.tap")
    assert share(samples, lambda stack: is_whole(stack) and "*hotLoop " in stack[-1]) > 0.5
    buffers = {stack: count for stack, count in through(tapline, "count", "makeBuffers ", "hot.tap").items() if "NodeArrayBufferAllocator" in stack[-1]}
    assert sum(buffers.values()) == 20_000 and all(map(is_whole, buffers))
    assert not through(tapline, "count", "[jit]+", "hot.tap")


@pytest.mark.parametrize("at_exit", [False, True])
def test_java(tapline, start, at_exit):
    subprocess.run(["javac", "-d", tapline.folder, SOURCES / "Hot.java"], check=True)
    dump = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"] * at_exit
    process, perf_map = start("java", "-XX:+PreserveFramePointer", *dump, "Hot")
    assert not through(tapline, "samples", "hotLoop")
    if at_exit:
        process.communicate("", PATIENCE)
    else:
        subprocess.run(["jcmd", perf_map.stem.partition("-")[2], "Compiler.perfmap"], check=True, timeout=PATIENCE)

    samples = through(tapline, "samples", "Hot.hotLoop(int)")
    assert share(samples, lambda stack: "JavaMain" in stack and "hotLoop" in stack[-1]) > 0.5
    buffers = through(tapline, "count", "Unsafe_AllocateMemory0")
    assert sum(buffers.values()) >= 20_000 and all("JavaMain" in stack and "Interpreter" in stack for stack in buffers)


def test_go(tapline):
    subprocess.run(["go", "build", "-o", tapline.folder / "hot", SOURCES / "hot.go"], check=True, env={**tapline.env, "GOCACHE": tapline.folder / "cache"})
    tapline("run", "-q", *SAMPLED, "--", "./hot")
    callers = ("runtime.main", "main.main", "main.hotLoop")
    leaves = [stack for stack in through(tapline, "samples", "main.leaf") if stack[-1] == "main.leaf"]
    assert {stack[1:] for stack in leaves} == {(*callers, "main.leaf")}
    ((stack, count),) = through(tapline, "count", "_Cfunc_take").items()
    assert (stack[0], stack[2:5], stack[-1], count) == (GUESSED, callers, "take", 200)


@pytest.mark.parametrize("level", ["-O-", "-O2"])
def test_free_pascal(tapline, level):
    subprocess.run(["fpc", level, "-g", f"-FE{tapline.folder}", SOURCES / "hot.pas"], check=True)
    tapline("run", "-q", *SAMPLED, "--", "./hot")
    for metric in "samples", "count":
        stacks = through(tapline, metric, "HOTLOOP")
        assert stacks and all("main" in stack and LOST not in stack and GUESSED not in stack for stack in stacks)
    assert sum(stacks.values()) == 200
