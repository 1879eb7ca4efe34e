"""The functions that allocators have beside malloc and free. The names come from the libraries themselves."""

import re
import subprocess

import pytest
from support import ALLOCATORS, TAPLINE, Puppet, functions
from test_attach import Host

# How a function is called, by the first pattern that fits its name without the prefix, to give 3,000 bytes.
SIGNATURES = {
    r"posix_memalign": "&p 64 3000",
    r"memalign|aligned_alloc|_aligned_malloc": "8 3000",
    r"reallocarr": "&p 3 1000",
    r"(aligned_|aligned_offset_)?recalloc.*|(new_)?reallocn|reallocarray": "p 3 1000 8",
    r"re[z]?alloc.*|new_realloc": "p 3000 8",
    r"rallocx": "p 3000",
    r"calloc.*|mallocn|(alloc_)?new_n": "3 1000 8",
    r"mallocx": "3000",
    r"[mz]alloc(_aligned.*|_skip_new_handler)?|p?valloc|alloc_new|new(array)?(_aligned|_nothrow)*": "3000 8",
}
FREES = r"[cv]?free(_size|_sized|_aligned)*|s?dallocx|delete(array)?(_sized|_aligned|_nothrow)*"
PREFIX = r"^(__libc_|__|tc_|mi_heap_|mi_)"
MAKERS = {"libjemalloc": "mallocx", "libtcmalloc": "tc_malloc", "libmimalloc": "mi_malloc", "libc.so": "__libc_malloc"}


def exported(library):
    path = subprocess.check_output(["gcc", f"-print-file-name={library}"], text=True).strip()
    listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    return re.findall(r" [TW] (\w+)(?:@@GLIBC_2.*)?$", listing, re.MULTILINE)


def script(library):
    """Lines for caller.c, and the count, bytes and live bytes that they come to."""
    (maker,) = [name for start, name in MAKERS.items() if library.startswith(start)]
    lines, count, size, live = ["mi_heap_new"] * (maker == "mi_malloc"), 0, 0, 0
    for name in sorted(set(exported(library)) - {"mi_heap_new", "mi_heap_delete"}):
        stem = re.sub(PREFIX, "", name)
        given = next((given for pattern, given in SIGNATURES.items() if re.fullmatch(pattern, stem)), "")
        if re.fullmatch(FREES, stem):
            lines += [f"{maker} 64", f"{name} p {64 * ('size' in stem or stem == 'sdallocx')} {8 * ('allocx' not in stem)}"]
            count, size = count + 1, size + 64
        elif given:
            is_resize = "p" in given and "memalign" not in stem
            lines += [f"{maker} 64"] * is_resize + [f"{name} {'heap ' * name.startswith('mi_heap')}{given}"]
            count, size, live = count + 1 + is_resize, size + 3000 + 64 * is_resize, live + 3000
    return lines, [count, size, live]


def figures(report, function="call"):
    sites = [item for item in report["alloc"]["sites"] if function in functions(item)]
    return [sum(item[field] for item in sites) for field in ("count", "bytes", "live_bytes")]


def start(tapline, how, *command, options=(), **more):
    if how == "run":
        return Host(tapline, TAPLINE, "run", "-q", *options, "--", *command, **more)
    host = Host(tapline, *command, **more)
    tapline("attach", *options, host.pid)
    return host


def report_after(tapline, build, library, lines, how="run", preloaded=True, **more):
    host = start(tapline, how, build("caller.c"), library, env={"LD_PRELOAD": library * preloaded}, **more)
    assert [host.do(line) for line in lines] == ["done"] * len(lines)
    report = tapline.report()
    if how == "attach":
        tapline("detach", host.pid)
        assert [host.do(line) for line in lines] == ["done"] * len(lines)
    host.finish()
    return report


# Debian's jemalloc has too much thread-local storage for dlopen.
LOADINGS = [(library, True) for library in ("libc.so.6", *ALLOCATORS.values())]
LOADINGS += [(library, False) for name, library in ALLOCATORS.items() if name != "jemalloc"]


@pytest.mark.parametrize("how", ["run", "attach"])
@pytest.mark.parametrize("library, preloaded", LOADINGS)
def test_every_exported_function_counts_once(tapline, build, library, preloaded, how):
    lines, expected = script(library)
    assert expected[0] >= 13
    report = report_after(tapline, build, library, lines, how, preloaded and library != "libc.so.6")
    assert figures(report) == expected
    assert (report["session"]["complete"], report["session"]["warnings"]) == (True, [])


ODD_ONES = {
    "jemalloc": {
        "mallocx 100; xallocx p 105 3": [2, 208, 108],
        "mallocx 100; xallocx p 5000": [1, 100, 100],
        "mallocx 100; rallocx p 0x6000000000000000": [1, 100, 100],
    },
    "mimalloc": {
        "mi_malloc_small 10; mi_zalloc_small 20; mi_heap_new; mi_heap_malloc_small heap 40": [3, 70, 70],
        "mi_strdup four; mi_strndup seventy 5; mi_mbsdup a; mi_realpath /. 0; mi_dupenv_s &p 0 WORD": [5, 19, 19],
        "mi_malloc 100; mi_expand p 90; mi__expand p 5000": [2, 190, 90],
        "mi_malloc 100; mi_reallocf p 0x6000000000000000": [1, 100, 0],
        "mi_malloc 100; mi_reallocn p 0x100000000 0x100000000": [1, 100, 100],
    },
}


@pytest.mark.parametrize("name", sorted(ODD_ONES.keys() & ALLOCATORS.keys()))
def test_copies_resizes_in_place_and_failures(tapline, build, name):
    tapline.env["WORD"] = "one"
    for lines, expected in ODD_ONES[name].items():
        assert figures(report_after(tapline, build, ALLOCATORS[name], lines.split("; "))) == expected, lines


@pytest.mark.parametrize("how", ["run", "attach"])
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_calls_that_the_linker_has_bound(tapline, build, how, binding):
    program = build("caller.c", "-DDIRECT", f"-Wl,-z,{binding}", f"-l:{ALLOCATORS['jemalloc']}")
    host = start(tapline, how, program, "")
    host.do("direct")
    assert figures(tapline.report(), "direct") == [40001, 6000300, 300]


@pytest.mark.parametrize("way", ["BY_OTHER_NAME", "BY_DLSYM", "BY_DLVSYM", "PLAINLY"])
@pytest.mark.parametrize("place", ["lazy program", "bound program", "deeply bound plugin"])
def test_libcs_allocator_is_seen_however_it_is_reached(tapline, build, way, place):
    if place.endswith("plugin"):
        command = [build("past_malloc.c", "-DOPENS"), build("past_malloc.c", f"-D{way}", "-DLIBRARY", "-shared", "-fPIC")]
    else:
        command = [build("past_malloc.c", f"-D{way}", "-Wl,-z,lazy" if place == "lazy program" else "-Wl,-z,now")]
    sites = tapline.profile(*command)["alloc"]["sites"]
    assert [(site["count"], site["bytes"]) for site in sites if functions(site)[0] == "get_block"] == [(1, 4321)]


@pytest.mark.parametrize("name", ALLOCATORS)
def test_a_call_by_a_librarys_constructor(tapline, build, name):
    maker = {"jemalloc": "mallocx", "tcmalloc": "tc_malloc", "mimalloc": "mi_malloc"}[name]
    library = build("early_block.c", "-shared", "-fPIC", f"-DMAKE={maker}", f"-l:{ALLOCATORS[name]}")
    report = tapline.profile(build("caller.c", "-Wl,--no-as-needed", str(library)))
    assert figures(report, "make_early") == [1, 4321, 4321]


@pytest.mark.parametrize("name", ALLOCATORS)
def test_a_second_layer_does_not_bias_sampling(tapline, puppet, name):
    program = tapline.puppet(puppet, "--sample", "4K", env={"LD_PRELOAD": ALLOCATORS[name]})
    program.do("hold 400000 100")
    # About 10,000 samples, so a tenth is ten standard deviations.
    assert figures(tapline.report(), "hold")[0] == pytest.approx(400000, rel=0.1)


@pytest.mark.parametrize("way", ["purge", "reset", "destroy", "mib", *["heap"] * ("mimalloc" in ALLOCATORS)])
def test_blocks_that_die_together_make_the_session_inexact(tapline, build, way):
    library = ALLOCATORS["mimalloc" if way == "heap" else "jemalloc"]
    session = tapline.profile(build("bulk_free.c"), way, env={"LD_PRELOAD": library})["session"]
    assert (session["complete"], "many blocks at once" in str(session["warnings"])) == (way == "purge", way != "purge")


@pytest.mark.parametrize("how", ["run", "attach"])
def test_names_that_programs_probe_for_stay_absent(tapline, build, how):
    questions = [f"has {name}" for name in ("mallocx", "sdallocx", "mallctl", "tc_malloc", "mi_malloc", "free_sized", "cfree")]
    alone = Host(tapline, build("caller.c"), "")
    host = start(tapline, how, build("caller.c"), "")
    assert [host.do(line) for line in questions] == [alone.do(line) for line in questions]
    assert host.do("has mallocx") == "0 done"


@pytest.mark.parametrize("name", ALLOCATORS)
def test_an_earlier_copy_of_an_allocators_function_gets_a_warning(tapline, build, name):
    function = {"jemalloc": "sdallocx", "tcmalloc": "tc_new", "mimalloc": "mi_zalloc"}[name]
    for copied in [], [function]:
        host = Puppet(tapline.spawn(build("attach/own_copy.c"), ALLOCATORS[name], *copied, env={"LD_PRELOAD": ALLOCATORS[name]}))
        warnings = tapline.json("attach", host.pid)["session"]["warnings"]
        assert ["one of its allocator's functions" in warning for warning in warnings] == [True] * len(copied)


def test_tcmallocs_own_start_is_no_leak(tapline):
    tapline("run", "-q", "--fail-on-leak", "true", env={"LD_PRELOAD": ALLOCATORS["tcmalloc"]})
