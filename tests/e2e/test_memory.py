"""Where the RSS is, and mappings by stack."""

import re
from pathlib import Path

import pytest
from support import ALLOCATORS, TAPLINE, Puppet, total, wait_until

pytestmark = pytest.mark.daemon
MIB = 1 << 20
EVERYTHING = "map reserve large reshape fragment raw stack globals".split()


@pytest.fixture
def mapper(build):
    return build("mapper.c")


def assert_everything_is_placed(memory):
    parts = memory["resident"]["parts"]
    assert sum(parts.values()) == memory["resident"]["rss_bytes"] == memory["rss_bytes"]
    expected = {"heap": 32.75, "free": 47.3, "mapping": 68, "other": 16, "stack": 4, "global": 8.4}
    for name, mib in expected.items():
        # A huge page may reach 2 MiB past what was touched.
        assert mib - 2.1 < parts[f"{name}_bytes"] / MIB < mib + 4.1, name
    assert memory["resident"]["assumed_heap_bytes"] == pytest.approx(783_000, abs=20_000)
    assert 0 < parts["tapline_bytes"] < 4 * MIB and parts["file_bytes"] > MIB / 4
    assert memory["resident"]["untouched_heap_bytes"] == pytest.approx(224 * MIB, abs=4 * MIB)


def test_a_live_process_adds_up_to_the_kernels_figure(tapline, mapper):
    program = Puppet(tapline.spawn(TAPLINE, "run", "-q", "--", mapper, *EVERYTHING, "wait"))
    rollup = Path(f"/proc/{program.pid}/smaps_rollup")

    def current_memory():
        memory = tapline.report("--reports", "memory")["memory"]
        kernel = int(re.search(r"Rss: +(\d+)", rollup.read_text())[1]) * 1024
        return memory["resident"] and memory["resident"]["rss_bytes"] == kernel == memory["rss_bytes"] and memory

    assert_everything_is_placed(wait_until(current_memory))


def test_exit_is_surveyed_and_recorded(tapline, mapper):
    summary = tapline("run", "-o", "m.tap", "--", mapper, *EVERYTHING).stderr
    memory = tapline.report()["memory"]
    assert_everything_is_placed(memory)
    assert tapline.report("m.tap")["memory"] == memory
    assert re.search(r"RSS gap .* mapped itself .*map_and_touch.* free space .* never touched", " ".join(summary.split()))
    assert re.search(r"thread stacks.*1.00 GiB .* reserve", tapline("report", "--reports", "memory").stdout, re.S)


def test_a_small_gap_is_not_explained(tapline, mapper):
    assert "RSS gap" not in tapline("run", "--", mapper).stderr


def test_mappings_follow_holes_moves_failures_and_the_break(tapline, mapper):
    sites = tapline.profile(mapper, "map", "reserve", "reshape")["memory"]["mappings"]["sites"]
    mapped = {"map_and_touch": 64, "reserve": 1024, "map_small": 6, "enlarge": 24, "move_break": 4}
    assert {name: total(sites, name, "mapped_bytes") / MIB for name in mapped} == mapped
    assert sum(site["map_count"] for site in sites) == 6
    assert total(sites, "map_and_touch", "resident_bytes") == 64 * MIB
    assert total(sites, "reserve", "resident_bytes") < 2 * MIB


def test_a_brief_descendant_is_surveyed_if_it_has_a_mapping(tapline, mapper):
    tapline("run", "-q", "--", "sh", "-c", f"{mapper} reserve; true", input="")
    assert tapline.report("mapper")["memory"]["resident"]["rss_bytes"] > 0


def test_a_child_inherits_mappings(tapline, mapper):
    tapline("run", "-q", "--", mapper, "map", "fork")
    memory = tapline.report(tapline.sessions()[-1]["id"])["memory"]
    assert [(site["mapped_bytes"], site["map_count"]) for site in memory["mappings"]["sites"]] == [(64 * MIB, 0)]
    assert memory["resident"]["parts"]["mapping_bytes"] == 64 * MIB


@pytest.mark.parametrize("options", [(), ("--sample", "64K")], ids=["exact", "sampled"])
@pytest.mark.parametrize("allocator", ALLOCATORS.values())
def test_an_allocators_mappings_are_not_the_programs(tapline, mapper, allocator, options):
    command = "env", f"LD_PRELOAD={allocator}", mapper, "fragment", "map"
    memory = tapline.profile(*command, options=options)["memory"]
    assert (memory["mappings"]["map_count"], memory["mappings"]["mapped_bytes"]) == (1, 64 * MIB)
    assert memory["resident"]["parts"]["free_bytes"] > 10 * MIB
    assert memory["resident"]["other_allocator"] and "and mappings that were not seen" in tapline("report", "--reports", "memory").stdout


def test_unseen_blocks_are_not_called_free(tapline, puppet):
    program = tapline.puppet(puppet, "--paused")
    program.do("hold 20000 1000")
    tapline("enable", "puppet", "alloc")
    parts = wait_until(lambda: tapline.report()["memory"]["resident"])["parts"]
    assert "free_bytes" not in parts and parts["unseen_heap_bytes"] > 19 * MIB
