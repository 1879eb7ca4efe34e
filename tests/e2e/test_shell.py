"""What the client does for a person at a shell: completions and the progress bar."""

import fcntl
import os
import pty
import select
import shutil
import termios

import pytest
from support import PATIENCE, TAPLINE


def candidates(tapline, *words):
    kind, *lines = tapline("complete", *words).stdout.splitlines()
    return kind, {line.partition(":")[0] for line in lines}


@pytest.mark.parametrize(
    "words, kind, expected",
    [
        ("expo", "nothing", {"export"}),
        ("--connect x repo", "nothing", {"report"}),
        ("report --trace", "nothing", {"--traces"}),
        ("export --format fl", "nothing", {"flamegraph"}),
        ("export --metric live_", "nothing", {"live_bytes", "live_count"}),
        ("export -o x", "files", set()),
        ("enable s1 cpu,lo", "nothing", {"cpu,locks"}),
        ("run --enable +c", "nothing", {"+cpu", "+calls", "+counters", "+coverage"}),
        ("run --sample 4K ls -", "program 4", set()),
        ("run -- -x", "program 3", set()),
    ],
)
def test_completions_come_from_the_tables(tapline, words, kind, expected):
    assert candidates(tapline, *words.split()) == (kind, expected)


def test_completion_offers_sessions_with_plain_names_and_starts_no_daemon(tapline):
    assert candidates(tapline, "report", "") == ("files", set())
    assert not (tapline.folder / "tapline" / "control.sock").exists()
    tapline.profile("true")
    tapline.profile(shutil.copy("/bin/true", tapline.folder / "$(x)"))
    assert candidates(tapline, "report", "") == ("files", {"r1", "r2", "s1", "s2", "true"})
    assert candidates(tapline, "ps", "") == ("files", {"r1", "r2"})
    assert candidates(tapline, "ps", "--sort", "peak") == ("nothing", {"peak_bytes", "peak_rss_bytes"})


def test_a_long_read_shows_a_bar_only_on_a_terminal_and_wipes_it(tapline, puppet, build):
    program = tapline.puppet(puppet, "-o", "run.tap")
    program.do("churn 1000000 10")
    program.finish()
    env = {"TERM": "xterm", "LD_PRELOAD": str(build("hasty_clock.c", "-shared", "-fPIC"))}
    assert tapline("report", "run.tap", env=env).stderr == ""

    master, terminal = pty.openpty()
    reader = tapline.spawn(
        *(TAPLINE, "report", "run.tap"),
        env=env,
        stderr=terminal,
        preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
    )
    shown = b""
    while not shown.endswith(b"\r\x1b[K"):
        assert select.select([master], [], [], PATIENCE)[0]
        shown += os.read(master, 1 << 16)
    assert reader.wait(PATIENCE) == 0 and shown.startswith(b"\rReading [") and b"##" in shown
    os.close(master)
    os.close(terminal)
