tapline-symbols(7)

# NAME

tapline-symbols - getting whole stacks, function names, lines and inlined frames

# SYNOPSIS

*tapline* _COMMAND_ *--symbols* _PATH_ [*--symbols* _PATH_]... ...

*DEBUGINFOD_URLS=*_URL_ *tapline* _COMMAND_ ...

# DESCRIPTION

A _module_ is a program or a shared library. A frame is recorded as a module and
an offset in it, and shows as _module_*+0x*_offset_ until symbols give it a
name. A symbol table gives the names of functions. Debug information (DWARF,
from the compiler's *-g*) also gives files, lines and inlined frames.

Recordings and stored sessions keep the symbols that were found while the
program ran. They also keep each module's path and its _build id_, the hash by
which the linker names a build. *readelf -n* _FILE_ shows it.

A stripped program can therefore be profiled as it is, and named later on a
machine that has its symbols:

```
objcopy --only-keep-debug app app.debug     # when it is built
strip app
tapline run -o app.tap -- ./app             # in production
tapline report --symbols app.debug app.tap  # anywhere
```

If frames without a name are blamed for half of the allocations, bytes, peak,
CPU samples or waits for locks, a report ends with their modules and build ids.
*report --reports modules* lists all modules.

# WHERE TAPLINE LOOKS

Without any option, Tapline reads symbols from:

- the module's own file;
- _/usr/lib/debug/.build-id_, where a distribution's debug packages put them;
- the file that the module's *.gnu_debuglink* names: beside the module, in the
  folder _.debug_ there, or under _/usr/lib/debug_;
- _MODULE.debug_ in the same places, if the module has a build id.

"Beside" means both the folder of the path by which the module was loaded, and
the folder in which its file is now. A debug file must have the module's build
id. If the module has none, the file must have the checksum that
*.gnu_debuglink* gives. If a debug file is cut short, or its DWARF cannot be
read, the session warns. A file that you add or repair serves the next run.

Debug sections may be compressed with zlib or zstd, in any of the files that
this page names.

## Split DWARF

With *-gsplit-dwarf*, or rustc's *-C split-debuginfo*, a module keeps only the
lines of each compilation unit. The unit's functions and inlined calls go to a
_.dwo_ file. *dwp*, *llvm-dwp* and *split-debuginfo=packed* gather those files
in a _.dwp_ package. Tapline reads both, for DWARF 4 and 5. For a module _app_,
it takes each unit from the first of these that has it:

- _app.dwp_ or _app.debug.dwp_, beside the module or its debug file, in the
  folder _.debug_ there, or under _/usr/lib/debug_;
- the _.dwo_ file at the path that the compiler recorded;
- a _.dwo_ file of that name beside the module or its debug file.

The compiler gives each unit an id, and a unit with another id is not used. If a
unit is not found, its functions still have the symbol table's names, but no
inlined frames. The line may then be that of a function that was inlined, and
the session warns.

The file that *dwz*(1) makes for several modules is found by its build id, or at
the path that *.gnu_debugaltlink* gives. It too must be of the right build, and
the session warns if it is missing.

## Modules that move or disappear

The agent opens each module's file when the program starts or while *dlopen*(3)
runs, and the daemon holds it until the session ends. So the module has names
even if:

- its file is deleted or replaced, or its folder is renamed;
- it was loaded by a relative path, and the program then changes its folder;
- it was loaded from *memfd_create*(2) or through _/proc/self/fd_;
- the program was started by *fexecve*(3) or as *ld.so* _PROGRAM_;
- it has been unloaded, or the process has ended, before its names are read.

The agent learns of a library late if it was loaded before an attach, if the
program defines *free* itself, or once the program has unloaded 1,024 different
libraries. It then finds a file that was moved, and a memfd that is still open.
It finds a deleted file only if the program runs as root, or if root attached
after the library was loaded.

If a file cannot be had, or is overwritten in place before it is read, its
functions have no names and the session warns. *--symbols* can still give them.

# GIVING SYMBOLS

*--symbols* _PATH_
	_PATH_ is a debug file, an unstripped copy of a module, or a folder. All
	files under a folder are searched by build id, whatever their names, and
	links are followed. The option may be repeated. Its files come before those
	in the usual places.

A file of another build is never used. The command names it on standard error,
with both build ids, and goes on without it. A file that is cut short is refused
too. A file in a folder is named only if it is called like a module for which
nothing was found, or has its build id. A module without a build id takes the
file whose checksum is in its *.gnu_debuglink*. That needs the module's own
file, unchanged since it ran.

The option also finds the file that *dwz*(1) makes for several modules. A
_.dwp_ package has no build id, so it must be named after its module, as
_app.dwp_ is after _app_.

The files are opened by the command, with your rights. The daemon needs no
access to them, and may be on another machine.

## With run and attach

The session gets the names at once. They serve the summary, the gates and the
suppressions, and they stay in the recording and the stored session.

A helper process, *tapline-finder*, looks for each module's file when the daemon
first needs it. It ends with the run's last session, which may be long after
*attach* has returned. Sessions that begin after a restart of the daemon go
without it.

## Afterwards

*report*, *top*, *export*, *diff*, *why* and *heapshot* take the option for a
recording, and for a session or run of the daemon. The names serve that command
alone, and change no file. Besides frames, they name the variables in the paths
of *why*, and tell waits for locks from idle waits.

Suppressions are matched when the heap is scanned, so names that come later hide
no more leaks.

Names may merge sites into other rows, and the retained sizes of those rows are
then worked out again from the heapshot's object graph. Without the graph, they
are not measured. The daemon's sum of a run of several processes has no graph,
so name one of its sessions, or the recording. An old heapshot may have lost its
graph too. For a running session, *top* does not analyse a graph of more than
200,000 objects.

## Comparing two builds

*diff* matches the sites of two sessions by the names of their functions. An
offset means nothing in another build, so *diff* warns if it meets unnamed
frames of a module that differs between the two. The totals are still right.
Give it the symbols of both builds:

```
tapline diff --symbols v1/app.debug --symbols v2/app.debug v1.tap v2.tap
```

## Files from version 0.4.0 and earlier

These hold no build ids, only a hash of each module's first page. By that hash,
Tapline recognizes the file that ran, at its old path or under *--symbols*, and
takes the build id from there. It also recognizes an unstripped copy from which
*strip*(1) made that file. A debug file alone lacks the page, and is refused.

# DEBUGINFOD

If *DEBUGINFOD_URLS* is set, the same commands ask those servers for each module
whose debug information they need and do not find on this machine. The servers
learn the module's build id. Only the environment of the command counts, not
that of the daemon. Without the variable, Tapline asks no server.

This needs _libdebuginfod.so.1_, in Debian's package _libdebuginfod1_. The
release tarball does not bring it. Files go to that library's cache, which gdb
shares; see *debuginfod-client-config*(7).

Progress is shown on standard error, but not under the dashboard or with a plain
*run -q*. The profiled program runs on during a download, and the daemon serves
other runs. Reports and gates of the run itself wait for it. A heap scan, which
may hold the program up, waits only for a second. It then misses any
*\_\_lsan_default_suppressions* whose symbol is still on its way.

*DEBUGINFOD_TIMEOUT*
	Give up after this many seconds in which no server sends anything. The
	default is 15.

*DEBUGINFOD_MAXTIME*
	Give up once all the downloads of the command or run have taken this many
	seconds. The default is 120.

A value of 0 lifts a limit. After it has given up, or a server has failed,
Tapline warns and uses only the cache for the rest of the command or run.
libdebuginfod takes any HTTP error for a file that the server lacks, so such an
error gives no warning. A wrong file from a server is refused by name, and stays
in the cache until you delete it.

# CODE WITHOUT .EH_FRAME

Tapline finds a function's caller from the table in *.eh_frame*. Programs built
with *-fno-asynchronous-unwind-tables*, Go, Free Pascal, much assembly and the
output of JIT compilers have no such table. For each frame in such code, Tapline
tries the following in turn, for every kind of stack:

. The module's *.debug_frame*, which *-g* gives. It must be uncompressed and in
  the module's own file. Those of Go and Free Pascal 3.2 are not used.
. The function's machine code. Tapline follows it to a return, and so learns the
  size of the frame. This fails if the function never returns, leaves by an
  indirect jump, or switches stacks.
. The frame pointer, which *-fno-omit-frame-pointer* keeps.

The last two count only if they lead to an address in executable memory. In a
module, that address must also follow a call. A frame pointer must point into
the stack above the frame. Memory that might be unmapped is read through the
kernel, so a wrong value cannot crash the program.

A stack for which all three fail ends with *(unwinding failed)*.

A function that sets no frame pointer leaves that of an outer function in the
register, and following it would skip callers. So unless the code shows that the
function uses the pointer, Tapline searches the frame for the function's real
return address. If any word could be that, the stack is marked *(callers
guessed)*. The word may be left over from an earlier call, so many such stacks
are right. The search misses a function that was entered by a tail call.

Go runs C functions on another stack. Their stacks go on into the goroutine, lack
*runtime.cgocall*, and are marked as guessed.

# JIT CODE

Code outside all modules is shown in the module *[jit]*. As with *perf*(1), its
names come from _/tmp/perf-PID.map_, in which the runtime writes a line for each
function: the address and the size in hexadecimal, and then the name.

```
tapline run -- node --perf-basic-prof app.js
tapline run -- java -XX:+PreserveFramePointer \\
    -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit App
```

Node adds the lines as it compiles. With *--interpreted-frames-native-stack* it
names interpreted functions too. A JVM writes the whole file at exit, or when
you run *jcmd* _PID_ *Compiler.perfmap*. Until then its frames are addresses.
Its interpreted methods are all called *Interpreter*.

The names go into the session and its recording, so the file is not needed
afterwards. They have no lines or inlined frames, and are cut at 4,095 bytes.

## Addresses that are used again

A frame gets the name in the last line that the file had for its address when
the stack was taken. If there was none, it gets the name in the next such line.
Code that has been overwritten without a new line loses its name for later
stacks, and a later line does not name the earlier ones. A line counts once it
is whole.

The agent looks at the file's size after each pause in a thread's allocations
that is long enough for a write, within a twentieth of the thread's time. In a
thread that never pauses, it looks about every 0.1 ms. It compares the code at
known addresses with what was there before, within a hundredth of the time.
Stacks that are taken before it notices a change keep the old name.

A JVM's file describes one moment. Code that replaced a listed method after
that moment, and before any stack met the address, gets that method's name. The
frames of blocked threads are named by the file alone.

## Which file is used

The file is the one that the process sees: in its own _/tmp_, and with the pid
that it has in its own namespace. A forked child has a file of its own.

It must be a regular file, not a symbolic link, and belong to the process's user
or to root. A daemon that serves other users takes no file of root's for them.
The session warns of a file that it refuses. Only the first 4 GiB and about 16
million lines are read.

What the file held when the program began is from an earlier program, and is
ignored. After *attach*, the file is ignored if it is older than the process.

# JSON

```
modules    [{name, path, build_id, symbols, unnamed_percent}]
```

*modules* is a member of a report. *build_id* is null if none was recorded.
*symbols* is *lines*, *names* or *none* by the best of the module's frames, and
null if it has no frame. *unnamed_percent* is the largest share that its unnamed
frames have in the five figures listed under *DESCRIPTION*. *[jit]* is listed
only if that is above 0.

The answer of *diff* has *unmatched_modules*, the names of the modules that it
warns of. In pprof, each mapping has its module's build id.

# SEE ALSO

*tapline*(1), *taplined*(1), *tapline-file*(5), *objcopy*(1)
