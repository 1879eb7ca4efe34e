"""What the tests of programs on Mono share. TEST_MONO names another runtime to run them on."""

import os
import subprocess

from support import PATIENCE, Puppet, await_input

MONO = os.environ.get("TEST_MONO", "mono")


class MonoPuppet(Puppet):
    """After an answer, Mono still compiles, calls and allocates on its way to the next line. This waits for that."""

    def __init__(self, process):
        super().__init__(process)
        await_input(self.pid)

    def answer(self):
        if pid := super().answer():
            await_input(self.pid)
        return pid


def named(items, name):
    (found,) = [item for item in items if item["name"] == name]
    return found


def figures(item, *fields):
    return tuple(item[field] for field in fields)


def in_shot(shot, type_name):
    return sum(group["count"] for group in shot["groups"] if group.get("type") == type_name)


def write_log(path, options, *command, mono=MONO):
    """Runs a program under Mono's own profiler, with no part of Tapline in it.

    That profiler hangs at shutdown on rare occasions, so a run that hangs is made once more.
    """
    arguments = [mono, f"--profile=log:{options},output={path.name}", *command]
    try:
        subprocess.run(arguments, cwd=path.parent, check=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        path.unlink(missing_ok=True)
        subprocess.run(arguments, cwd=path.parent, check=True, timeout=PATIENCE)


def log(tapline, options, *command):
    """Records with Mono's own profiler, and returns the file's name."""
    write_log(tapline.folder / "log.mlpd", options, *command)
    return "log.mlpd"
