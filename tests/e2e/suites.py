"""The test suites of programs that Debian packages: how to get each, run its parts and read their results.

The parts are about threads, signals, timers, event loops and subprocesses. None looks up a name or
leaves the loopback. A suite is a function that prepares a folder and returns its parts by name.
"""

import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path
from xml.etree import ElementTree

# `read` takes the output and the folder, and gives "passed", "failed" or "skipped" for each test.
Part = namedtuple("Part", "command folder read")


def output_of(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def unpack_source(package, folder):
    """With lists of its own, since few machines have deb-src lines."""
    lines = output_of("apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main", "Origin: Debian")
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text("\n".join(set(lines.splitlines())))
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={folder}/sources.list", "-oDir::Etc::SourceParts=-"]
    apt += [f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}", "-oAPT::Sandbox::User=root"]
    output_of(*apt, "update")
    output_of(*apt, "source", package, cwd=folder)
    (unpacked,) = folder.glob("*/debian")
    return unpacked.parent


def read_tap(output, folder):
    """By number, since a description may hold a pid or a time."""
    lines = re.findall(r"^(not )?ok (\d+)(.*)", output, re.M)
    return {number: "failed" if failed else "skipped" if "# skip" in rest.lower() else "passed" for failed, number, rest in lines}


def read_junit(output, folder):
    file = folder / "results.xml"
    if not file.exists():
        return {}
    cases = [(case.get("name"), {child.tag for child in case}) for case in ElementTree.parse(file).iter("testcase")]
    file.unlink()
    return {name: "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed" for name, tags in cases if name}


def read_tcltest(output, folder):
    return {name: result.lower() for name, result in re.findall(r"^(?:\+{4}|={4}) (\S+) (PASSED|SKIPPED|FAILED)", output, re.M)}


def cpython(folder):
    names = """test_threading test_thread test_threadsignals test_threading_local test_queue test_signal _test_eintr
    test_subprocess test_fork1 test_wait3 test_wait4 test_popen test_pty test_posix test_resource test_fcntl test_time
    test_select test_poll test_epoll test_faulthandler test_ctypes test_asyncio.test_subprocess
    test_asyncio.test_waitfor test_asyncio.test_threads"""
    # test_accept looks up localhost.
    command = ["/usr/bin/python3", "-m", "test", "-v", "--junit-xml", folder / "results.xml", "--ignore", "test_accept"]
    return {name: Part([*command, name], folder, read_junit) for name in names.split()}


def glib(folder):
    names = """asyncqueue cancellable cond contexts gsubprocess mainloop mutex once onceinit private rec-mutex rwlock
    spawn-multithreaded spawn-singlethread spawn-test task thread thread-pool timeout timer unix unix-streams"""
    return {name: Part([Path("/usr/libexec/installed-tests/glib", name), "--tap"], folder, read_tap) for name in names.split()}


def libuv(folder):
    source = unpack_source("libuv1", folder)
    header = source / "test/task.h"
    header.write_text(header.read_text().replace("/tmp/uv-test-sock", "uv-test-sock"))
    files = [file for file in source.glob("test/*.c") if not re.search("benchmark|runner-win", file.name)]
    output_of("gcc", "-w", "-D_GNU_SOURCE", "-Iinclude", "-o", "run-tests", *files, "-luv", "-lutil", "-ldl", "-pthread", cwd=source)
    names = re.findall(r"^ *TEST_ENTRY\w* *\((\w+)", output_of("gcc", "-E", "-fdirectives-only", "-include", "uv.h", "test/test-list.h", cwd=source), re.M)
    wanted = "async|barrier|condvar|eintr|embed|emfile|fork|idle|kill|loop|metrics|pipe|poll|process_title|run_|semaphore|signal|spawn|stdio|thread|timer|we_get"
    look_up_names = "getaddrinfo|getnameinfo|threadpool_multiple_event_loops"
    chosen = [name for name in names if re.match(wanted, name) and not re.search(look_up_names, name)]
    # The runner numbers a lone test 0.
    return {name: Part([source / "run-tests", name], source, read_tap) for name in chosen}


def perl(folder):
    source = unpack_source("perl", folder)
    # The tests of the core expect a built tree.
    (source / "t/perl").symlink_to("/usr/bin/perl")
    for library in output_of("/usr/bin/perl", "-MConfig", "-e", "print qq(@Config{qw(privlib archlib)})").split():
        shutil.copytree(library, source / "lib", dirs_exist_ok=True)
    names = {
        "t": "op/alarm op/exec op/fork op/kill0 op/sigdispatch op/sigsystem op/sleep op/sselect op/threads op/waitpid "
        "io/closepid io/errnosig io/openpid io/pipe",
        "dist/threads": "t/basic t/end t/exit t/free t/join t/kill t/libc t/stack t/state t/thread",
        "dist/threads-shared": "t/cond t/wait t/waithires",
        "dist/Thread-Queue": "t/01_basic t/09_ended t/10_timed",
        "dist/Time-HiRes": "t/alarm t/itimer t/nanosleep t/ualarm t/usleep",
        "ext/POSIX": "t/sigaction t/waitpid",
    }
    command = ["env", "PERL_CORE=1", "/usr/bin/perl", "-I."]
    return {f"{home}/{name}": Part([*command, f"{name}.t"], source / home, read_tap) for home in names for name in names[home].split()}


def tcl(folder):
    tests = unpack_source("tcl8.6", folder) / "tests"
    names = "basic env event exec interp pid timer"
    return {name: Part(["tclsh8.6", tests / f"{name}.test", "-verbose", "pse"], folder, read_tcltest) for name in names.split()}
