tapline(1)

# NAME

tapline - profile a running program's memory, locks and CPU time, exactly and live

# SYNOPSIS

*tapline* _COMMAND_ [_OPTIONS_] [_ARGUMENTS_]

# DESCRIPTION

An agent inside the profiled process streams events to *taplined*(1), which
keeps the figures up to date. The first command that needs the daemon starts it.
A command fails if a local daemon stays stopped or frozen for 10 seconds.

A *session* is one process image: a fork or an exec begins a new one. A
_TARGET_ names a session:

[- *s3*
:[ Its id, which is never reused
|  *1234*
:  A pid: its newest session
|  *nginx*
:  A program's name: the running, topmost one, or else the newest
|  *run.tap*, *-*
:  A recording, which needs no daemon: the last image of the command that was run
|  *run.tap#s5*
:  Another session of that recording
|  *app.mlpd*
:  A file of Mono's log profiler, plain or gzipped

With no _TARGET_, it is the process of the newest run or attach. Sizes take K, M
and G.

Every command but *mprof-report* takes these options:

*--json*
	Print JSON; see *JSON* below.

*--connect* _ADDRESS_
	Use the daemon at *unix:*_PATH_ or *tcp:*_IP_*:*_PORT_. TCP needs its token.

*-h*, *--help*
	List the command's options. *tapline --version* shows the version.

# COMMANDS

## run [OPTIONS] -- COMMAND...

Profiles _COMMAND_ and its descendants. Its input, output, signals and exit
status are left alone. When it has ended and the daemon has its events, a
summary goes to standard error.

If no daemon can be started, or it or *run* lacks processes, memory or
descriptors, _COMMAND_ runs unprofiled, with a message. With a gate, *--summary*
or *-o*, that is an error, and _COMMAND_ does not run.

*run* keeps none of the descriptors that _COMMAND_ inherits, so a pipe or a lock
is let go when _COMMAND_ closes it. The exception is standard error, which it
needs for the summary. With *-q* and no gate, it closes that just after _COMMAND_
does.

A signal that is sent to *run*, or to its process group, reaches _COMMAND_ once.
To tell the two apart, *run* keeps an idle child named *signal-witness*. SIGKILL
and SIGSTOP cannot be passed on. A signal that _COMMAND_ sends to its parent
goes to the parent of *run*. In the foreground of a terminal, *run* stops when
_COMMAND_ does.

If _COMMAND_ makes a process group of its own, as *timeout*(1) does, that group
gets the terminal and the signals that are sent to the job. The terminal stays
with *run* under *--top*, and when the output goes to a pipe, since a pager may
need it. It also stays if _COMMAND_ does not call *setpgid*(2) through glibc.

*-q*, *--quiet*
	Print no summary.

*--summary* _FILE_
	Write the report of _COMMAND_ as JSON, with those of all the run's sessions
	in its member *reports*. The member *unprofiled* lists the programs that
	were run and have no session, as _{name, cause, count, hides_descendants}_.

*--no-children*
	Leave the descendants alone. An exec of _COMMAND_ itself is still followed.

*--enable* _LIST_
	Record only these classes of events. *+*_NAME_ adds to the default, and
	*-*_NAME_ takes from it. See *CLASSES*.

*--paused*
	Record nothing until *tapline enable*.

*--sample* _BYTES_
	Record about one allocation in every _BYTES_ allocated, and scale the
	figures up. They are unbiased estimates, and are labelled so.

*--max-stall* _MS_
	A thread whose buffer is full waits for the daemon. If the daemon reads
	nothing for this long (5000), the program goes on unrecorded until it does,
	and the session shows the gap. The processes of a run wait only once between
	them, and those that start meanwhile may have no session.

	*run* itself waits as long for a silent daemon, or for a TCP link to drain,
	but at least two seconds. For a local daemon that is stopped or frozen the
	least is 0.3 s, and that is all once the run has waited in vain. Then it
	starts _COMMAND_, or returns without a summary, and says so. If a gate or
	*--summary* is left without its figures, the exit status is 1.

*--max-stall-share* _PERCENT_
	How much of the time a process may wait for a daemon that is alive but slow,
	or for a slow TCP link. 10, 10% and 0.1 mean the same. The default of *run*
	is 100, which is no limit.

	Waiting may run 100 ms ahead of the share, so that one hiccup changes
	nothing. Beyond that, the session goes on as with *--sample 64K*, and more
	sparsely if need be. A warning and *sampled_from_ns* say from when. Earlier
	blocks stay exact until they are freed, which costs the process a bit for
	every 8 bytes of its heap. Forked children are sampled too. There are no
	more scans for leaks, and *--fail-on-leak* and *--max-peak* cannot pass.

	Sampling does not help against a flood of other events, such as locks,
	mappings, pools, calls or frees of earlier blocks. Once waiting is 500 ms
	ahead of the share, events are dropped, and the session shows the gap.

*-o*, *--output* _FILE_
	Also record the stream of every process in the run. *%p* is the pid of
	_COMMAND_. A recording carries its symbols, so it opens on any machine.

*--max-size* _BYTES_
	Stop the recording at this size. The live session goes on, and the gates
	judge that.

*--force*
	Replace an existing recording, once the program has started.

More options of *run* stand with their subjects:

[- *--fail-on-leak*, *--leaks*, *--suppressions*
:[ *tapline-leaks*(7)
|  *--max-peak*, *--heapshot-every*, *--heapshot-at-rss*
:  *tapline-memory*(7)
|  *--cpu-rate*, *--wall*
:  *tapline-cpu*(7)
|  *--heapshot*, *--callspec*
:  *tapline-mono*(7)
|  *--cover*
:  *tapline-coverage*(7)
|  *--top*
:  *tapline-top*(1)

## report [OPTIONS] [TARGET]

Shows what was measured. For a running session it includes every event from
before the call. Tables name the caller of well-known wrappers such as *operator
new*, *xmalloc*, the standard containers, GLib and Qt Core; stacks have every
frame. Where the program's own function was inlined into a thread's start-up and
has no debug information, the row names the library function that it called.

A stack that is not whole has a mark as its outermost frame, in every report and
export. The session then warns that the totals of the missing callers are short.

*(deeper frames cut)*
	The stack had more than 1,024 frames, or 8,191 with the inlined ones. The
	innermost are kept. In files of version 0.1.0 the limit is 128.

*(unwinding failed)*
	The frame before it has no unwind data, as in the code of a JIT compiler,
	or has wrong data.

*--reports* _LIST_
	Only these parts, or *all*: *alloc*, *sizes*, *timeline*, *memory*, *locks*,
	*cpu*, *threads* and *heapshots*, and for Mono *gc*, *exceptions*, *calls*,
	*jit*, *loaded*, *counters*, *coverage* and *iomap*. *growth*, the leak
	suspects, comes only on request. So in text does *stats*, the count and encoded
	sizes of each kind of event and the overhead of blocks.

*--limit* _N_
	Rows in each list: 10 in text, 20 in JSON, all with 0. Totals are never cut.

*--sort* _FIELD_
	Rank by a JSON field, such as *live_bytes*, *count* or *wait_ns*.

*--traces*
	Show the heaviest stack under each row.

*--maxframes* _N_
	Frames in each stack. Where there are more, a last line says how many.

*--thread* _ID_
	Only this thread's figures. _ID_ is its id, its tid or its name. Its
	*peak_bytes* is what it held when the whole heap peaked. Parts that have no
	figures by thread, such as the timeline and the RSS, stay those of all
	threads. The head of the report names them, as *session.of_all_threads* does.
	Retained sizes and referrers are not measured for one thread.

*--time* _FROM_-_TO_
	Only the events in these seconds of a recording; either end may be left
	out. Live figures are then those of the blocks allocated in that time, and
	heapshots are numbered from the first one in it. A wait or a call that goes
	on counts up to _TO_. Coverage is not measured in a range. With a _FROM_,
	neither are leaks, native retained sizes, the peak RSS or its parts. The head
	of the report names the parts that the range does not limit, as
	*session.beyond_range* does.

*--out* _FILE_
	Write to this file. No output option of any command replaces a recording
	or a file that the command reads, except that *run --force -o* replaces a
	recording. A command that fails leaves the old file as it was.

*--track* _ADDRESSES_, *--find* _WHAT_
	The lives of chosen objects; see *tapline-memory*(7).

*--wrappers*
	Keep Mono's wrapper methods in stacks, and in samples the frames by which
	a function of libc reaches the kernel.

## heapshot [--name NAME] [TARGET]

Takes a snapshot of the heap and prints it, with what is unreachable and what
each group retains; see *tapline-leaks*(7). Ids count from 1, and a session keeps
its latest 32. It takes *--limit*, *--traces* and *--maxframes*.

## enable TARGET LIST, disable TARGET LIST

Switch classes on and off. Each returns once the change is in force and all
earlier events are counted. After *alloc* is disabled, frees are still seen, so
no freed block shows as a leak.

## ps [FILE], rm TARGET...

*ps* lists the daemon's sessions, or a recording's, oldest first. A child that
only passes from fork to exec is not listed. *rm* removes ended sessions.

## status, shutdown

*status* describes the daemon, with the memory of its child that reads symbols.
*shutdown* stops it, and returns once its sessions are saved. Profiled programs
go on.

## Commands with pages of their own

[- *attach*, *detach*
:[ Profile a process that is already running
:[ *tapline-attach*(1)
|  *top*
:  The live dashboard
:  *tapline-top*(1)
|  *diff*
:  What grew between two heapshots or runs
:  *tapline-memory*(7)
|  *why*
:  What keeps something alive
:  *tapline-leaks*(7)
|  *export*
:  Flame graphs, web pages, pprof and more
:  *tapline-export*(1)
|  *ingest*
:  Take the stream of Mono's log profiler
:  *tapline-mlpd*(7)
|  *mprof-report*
:  Print in the layout of Mono's tool
:  *tapline-mprof-report*(1)

# CLASSES

*alloc*
	Every function of the malloc family and every form of C++ new and delete,
	on glibc's allocator or on jemalloc, tcmalloc or mimalloc, each with its
	stack; and mappings. The allocators' own functions, such as _mallocx_,
	_tc\_free\_sized_ and _mi\_malloc_, count too if the allocator is a shared
	library, even one that *dlopen*(3) loads.

*locks*
	Contention, with the holders to blame, and deadlocks: *tapline-locks*(7).

*cpu*
	Samples of CPU time: *tapline-cpu*(7).

*gc*, *exceptions*, *calls*, *counters*, *coverage*, *iomap*
	For Mono, where all classes mean managed events: *tapline-mono*(7).

All but *cpu*, *calls*, *coverage* and *iomap* are on by default.

# FIGURES

Sizes are those that the program asked for. A realloc is a free and an
allocation.

*count*, *bytes*
	All that was allocated.

*live_count*, *live_bytes*
	What is not freed. A forked child's inherited blocks are live in it, but are
	not its allocations.

*peak_bytes*
	The highest that the live bytes ever were. A site's is what it held then.

*temporary_count*
	Blocks that their thread freed before its next allocation.

Figures are exact, or the session has *complete: false* and a warning that says
why.

# JSON

Counts are integers, addresses are hex strings, and what was not measured is
null. Order is deterministic. *ps* prints *{"sessions": [SESSION...]}*, and
*report* an object with these members, and those that the pages on locks, CPU,
memory, leaks and Mono describe. A thread also has the figures of the other
classes, such as *wait_ns* and *samples*. A class in *partly_measured* was off
for a while, or the session is incomplete, so a zero there is no all-clear.

```
session    {id, pid, ppid, name, command, runtime, enabled, sample_bytes,
            since_attach, state, exit_code, signal, replaced, forked,
            started_unix_ms, duration_ns, stalled_ns, sampled_from_ns,
            complete, warnings,
            partly_measured: [CLASS], damaged?,
            range?: {from_ns, to_ns}, beyond_range?: [PART],
            thread?: {id, tid, name}, of_all_threads?: [PART]}
alloc      {FIGURES, peak_time_ns, inherited_bytes, site_count,
            sites: [{stack, FIGURES}], types: [{name, FIGURES}],
            top: {FIELD: [{function, file, line, module, FIGURES}]},
            pools: [{name, FIGURES, sites}]}
sizes      [{min, max, count, bytes}]
threads    [{id, tid, name, ended, FIGURES}]
stats      {events, bytes, compressed_bytes, blocks, block_overhead_bytes,
            kinds: [{name, count, min, max, bytes}]}

stack      [{function, file?, line?, module?, inlined?,
             more_frames?}], innermost first
```

A _PART_ is a path in the report, such as *gc* or *memory.rss_bytes*. The answers
of *why* and *heapshot* have a *session* too.

*stalled_ns* is the time in which at least one thread waited for the daemon,
apart from the pauses of heapshots. It gets a warning once it is half a second
and a tenth of the session. It is null for a *.mlpd* file, and for a session of a
version that did not measure it. *sampled_from_ns* is null unless
*--max-stall-share* made the session sampled; *sample_bytes* is then the sparsest
rate so far.

*state* is *running*, *exited*, *killed*, *detached* or *lost*. An image that
called exec has *exited*, with *replaced* true and no exit code. A function with
no symbol is named _module_*+0x*_offset_.

# ENVIRONMENT

*TAPLINE_CONNECT*
	The default of *--connect*.

*TAPLINE_TOKEN*
	The token for TCP. Without it, the one in the local daemon's file is used.

*TAPLINE_DEBUG*
	*check-stacks* compares every stack with that of libgcc's unwinder,
	*no-tsc* orders events with a shared counter, as on a machine whose time
	stamp counter is not reliable, *small-buffer* leaves the agent's socket with
	the kernel's default size, and *patient* makes a day the default of
	*--max-stall* and 100 that of *--max-stall-share*. A patient session drops no
	events for the share, and does not warn of *stalled_ns*.

*LD_PRELOAD*
	A program can also be profiled by preloading
	_PREFIX_/lib/tapline/libtapline-agent.so by hand.

	This variable cannot hold a path with a space, a colon or a $. If _PREFIX_
	has one, preload a link to the agent instead. *run* makes its own link and
	leaves it there: root's in /run/tapline-links, and another user's in the
	folder _links_ beside the stored sessions, or else beside the sockets.

# EXIT STATUS

0 on success, 1 on an error, 2 for wrong usage and 23 for a gate that failed.
*run* ends as _COMMAND_ did, or with 126 or 127 if it could not be run.

# WHAT THE AGENT TAKES

*Stack*
	The agent needs at most 1,280 bytes of a thread's stack, its thread-local
	storage included, and less of a fiber's or a signal handler's. Where less
	than 32 KiB is known to be left, it does its deeper work on a stack of its
	own, with signals blocked. For CPU samples, see *tapline-cpu*(7).

*Memory*
	A thread that does little costs about 3 KiB. A busy one costs about 120 KiB
	of address space, and more as it meets new stacks. All of it is carved from
	a few dozen mappings.

	Under *RLIMIT_AS* or *RLIMIT_DATA*, the agent keeps to a sixteenth of the
	limit, or to 1 MiB if that is more, and does not grow into the last eighth.
	First threads share its tables, which is slower and loses nothing. If that
	is not enough, new threads and stacks go unrecorded, and the session is
	marked incomplete. So it is beyond 32,766 threads at a time.

*Other limits*
	The agent keeps up to two descriptors, and starts no thread in a native
	program. A heapshot may run one more process, which counts against
	*RLIMIT_NPROC* until the scan ends.

# SANITIZERS AND PRELOADED LIBRARIES

The agent's own work goes straight to libc or the kernel, so a sanitizer or a
library such as *fakeroot*(1) sees only the program's calls. A program that is
built with one of gcc's or clang's sanitizers ends as it does alone, with the
same findings.

With gcc, the sanitizer's stack of an allocation has a frame of the agent, which
under ThreadSanitizer takes the place of the caller's. Contention is not
measured under that sanitizer. clang links the sanitizer's malloc into the
executable, so allocations are not measured. The session says both.

# LIMITS

Tapline needs x86-64 Linux 5.10 and glibc 2.31, or later ones. It cannot enter
static, setuid or musl programs, nor see a malloc that is defined in the
executable; each gets a message that says so.

A session is marked incomplete, with the reason, if:

- the executable exports its own jemalloc, tcmalloc or mimalloc, or has an
  operator new from which no direct calls lead to malloc;
- the program frees blocks in bulk, by destroying a heap of mimalloc or
  resetting an arena of jemalloc;
- a signal handler allocates in the middle of another allocation, or leaves one
  by a jump, an exception or the end of its thread. Recording goes on, unless
  the first such jump comes while the agent is changing its shared tables. A
  handler for SIGALRM, SIGVTALRM or SIGPROF makes the agent block signals there.

Recording stops, with a warning, when a program installs through libc a seccomp
filter that might kill it for one of the agent's system calls. So it does at
*PR_SET_TSC* with *PR_TSC_SIGSEGV*, and at *PR_SET_SYSCALL_USER_DISPATCH*. The
programs that it then runs are not profiled. Libraries loaded by *dlmopen*(3) are
not seen either, and get a warning.

Before Linux 6.15, the signal that killed a descendant or an attached process may
be unknown. So may the status of one that exits without libc, as Go programs do.
Such a session is shown as *ended*; in JSON its state is *killed*, with no signal.

# SEE ALSO

*taplined*(1), *tapline*(3),  *tapline-file*(5), *tapline-protocol*(7)
