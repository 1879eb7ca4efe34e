"""Needs tests/e2e on the path, and takes its fixtures."""

import runpy

from support import ROOT

shared = runpy.run_path(str(ROOT / "tests" / "e2e" / "conftest.py"))
tapline, build, puppet = shared["tapline"], shared["build"], shared["puppet"]
pytest_configure, pytest_runtest_setup = shared["pytest_configure"], shared["pytest_runtest_setup"]
