"""`ps` and `top` show runs as trees of processes, with their titles and figures."""

import re
from pathlib import Path

import pytest
from screen import Screen
from support import TAPLINE, Puppet, wait_until

pytestmark = pytest.mark.daemon

WIDE = {"COLUMNS": "140"}


@pytest.fixture
def server(tapline, build):
    """A logger and three workers, which hold 1, 2 and 3 MiB."""
    return Puppet(tapline.spawn(TAPLINE, "run", "-q", "-o", "a.tap", "--", build("titled.c"), 3, "." * 40))


@pytest.fixture
def screen(tapline):
    terminal = Screen(tapline, width=100)
    yield terminal
    terminal.close()


def commands(tapline, *arguments):
    """The last column, without the notes under it."""
    head, *lines = tapline("ps", *arguments, env=WIDE).stdout.splitlines()
    return [line[head.index("COMMAND") :] for line in lines if re.match(r"[rs]\d", line)]


def test_titles_are_those_of_the_kernel_and_outlast_the_process(tapline, server):
    assert tapline.sessions()[0]["title"] is None
    server.do("titled: master")
    sessions = tapline.sessions()
    titles = [Path(f"/proc/{item['pid']}/cmdline").read_text().rstrip("\0") for item in sessions]
    assert [item["title"] for item in sessions] == titles and titles[:2] == ["titled: master", "titled: logger"]
    assert all(item["command"].endswith("." * 40) for item in sessions)
    server.finish()
    tapline("shutdown")
    for source in [], ["a.tap"]:
        assert [item["title"] for item in tapline.sessions(*source)] == titles


def test_a_title_is_read_without_being_asked_for(tapline, server):
    server.do("titled: unasked")
    wait_until(lambda: tapline.report("s1")["session"]["title"] == "titled: unasked")


def test_the_figures_are_those_of_the_reports(tapline, server):
    server.finish()
    for file in [], ["a.tap"]:
        sessions = tapline.sessions(*file)
        assert [item["peak_bytes"] >> 20 for item in sessions] == [0, 0, 1, 2, 3]
        for item in sessions:
            report = tapline.report("#".join([*file, item["id"]]))
            for part, fields in ("alloc", ["live_bytes", "peak_bytes"]), ("memory", ["rss_bytes", "peak_rss_bytes"]):
                assert [item[field] for field in fields] == [report[part][field] for field in fields]


def test_a_heap_that_was_not_measured_is_null(tapline):
    tapline("run", "-q", "--paused", "--", "true")
    (item,) = tapline.sessions()
    assert (item["live_bytes"], item["peak_bytes"]) == (None, None) and item["peak_rss_bytes"] > 0


def test_alike_children_are_folded_and_sorted(tapline, server):
    server.do("titled: master")
    run = ["5 sessions, 5 running", "`-titled: master"]
    assert commands(tapline) == [*run, "  |-titled: logger", "  `-3 x titled: worker ..."]
    assert re.search(r"^s5 .* 3.00 MiB +3.00 MiB .*3 x", tapline("ps").stdout, re.MULTILINE)
    unfolded = [f"  |-titled: worker {number}" for number in (3, 2, 1)]
    assert commands(tapline, "--all", "--sort", "live_bytes") == [*run, *unfolded, "  `-titled: logger"]
    assert [item["id"] for item in tapline.sessions("--sort", "peak_bytes")][:3] == ["s5", "s4", "s3"]
    assert "choose from live_bytes" in tapline("ps", "--sort", "size", status=2).stderr


def test_one_run_is_listed_alone(tapline):
    tapline("run", "-q", "--", "true")
    tapline("run", "-q", "--", "sh", "-c", "/bin/true; /bin/false; :")
    assert [item["name"] for item in tapline.sessions("r2")] == ["sh", "true", "false"]
    assert commands(tapline, "r1") == ["true"]
    assert "r2" in tapline("ps", "r9", status=1).stderr


def test_many_children_make_a_short_list(tapline):
    for number in range(40):
        (tapline.folder / f"test-{number}").symlink_to("/bin/true")
    script = "i=0; while [ $((i += 1)) -le 100 ]; do sh -c '/bin/true; :'; done; for test in ./test-*; do $test; done"
    tapline("run", "-q", "--", "sh", "-c", script)
    lines = commands(tapline)
    assert len(lines) == 15 and lines[-1] == "  `-30 others"
    assert lines[lines.index("  |-100 x sh -c /bin/true; :") + 1] == "  | `-100 x true"
    assert len(commands(tapline, "--all")) == 1 + len(tapline.sessions())


def test_a_long_line_of_descendants_makes_a_short_list(tapline):
    (tapline.folder / "nest").write_text('[ $1 = 0 ] || sh nest $(($1 - 1)); :')
    tapline("run", "-q", "--", "sh", "nest", 40)
    assert [line.strip() for line in commands(tapline)[9:]] == ["`-33 x sh nest ..."]


@pytest.mark.parametrize("target", [[], ["r1"], ["a.tap#run"]])
def test_the_dashboard_opens_a_process_of_a_run_and_goes_back(tapline, server, screen, target):
    if target == ["a.tap#run"]:
        tapline.sessions()
        server.finish()
        tapline("shutdown")
    merged = r"5 processes(?s:.*)6.00 MiB .*serve"
    screen.start("tapline", "top", *target, then=merged)
    screen.press("P", then=r"3.00 MiB .*\+ 3 x titled: worker .*\n.*logger")
    screen.press("Down", "Down", "Enter", then=r"worker 3\n.*worker 2\n.*worker 1\n")
    screen.press("Down", "Down", "Enter", then=r"\Atitled  s4 .*worker 2(?s:.*)2.00 MiB .*serve")
    screen.press("Escape", then=r"5 processes(?s:.*)worker 3\n.*worker 2\n")
    screen.press("Down", "Enter", then=r"\Atitled  s3 ")
    screen.press("Escape", then=r"5 processes(?s:.*)worker 3\n")
    screen.press("Escape", then=merged)
