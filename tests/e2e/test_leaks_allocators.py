"""Leak verdicts on allocators other than glibc's."""

import pytest
from support import ALLOCATORS, PROGRAMS, total
from test_leaks import LOST, memcheck, shoot, verdicts, waiting

pytestmark = pytest.mark.daemon

STEPS = ["caches", "reuse", "sizes", "own", "threads"]
PREFIXES = {"mimalloc": "mi_", "tcmalloc": "tc_"}


def sizes(size, limit, step):
    while size < limit:
        yield size
        size = step(size)


# By function: the bytes lost directly, and those lost indirectly.
LOST_IN_STEPS = {
    "lose_after_cache": (20000 * 48, 0),
    "lose_behind_reused": (5 * 2 * 10 * 40, 0),
    "lose_behind_freed": (5 * 10 * 40, 0),
    "lose_each_size": (sum(sizes(8, 80 << 20, lambda size: size + size // 2)), 0),
    "lose_in_thread": (4 * 20000 * 48, 0),
}


def preloading(library, *command):
    """For the program alone, since a client with a sanitizer would not start."""
    return ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {library}" exec "$@"', "sh", *command]


@pytest.fixture
def program(build):
    return build("leaks/allocators.c")


def at_exit(tapline, *command, env=None):
    tapline("run", "-q", "--leaks", "--", *command, env=env or {})
    (shot,) = tapline.report()["heapshots"]
    assert (shot["graph"], shot["warning"]) == ("complete", None)
    return verdicts(shot)


def test_the_right_verdicts_are_memchecks_and_those_on_glibc(tapline, program):
    assert at_exit(tapline, program, *STEPS) == LOST_IN_STEPS
    # The other steps are slow there.
    expected = {name: LOST_IN_STEPS[name] for name in ("lose_after_cache", "lose_behind_reused")}
    assert memcheck(tapline.folder, program, "caches", "reuse") == expected


@pytest.mark.parametrize("library", ALLOCATORS.values(), ids=ALLOCATORS)
def test_verdicts_at_exit(tapline, program, library):
    found = at_exit(tapline, *preloading(library, program, *STEPS, "slack", "vast"))
    assert found == {**LOST_IN_STEPS, "lose_vast": (1100 << 20, 0)}


@pytest.mark.parametrize(
    "name, variable, value",
    [
        ("jemalloc", "MALLOC_CONF", "retain:false,dirty_decay_ms:0"),
        ("jemalloc", "MALLOC_CONF", "dss:primary"),
        ("jemalloc", "MALLOC_CONF", "background_thread:true,dirty_decay_ms:1"),
        ("tcmalloc", "TCMALLOC_SKIP_SBRK", "1"),
    ],
)
def test_other_ways_to_take_and_return_memory(tapline, program, name, variable, value):
    # Or the loader maps its cache for a while, and keeps a stale pointer to where a block may come to lie.
    env = {variable: value, "LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"}
    assert at_exit(tapline, *preloading(ALLOCATORS[name], program, *STEPS), env=env) == LOST_IN_STEPS


@pytest.mark.parametrize("size", [[], ["large"]], ids=["in place", "from an image"])
@pytest.mark.parametrize("library", ALLOCATORS.values(), ids=ALLOCATORS)
def test_a_live_heapshot(tapline, build, library, size):
    _, pid, _ = waiting(tapline, *preloading(library, build("lost.c"), *size, "keep", "threads", "lose"))
    shot = shoot(tapline, pid)
    assert (shot["graph"], verdicts(shot)) == ("complete", {**LOST, "lose_in_thread": (700, 0)})


@pytest.mark.parametrize("library", ALLOCATORS.values(), ids=ALLOCATORS)
def test_busy_threads_never_seem_to_leak(tapline, build, library):
    _, pid, _ = waiting(tapline, *preloading(library, build("lost.c"), "busy"))
    assert [shoot(tapline, pid)["unreachable_count"] for _ in range(3)] == [0] * 3


@pytest.mark.parametrize("library", ALLOCATORS.values(), ids=ALLOCATORS)
def test_a_forked_child_knows_the_allocators_memory(tapline, program, library):
    done = tapline("run", "-q", "--fail-on-leak", "--", *preloading(library, program, "own", "fork"), status=23)
    shots = [shot for session in tapline.sessions() for shot in tapline.report(session["id"])["heapshots"]]
    assert [(shot["graph"], verdicts(shot)) for shot in shots] == [("complete", {}), ("complete", {"lose_in_child": (20000 * 48, 0)})]
    assert "lose_in_child" in done.stderr


@pytest.mark.parametrize("library", ALLOCATORS.values(), ids=ALLOCATORS)
def test_the_gate_passes_a_program_without_leaks(tapline, program, library):
    tapline("run", "-q", "--fail-on-leak", "--", *preloading(library, program, "own", "slack"))


@pytest.mark.parametrize("library", ["", *ALLOCATORS.values()], ids=["glibc", *ALLOCATORS])
def test_a_block_from_before_an_attach_keeps_later_ones(tapline, build, library):
    program = tapline.spawn(build("late_owner.c"), env={"LD_PRELOAD": library})
    pid = program.stdout.readline().strip()
    tapline("attach", "-q", pid)
    print(file=program.stdin, flush=True)
    program.stdout.readline()
    shot = shoot(tapline, pid)
    assert (shot["graph"], total(shot["groups"], "main", "bytes"), shot["unreachable_bytes"]) == ("partial", 1234, 0)


@pytest.mark.parametrize(
    "flags, reason",
    [(["-DRAW"], "no allocator was seen to map"), (["-DKEEPS_LAST"], "defines malloc points to blocks"), ([], None)],
)
def test_an_unknown_allocator(tapline, build, program, flags, reason):
    library = build("leaks/bump_library.c", "-shared", "-fPIC", "-fno-builtin", *flags)
    tapline("run", "-q", "--leaks", "--", *preloading(library, program, "caches"))
    (shot,) = tapline.report()["heapshots"]
    if reason:
        assert shot["graph"] == "partial" and reason in shot["warning"]
    else:
        assert (shot["graph"], verdicts(shot)) == ("complete", {"lose_after_cache": (20000 * 48, 0)})


def test_a_vast_block_of_a_jemalloc_inside_the_program(tapline, build):
    program = build("leaks/allocators.c", "-l:libjemalloc_pic.a", "-lm")
    assert at_exit(tapline, program, "vast") == {"lose_vast": (1100 << 20, 0)}


def test_an_allocator_inside_the_program_whose_arena_is_a_variable(tapline, build):
    program = build("leaks/allocators.c", str(PROGRAMS / "leaks/bump_library.c"), "-DSTATIC", "-fno-builtin", "-fno-inline")
    expected = {name: LOST_IN_STEPS[name] for name in ("lose_after_cache", "lose_behind_reused")}
    assert at_exit(tapline, program, "caches", "reuse") == expected


@pytest.mark.parametrize("name", sorted(ALLOCATORS.keys() & PREFIXES.keys()))
def test_blocks_from_an_allocators_own_functions(tapline, build, name):
    renames = [f"-D{function}={PREFIXES[name]}{function}" for function in ("malloc", "realloc", "free")]
    assert at_exit(tapline, build("leaks/allocators.c", *renames, f"-l:{ALLOCATORS[name]}"), *STEPS) == LOST_IN_STEPS


@pytest.mark.parametrize("library", ["libtcmalloc_minimal_debug.a", "libtcmalloc_minimal_debug.so.4"])
def test_clearing_stays_inside_the_blocks_of_an_allocator_that_guards_them(tapline, build, library):
    program = build("leaks/aligned.c", f"-l:{library}", "-lstdc++", "-lm")
    assert "main" not in at_exit(tapline, program)
