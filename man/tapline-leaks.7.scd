tapline-leaks(7)

# NAME

tapline-leaks - what leaked, and what keeps the rest alive

# SYNOPSIS

*tapline heapshot* [*--name* _NAME_] _TARGET_

*tapline why* _TARGET_[:_SHOT_] _ADDR-OR-NAME_

*tapline run* [*--leaks*] [*--fail-on-leak*[=_GLOB_]] [*--suppressions* _FILE_] *--* _COMMAND_...

# DESCRIPTION

A heapshot has the heap's object graph: from a scan for pointers in a native
program, and from the collector's own walk in Mono. The graph is stored and
recorded with the session, so everything here also works afterwards.

*Unreachable*
	No root leads to the block, so it has leaked. It is lost _indirectly_ if
	another lost block points to it, and otherwise _directly_; of a lost cycle,
	one block counts as direct. What a forked child inherited is not its leak,
	and a suppressed block is not counted here.
	Mono collects such objects, so there the figures are null: look for growth
	with *tapline diff*.

*Retained*
	An object retains itself and whatever every path from a root reaches only
	through it. A group retains what any one of its objects does, each block
	counted once. Groups overlap, so their figures do not add up to the heap.

*Referrers*
	How many references to a group come from each type, each allocating line
	and each kind of root. With *--thread* they are left out, as retained sizes
	are.

*export --metric* takes *retained_bytes*, *unreachable_bytes* (also
called *leaked_bytes*) and *leaked_count* from the latest heapshot.

# WHY

_ADDR-OR-NAME_ is a hexadecimal address anywhere in an object, a type, or a
function that allocated. A name may leave out its namespace and parameters. If
it is no type or allocating function, it means the blocks with that function
anywhere in their stacks, and failing that, those with names that contain it.

_SHOT_ is a heapshot's id or name, and by default the last. A running session
that has none gets one.

For each root that keeps any of the objects alive, *why* prints a shortest path,
up to *--limit* of them. Variables go first: a stack, a register or nameless
memory is shown for what no variable holds. For an address, it also shows the
roots of the object's other referrers.

```
$ tapline why server make_session
make_session: 1000 B in 10 blocks in heapshot 1, at 7.43 s

sessions (static root) keeps 1000 B in 10 blocks
  -> 0x5628a6fda8d0       48 B  list_add  list.c:38
  -> 0x5628a6fda910      100 B  make_session  server.c:39
```

[[ *Root*
:[ *Is*
|  static
:  A global variable or a static field; without symbols, a module and an offset
|  thread-local
:  A thread's own variables
|  stack, register
:  A running thread's
|  mapping
:  Memory that the program mapped itself
|  unknown
:  Heap memory whose allocation was not seen
|  handle, finalizer
:  A GC handle; the queue of objects to be finalized
|  runtime, other
:  The tables of Mono or of the C library

# LEAKS AT EXIT

*run* scans the program as it exits, after its destructors and exit handlers,
and makes a heapshot named *exit*. With *-q* it does not. A process that is
killed or sampled has no such scan.

*--leaks*
	Scan every process of the run, even with *-q*. *--summary* and
	*--fail-on-leak* imply it.

*--fail-on-leak*[=_GLOB_]
	Print the leaks of each process, or of each whose name matches, and exit
	with 23 if there are any. It may be repeated. If no leak is found, but a
	_GLOB_ matches no process or a process has no complete scan, exit with 1. A
	command that fails keeps its own status.

# SUPPRESSIONS

A suppression names leaks that are known. The lost blocks that it matches, and
all lost blocks that those point to, count as _suppressed_ and not as leaked: in
the gate, in every report and export, and in the recording. The gate and the
reports list each suppression that hid anything, with its blocks and bytes.

*--suppressions* _FILE_
	For *run* and *attach*: apply _FILE_ to every heapshot of every process. It
	may be repeated. The format is LeakSanitizer's or Valgrind's.

## LeakSanitizer's format

A line *leak:*_PATTERN_ matches any part of any function, source path or module
path in the stack. The allocating function, such as *calloc* or *operator new*,
is part of the stack. A library goes by its soname and by its file's name.
*\** stands for any text, and *^* and *$* for the start and the end. *#* after a
space or at the start of a line begins a comment.

LeakSanitizer sees 30 frames, and by default stops at code without frame
pointers. Tapline sees the whole stack, so a pattern that names an outer
function may hide more.

## Valgrind's format

Entries of the kind *Memcheck:Leak* count, and others are skipped. The frames
*fun:*, *obj:*, *src:* and *...* match from the allocating function outwards,
with mangled names and the wildcards *\** and *?*. Of *match-leak-kinds*,
*definite* matches blocks that are lost directly and *indirect* the other lost
ones. What Valgrind calls *possible* or *reachable* is no leak here.

Valgrind still counts the blocks behind a suppressed one as indirectly lost,
though by default not as errors. Tapline suppresses them, and says how many
there were.

In both formats, one place in the code may reach several allocating functions,
through a pointer or a tail call. Its blocks are suppressed only if a
suppression matches for each of those functions.

## What the program says

The agent has the functions of *sanitizer/lsan_interface.h*, for programs that
look for them through weak references or *dlsym*(3). In a program that is built
with a sanitizer, the sanitizer still gets the calls.

*\_\_lsan_ignore_object*, *\_\_lsan_disable*, *\_\_lsan_enable*
	Suppress one block, or those that the thread allocates in between.

*\_\_lsan_register_root_region*, *\_\_lsan_unregister_root_region*
	Add and remove a root.

*\_\_lsan_do_leak_check*
	Takes the scan at exit now, and the gate judges that. The program goes on.

*\_\_lsan_do_recoverable_leak_check*
	Takes a heapshot, and returns 1 if it has leaks. In a process that has no
	scan at exit, both checks do nothing.

The program, or a library that is loaded at its start, may define these. The
program need not export them, unless it is stripped.

*\_\_lsan_default_suppressions*
	Gives lines in LeakSanitizer's format.

*\_\_lsan_default_options*
	Of its options, *suppressions=*_FILE_ and *detect_leaks=0* count. The
	variable *LSAN_OPTIONS* is not read.

*\_\_lsan_is_turned_off*
	If it returns 1, every leak is suppressed under this name.

They are called at exit and when the program asks for a heapshot. Other
heapshots read the answer of a function that only returns a constant or a
variable, and have a warning if it does more.

# THE NATIVE SCAN

Any aligned word that points to or into a block refers to it. Roots are the
registers, the stacks above their pointers, thread-local and global data, and all
other written memory that is not the allocator's, except for shared mappings with
over 16 MiB resident, which give the heapshot a warning. So a stale copy of a
pointer can hide a leak, and a block that is held only by a disguised, unaligned
or past-the-end pointer seems lost. Blocks of the program's own pools are not
told apart.

A new block from glibc may hold pointers that its last user left. Where a scan at
exit is due, the agent sets those to zero before the program gets the block. With
*--leaks*, *--fail-on-leak* or *--summary* it always does, which means reading each
new block once. Otherwise it stops after the first 4 MiB of allocations, so that
a plain *run* stays fast. The report then says so, and in JSON the heapshot has
_uncleared_.

As in LeakSanitizer, the pointer to an empty C++ array holds its block, and the
dynamic loader's blocks are never leaks. Nor are those of tcmalloc's
constructors. The thread-local variables of a thread that ends during the
libraries' destructors stay roots. Unlike there, memory that the program mapped
itself is a root without being registered. If the program made a thread's stack,
and the thread has ended, the pages in use at its top are no root. A thread's
argument and result are roots until it has been joined, or has ended detached.

A process of the daemon's, *tapline-tracer*, stops the threads with *ptrace*(2)
and has the program make a copy-on-write child, *tapline-image*, which *wait*(2)
does not see. The program goes on while the child is scanned, and the child's
usage then counts in its *RUSAGE_CHILDREN*. The program stays stopped throughout:

- at exit, or if it has less than 4 MiB of private memory;
- if the machine or its cgroup has no room for a copy. Page cache counts as room;
- under a seccomp filter that might kill it for making the child. A daemon that
  is not root can accept only filters that it has itself, as in one container;
- after it has unshared its pid namespace and has yet to enter that.

A thread in *vfork*(2) or in another uninterruptible sleep cannot be stopped. The
others run while the tracer waits for it. After 2.5 seconds, the heapshot goes
without a graph.

Under Yama, a process may name one tracer with *PR_SET_PTRACER*, and an agent that
was preloaded names the daemon. If the program names another process, that one
keeps the place. The daemon then borrows it while a thread holds still, so a
heapshot waits up to 3 seconds for the program to allocate or free, and keeps it
stopped throughout. After an attach, the daemon needs the same leave as *attach*.

A heapshot has only counts and bytes, and a warning, where ptrace is refused or
a debugger has the program. A sampled session's have no graph.

A scan is _partial_, and may miss leaks, when all of the allocator's memory has
to count as a root: after an attach, a pause or a gap, and with an allocator
other than glibc's. A block whose free fell into a gap may seem lost.

# IF THE DAEMON FAILS

The tracer outlives the daemon. If the daemon dies, it lets the program go and
removes the image at once. If the daemon is stopped or frozen, it lets the program
go within *--max-stall*, or 50 ms if that is more, and removes the image within
5 seconds. The heapshot then has no graph. *enable* uses such a tracer too.

So that freezing the daemon does not freeze it, the tracer moves to the program's
cgroup, or under cgroup v1 to the freezer's root, if it may. It does not change
its cgroup v2 for a scan at exit. A tracer that is stopped or frozen all the same
is killed by its own timer, after *--max-stall* but at least a second. These
faults can then remain:

- A thread that it had only just stopped sees *EINTR* from *epoll_wait*(2) or the
  like. The thread that was making the image starts its sleep afresh.
- The image stays the program's child until the daemon runs again, or for good if
  the daemon has gone. It ends by itself within 10 seconds, and *wait*(2) does not
  see it.
- Cgroup v1 does not let a frozen process die, so the program waits for the thaw.

Under Yama, the tracer loses its leave when the daemon dies. The image then ends,
but stays the program's child.

# WAITS

A stop makes Linux end some system calls early, or forget how long they have
waited. The agent finishes such a call for the thread, whether or not the program
made it through libc. The call ends when it would have, with the same result and
registers. This holds for a heapshot, an attach, a detach and *enable*, and for:

- *epoll_wait*, *select*, *ppoll*, *sigtimedwait*, *semtimedop*, *io_getevents*,
  *io_uring_enter* and their variants;
- calls on a socket with *SO_RCVTIMEO* or *SO_SNDTIMEO*, and reads from a terminal
  with *VTIME* or *VMIN*;
- long writes to a pipe, a socket or a terminal, and reads with *MSG_WAITALL*;
- long reads of _/dev/zero_ and _/dev/urandom_, *getrandom*, and copies between
  files by *sendfile* or *copy_file_range*.

Tapline takes the start of a wait from _/proc/TID/sched_, which says when the
thread last ran. A wait can therefore end late by as much as that is later than
its true start. The delay comes once, and further stops do not add to it:

- The scheduler's clock omits time that a hypervisor steals, and on some kernels
  time in interrupts.
- A thread may have woken within the call, as when part of its data came.
- Kernels without *CONFIG_SCHED_DEBUG* lack the file before Linux 6.15. The wait
  then counts from the first stop, as it does if Tapline may not run on the
  processor where the thread last ran.

A few rare calls are not finished. *io_uring_enter* with registered wait arguments
starts afresh, and *close* with *SO_LINGER* returns while the data is still being
sent. These return what they have moved so far: *sendmmsg* on a stream, a read
below *SO_RCVLOWAT*, and one with *MSG_WAITALL* and either *MSG_PEEK* or room for
control messages.

# JSON

```
heapshots [{id, name, time_ns, pause_ns, at_exit, uncleared?, warning,
            graph: "complete"|"partial"|"pending"|"none", FIGURES,
            groups, top, retainers?, leaks?, referrers_complete?,
            suppressed_count?, suppressed_bytes?, suppressions?}]
FIGURES   count, bytes, unreachable_count, unreachable_bytes,
          direct_count, direct_bytes, indirect_count, indirect_bytes
groups    [{type | stack, FIGURES, retained_bytes, referrers}]
referrers [{type | function... | root, references}]
suppressions [{name, source, count, bytes,
               matched_count, matched_bytes}]
why       {heapshot, time_ns, managed, subject, count, bytes,
           unreachable_count, unreachable_bytes, suppressed_count,
           suppressed_bytes, inherited_count, inherited_bytes,
           warning, referrers,
           paths: [{root: {kind, name, offset}, count, bytes, length,
                    steps: [{address, bytes, type | function...,
                             repeats, skipped_before?}]}]}
```

*top*, *retainers* and *leaks* are like *groups*, but by allocating line, and
ranked by size, retained size and leaked size. Mono's *groups* and *retainers*
are by type. A step with _repeats_ stands for that many objects of one type or
line in a row. A long path keeps 16 steps at each end. A suppression's _count_ and
_bytes_ include the blocks that its matches point to.

# LIMITS

A graph may have 2^30 objects and 2^32 references. The newest is kept, and older
ones while together they pack into 16 MiB; a heapshot whose graph has gone keeps
its figures, but *why* cannot use it. Referrers are kept for the 32,768 pairs of
groups with the most references. If there were more, the heapshot has a warning
and _referrers_complete_ is false; *why* still counts them all. While a heapshot
of more than 200,000 objects is analysed, reports do not wait for it and show it
as _pending_.

# SEE ALSO

*tapline*(1), *tapline-memory*(7)
