"""What the tests of programs on Mono share. TEST_MONO names another runtime to run them on."""

import os
import subprocess

from support import PATIENCE

MONO = os.environ.get("TEST_MONO", "mono")


def named(items, name):
    (found,) = [item for item in items if item["name"] == name]
    return found


def figures(item, *fields):
    return tuple(item[field] for field in fields)


def in_shot(shot, type_name):
    return sum(group["count"] for group in shot["groups"] if group.get("type") == type_name)


def log(tapline, options, *command):
    """Records with Mono's own profiler, and returns the file's name."""
    subprocess.run([MONO, f"--profile=log:{options},output=log.mlpd", *command], cwd=tapline.folder, check=True, timeout=PATIENCE)
    return "log.mlpd"
