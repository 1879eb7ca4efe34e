"""Suppressions and annotations, against the verdicts of LeakSanitizer and Memcheck."""

import json
import re
import subprocess

import pytest
from support import PATIENCE, TAPLINE, functions

pytestmark = pytest.mark.daemon

SOURCE = "leaks/annotated.cpp"
SANITIZED = "-fsanitize=leak"


def sanitizer(tapline, program, *steps, options="", env=None):
    """Its output, the bytes and blocks that it finds leaked, and those that each pattern matched."""
    env = {"LSAN_OPTIONS": f"fast_unwind_on_malloc=0:{options}", **(env or {})}
    done = subprocess.run([program, *steps], env=env, cwd=tapline.folder, capture_output=True, text=True, timeout=PATIENCE)
    leaked = re.findall(r"(\d+) byte\(s\) leaked in (\d+)", done.stderr)
    assert done.returncode == (23 if leaked else 0), done.stderr
    used = {f"leak:{name}": (int(size), int(count)) for count, size, name in re.findall(r"(?m)^ +(\d+) +(\d+) (.+)$", done.stderr)}
    return done.stdout, tuple(map(int, leaked[0])) if leaked else (0, 0), used


def gate(tapline, program, *steps, options=(), env=None):
    done = tapline("run", "-q", "--fail-on-leak", "--summary", "run.json", *options, "--", program, *steps, status=None, env=env)
    shot = json.loads((tapline.folder / "run.json").read_text())["heapshots"][-1]
    assert (shot["graph"], done.returncode) == ("complete", 23 if shot["unreachable_count"] else 0), done.stderr
    return done, shot


def leaked(shot):
    return shot["unreachable_bytes"], shot["unreachable_count"]


def hidden(shot):
    return {row["name"]: (row["bytes"], row["count"]) for row in shot["suppressions"]}


@pytest.mark.parametrize(
    "steps, size, said",
    [
        ("ignore", 0, {"__lsan_ignore_object": (201, 2)}),
        ("ignore-freed", 40, {}),
        ("disable", 16 + 256, {"__lsan_disable": (32 + 64 + 128, 3)}),
        ("disable-one-thread", 33, {"__lsan_disable": (44, 1)}),
        ("disable-fork", 0, {}),
        ("region", 64, {}),
        ("unregister", 64 + 401, {}),
        ("shared-region", 0, {}),
        ("check vendor", 0, {}),
        ("malloc check vendor", 1, {}),
        ("ask ignore ask malloc ask", 1, {"__lsan_ignore_object": (201, 2)}),
        ("hold", 0, {}),
        ("past-end", 40, {}),
        ("thread", 1000, {}),
        ("contended", 99, {}),
    ],
)
def test_verdicts_equal_leaksanitizers(tapline, build, steps, size, said):
    output, expected, _ = sanitizer(tapline, build(SOURCE, SANITIZED), *steps.split())
    done, shot = gate(tapline, build(SOURCE), *steps.split())
    assert (done.stdout, leaked(shot), hidden(shot)) == (output, expected, said)
    assert expected[0] == size and all(name in done.stderr for name in said)


@pytest.mark.parametrize("step, expected", [("heap-stack", (1000, 1)), ("reused-stack", (0, 0))])
def test_a_stack_of_the_programs_own(tapline, build, step, expected):
    assert leaked(gate(tapline, build(SOURCE), step)[1]) == expected


@pytest.mark.parametrize("step, size", [("argument", 88), ("result", 66), ("detached", 88), ("unjoined", 0)])
def test_a_thread_that_is_gone_holds_neither_its_argument_nor_its_result(tapline, build, step, size):
    memcheck = subprocess.run(["valgrind", build(SOURCE), step], capture_output=True, text=True).stderr
    assert f"definitely lost: {size} bytes" in memcheck
    assert leaked(gate(tapline, build(SOURCE), step)[1])[0] == size


def test_a_thread_that_ends_during_the_exit_still_holds_its_blocks(tapline, build):
    library = ["-Wl,--no-as-needed", build("leaks/late_thread.c", "-shared", "-fPIC")]
    expected = sanitizer(tapline, build(SOURCE, *library, SANITIZED), "malloc")[1]
    assert leaked(gate(tapline, build(SOURCE, *library), "malloc")[1]) == expected == (1, 1)


def test_shared_memory_that_is_not_searched_is_named(tapline, build):
    done, shot = gate(tapline, build(SOURCE), "shared")
    assert leaked(shot) == (300, 1) and "shared memory" in shot["warning"] and "shared memory" in done.stderr


def test_a_real_sanitizer_still_gets_the_calls(tapline, build):
    command = ["run", "-q", "--", build(SOURCE, SANITIZED), "ignore", "disable", "ask"]
    done = tapline(*command, status=23)
    assert done.stdout == "1\n" and "272 byte(s) leaked in 2" in done.stderr


def with_callbacks(build, place, *flags, defines=()):
    if place == "library":
        return build(SOURCE, "-Wl,--no-as-needed", build("leaks/callbacks.c", "-shared", "-fPIC", *defines), *flags)
    return build(SOURCE, build("leaks/callbacks.c", "-c", *defines), *flags)


@pytest.mark.parametrize("place", ["program", "library"])
def test_default_suppressions(tapline, build, place):
    program = with_callbacks(build, place)
    _, shot = gate(tapline, program, "vendor", "malloc")
    assert (leaked(shot), hidden(shot)) == ((1, 1), {"leak:vendor::setup": (121, 2)})
    process = tapline.spawn(TAPLINE, "run", "-q", "--", program, "vendor", "malloc", "wait")
    live = tapline.json("heapshot", process.stdout.readline().strip())
    assert (hidden(live), live["warning"]) == (hidden(shot), None)


def test_a_program_that_is_run_by_the_loader_is_not_the_loader(tapline, build):
    _, shot = gate(tapline, "/lib64/ld-linux-x86-64.so.2", with_callbacks(build, "program"), "vendor", "malloc")
    assert (leaked(shot), hidden(shot)) == ((1, 1), {"leak:vendor::setup": (121, 2)})
    assert tapline.report()["session"]["warnings"] == []


@pytest.mark.parametrize(
    "env, size, name",
    [
        ({}, 1, "leak:vendor::setup"),
        ({"TURNED_OFF": "1"}, 0, "__lsan_is_turned_off"),
        ({"OWN_OPTIONS": "verbosity=0:suppressions='a list'"}, 0, "leak:malloc"),
        ({"OWN_OPTIONS": "detect_leaks=0"}, 0, "detect_leaks=0"),
    ],
)
def test_callbacks_that_compute_their_answers(tapline, build, env, size, name):
    (tapline.folder / "a list").write_text("leak:malloc\n")
    done, shot = gate(tapline, with_callbacks(build, "program", defines=["-DCOMPUTED"]), "vendor", "malloc", env=env)
    assert leaked(shot)[0] == size and name in hidden(shot) and name in done.stderr


def test_a_heapshot_says_what_it_could_not_ask(tapline, build):
    process = tapline.spawn(TAPLINE, "run", "-q", "--", with_callbacks(build, "program", defines=["-DCOMPUTED"]), "wait")
    assert "computes its answer" in tapline.json("heapshot", process.stdout.readline().strip())["warning"]


EVERY_KIND = ["vendor", "malloc", "realloc", "strdup", "new", "new[]", "aligned"]


@pytest.mark.parametrize(
    "pattern",
    ["calloc", "realloc", "strdup", "operator new(", "operator new[]", "aligned_alloc", "^vendor::setup(int)$", "annotated.cpp$", "absent"],
)
def test_patterns_match_as_in_leaksanitizer(tapline, build, pattern):
    (tapline.folder / "known").write_text(f"leak:{pattern}\n")
    _, expected, used = sanitizer(tapline, build(SOURCE, SANITIZED), *EVERY_KIND, options="suppressions=known")
    _, shot = gate(tapline, build(SOURCE), *EVERY_KIND, options=["--suppressions", "known"])
    assert leaked(shot) == expected and bool(used) == (pattern != "absent")
    assert {row["name"]: (row["matched_bytes"], row["matched_count"]) for row in shot["suppressions"]} == used


@pytest.mark.parametrize("text, count", [("leak:calloc", 2), ("leak:^malloc", 2), ("leak:calloc\nleak:^malloc", 0)])
def test_a_stack_that_reaches_two_allocating_functions_needs_both_named(tapline, build, text, count):
    (tapline.folder / "known").write_text(text)
    assert leaked(gate(tapline, build(SOURCE), "jump", options=["--suppressions", "known"])[1])[1] == count


def memcheck(tapline, program, *options):
    command = ["valgrind", "--leak-check=full", "--aspace-minaddr=0x200000000", *options, program, *EVERY_KIND]
    return subprocess.run(command, cwd=tapline.folder, capture_output=True, text=True, check=True).stderr


def test_entries_match_as_in_memcheck(tapline, build):
    entries = {
        "other kind of error": "Memcheck:Param\n write(buf)\n fun:*",
        "other tool": "Helgrind:Race\n fun:*",
        "reachable only": "Memcheck:Leak\n match-leak-kinds: reachable,possible\n fun:calloc",
        "not the first frame": "Memcheck:Leak\n fun:main",
        "frames that are not neighbours": "Memcheck:Leak\n fun:calloc\n fun:main",
        "indirect": "Memcheck:Leak\n match-leak-kinds: indirect\n fun:calloc\n ...\n fun:_ZN6vendor5setupEi",
        "array": "Memcheck:Leak\n fun:_Zna?\n ...\n obj:*/annotated\n ...\n fun:main",
        "copy": "Memcheck:Leak\n fun:malloc\n fun:strdup\n src:annotated.cpp",
        "grown": "Memcheck:Leak\n match-leak-kinds: definite\n fun:realloc",
    }
    (tapline.folder / "known").write_text("".join(f"{{\n {name}\n {body}\n}}\n" for name, body in entries.items()))
    told = memcheck(tapline, build(SOURCE), "-v", "--show-leak-kinds=definite,indirect", "--suppressions=known").replace(",", "")
    used = re.findall(r"used_suppression: +\d+ (.+) known:\d+ suppressed: (\d+) bytes in (\d+)", told)
    _, shot = gate(tapline, build(SOURCE), *EVERY_KIND, options=["--suppressions", "known"])
    assert hidden(shot) == {name: (int(size), int(count)) for name, size, count in used}
    assert set(hidden(shot)) == {"indirect", "array", "copy", "grown"}


def test_the_entries_that_memcheck_writes_pass_the_gate(tapline, build):
    entries = re.findall(r"(?ms)^\{$.*?^\}\n", memcheck(tapline, build(SOURCE), "--gen-suppressions=all"))
    (tapline.folder / "known").write_text("".join(entries))
    _, shot = gate(tapline, build(SOURCE), *EVERY_KIND, options=["--suppressions", "known"])
    assert (leaked(shot), shot["suppressed_count"]) == ((0, 0), 8)


@pytest.mark.parametrize("source", ["leaks/in_thread.cpp", "leak.rs"])
def test_memchecks_entries_with_threads_and_inlined_functions_pass_the_gate(tapline, build, source):
    told = memcheck(tapline, build(source), "--gen-suppressions=all")
    (tapline.folder / "known").write_text("".join(re.findall(r"(?ms)^\{$.*?^\}\n", told)))
    _, shot = gate(tapline, build(source), options=["--suppressions", "known"])
    assert leaked(shot) == (0, 0) and shot["suppressed_count"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("{\nname\nMemcheck:Leak\nfun:malloc\n", "known:1: this entry has no closing brace"),
        ("{\nname\nMemcheck:Leak\n...\n}\n", "known:1: this entry names no frame"),
        ("{\nMemcheck:Leak\nmalloc\n}\n", "known:3: 'malloc' is not a tool"),
        ("{\nname\nMemcheck:Leak\nmalloc\n}\n", "known:4: 'malloc' is not a frame"),
        ("{\nname\nMemcheck:Leak\nmatch-leak-kinds: lost\nfun:malloc\n}\n", "known:4: 'lost' is not definite"),
    ],
)
def test_a_wrong_entry_is_refused(tapline, text, message):
    (tapline.folder / "known").write_text(text)
    assert message in tapline("run", "--suppressions", "known", "--", "true", status=2).stderr


@pytest.mark.parametrize("pattern", ["libcalls.so.1$", "libcalls.so.1.2.3$"])
def test_a_library_goes_by_its_soname_and_by_its_file(tapline, build, pattern):
    folder = tapline.folder
    (folder / "libcalls.so.1").symlink_to("libcalls.so.1.2.3")
    (folder / "libcalls.so.1.2.3").write_bytes(build(SOURCE, "-shared", "-fPIC", "-Wl,-soname,libcalls.so.1").read_bytes())
    subprocess.run(["g++", "-pthread", "-o", "app", "libcalls.so.1", "-ldl"], cwd=folder, check=True)
    (folder / "known").write_text(f"leak:{pattern}")
    for path in ".", str(folder):
        _, shot = gate(tapline, "./app", "malloc", options=["--suppressions", "known"], env={"LD_LIBRARY_PATH": path})
        assert hidden(shot) == {f"leak:{pattern}": (1, 1)}


def test_no_view_lists_a_suppressed_leak(tapline, build):
    (tapline.folder / "known").write_text("leak:^parent\n")
    summary = tapline("run", "--suppressions", "known", "-o", "run.tap", "--", build(SOURCE), "vendor", "new").stderr
    assert "4 B in 1 block unreachable" in summary and "121 B in 2 blocks by leak:^parent (known)" in summary
    (tapline.folder / "known").unlink()
    for target in "s1", "run.tap", "s1":
        (shot,) = tapline.report(target)["heapshots"]
        assert (leaked(shot), hidden(shot)) == ((4, 1), {"leak:^parent": (121, 2)})
        assert [row["unreachable_bytes"] for row in shot["leaks"]] == [4]
        assert [functions(group)[0][:4] for group in shot["groups"] if group["unreachable_count"]] == ["take"]
        why = tapline.json("why", target, "child")
        assert (why["unreachable_bytes"], why["suppressed_bytes"]) == (0, 61)
        folded = tapline("export", "--format", "folded", "--metric", "leaked_bytes", "-o", "-", target).stdout
        assert [line.split()[-1] for line in folded.splitlines()] == ["4"]
        tapline("shutdown", status=None)


def test_a_question_may_bring_patterns_of_its_own(tapline, build):
    tapline("run", "-q", "--leaks", "--", build(SOURCE), "vendor", "new")
    with tapline.connect() as connection, connection.makefile("rw") as stream:
        params = {"target": "s1", "suppressions": ["operator new"]}
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "leaks", "params": params}), file=stream, flush=True)
        answer = json.loads(stream.readline())["result"]
    assert (answer["bytes"], answer["suppressed_bytes"]) == (121, 4)


def test_a_lines_row_has_the_figures_of_all_its_stacks(tapline, build):
    (shot,) = tapline.profile(build(SOURCE), "hold", "vendor", options=["--leaks"])["heapshots"]
    groups = [group for group in shot["groups"] if functions(group)[0].startswith("child")]
    for table in "top", "retainers", "leaks":
        (row,) = [row for row in shot[table] if row["function"].startswith("child")]
        assert (row["count"], row["bytes"]) == (43, 40 * 20 + 21 + 22 + 61)
        assert row["unreachable_bytes"] == sum(group["unreachable_bytes"] for group in groups) == 61


def test_referrers_past_the_limit_are_marked(tapline, build):
    (shot,) = tapline.profile(build("leaks/mesh.c"), options=["--leaks"])["heapshots"]
    assert shot["referrers_complete"] is False and "too many kinds of reference" in tapline("report").stdout
    references = {row.get("root", "blocks"): row["references"] for row in tapline.json("why", "mesh", "branch")["referrers"]}
    assert references["blocks"] == 256 * 256


def test_one_threads_rows_do_not_show_the_referrers_of_all(tapline, build):
    (shot,) = tapline.profile(build(SOURCE), "hold", "thread", options=["--leaks"])["heapshots"]
    assert any(row["referrers"] for row in shot["top"])
    (shot,) = tapline.report("--thread", tapline.report()["session"]["pid"])["heapshots"]
    assert shot["top"] and all(row["referrers"] is None for row in shot["top"])
