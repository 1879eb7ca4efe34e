"""Built with the flags that distributions give their packages, Tapline passes its tests."""

import os
import subprocess

import pytest
from support import ROOT

HARDENED = "-O2 -g -fstack-protector-strong -fstack-clash-protection -fcf-protection -Wformat -Werror=format-security"
LTO = "-flto=auto -ffat-lto-objects"
FLAGS = {
    "ubuntu": [
        f"CFLAGS={HARDENED} {LTO} -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
        "CPPFLAGS=-Wdate-time -D_FORTIFY_SOURCE=3",
        f"LDFLAGS=-Wl,-Bsymbolic-functions {LTO} -Wl,-z,relro",
    ],
    # Its files of specs ask for position-independent programs, as Debian's gcc does by itself.
    "rhel": [
        f"CFLAGS={HARDENED} {LTO} -fexceptions -grecord-gcc-switches -pipe -Wp,-D_FORTIFY_SOURCE=2 -march=x86-64-v2",
        "LDFLAGS=-Wl,-z,relro -Wl,--as-needed -Wl,-z,now",
    ],
    "clang": ["CC=clang"],
}
TESTS = "alloc attach cli cpu export hosts leaks locks mono processes signals"


@pytest.mark.parametrize("name", FLAGS)
def test_with_the_flags_of(name, tmp_path):
    env = {key: value for key, value in os.environ.items() if key not in ("MAKEFLAGS", "PYTHONPATH") and "PYTEST" not in key}
    tests = " ".join(f"tests/e2e/test_{part}.py" for part in TESTS.split())
    command = ["make", "-s", f"-j{os.cpu_count()}", "test-e2e", f"BUILD={tmp_path}", f"TESTS={tests}", "STRICT=1", *FLAGS[name]]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
