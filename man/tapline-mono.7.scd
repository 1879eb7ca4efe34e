tapline-mono(7)

# NAME

tapline-mono - profile managed code on the Mono runtime

# SYNOPSIS

*tapline run* [*--heapshot* _WHEN_] [*--callspec* _SPEC_] [_OPTIONS_] -- *mono* _APP_

*tapline attach* [*--heapshot* _WHEN_] [_OPTIONS_] _PID_

*mono --profile=tapline*[:_WORD_,...] _APP_

# DESCRIPTION

A process that has Mono 6 with SGen linked in is profiled as a managed one, also
when a script such as *mcs* starts it. Its session's runtime is _mono_, and the
classes mean the events below; its calls of *malloc* and pthreads are not
recorded. Mono 6.8 and 6.12 are tested. *tapline-managed*(7) describes the
reports.

*alloc*
	Every object, with its type, size and stack, or with *--sample* only some.
	Sizes are rounded up to 8. What the runtime allocates while it compiles has
	the innermost frame _[JIT]_. There is no free event, so the agent follows
	moves and walks the heap after each major collection, which makes that pause
	longer. Moves are followed even after the class has been switched off.

*gc*
	Collections and their pauses, heap resizes, moves, handles, finalizers, and
	what survived and what died in each major collection.

*locks*
	Contended monitors, with the waiter's stack, its wait, and whether it got the
	lock. A lock is named after its object's type. Its address is that of the
	runtime's monitor record, which stays put when the object moves and is reused
	only after it has died. The runtime does not tell who holds a lock.

*exceptions*
	Throws by type and stack, and the handlers that they run.

*counters*
	The runtime's counters, read each second, for each report and at exit.

*cpu*
	Samples with managed and native frames, of the innermost 64 KiB of the stack.
	Code that generic instances share is named as such, as in _List<T_REF>_.

*calls*
	Each entry to a method and each exit. Mono decides on a method as it compiles
	it, and then does not inline it. So to switch the class on later, start the
	program with *--callspec*; *--paused* alone prepares no method, which keeps it
	cheap. Precompiled code is never counted, with a warning unless it is the core
	library's; to count it too, run *mono -O=-aot*.

Loaded images, assemblies, domains and contexts and the names of threads are
always recorded, and compiled code is while any class is on.

# OPTIONS

*--heapshot* _WHEN_
	Takes heapshots by a list such as _5gc,500ms,exit_. _Ngc_ walks the heap at
	every Nth major collection, and causes none. _Nms_ makes a full collection N ms
	after the last such heapshot, to the next 100 ms. _exit_ makes one as the
	runtime shuts down.

*--callspec* _SPEC_
	Prepares these methods for *calls*, whether or not the class is on, so that it
	can be switched on later. Without the option, all methods are prepared that are
	compiled while it is on. _SPEC_ is a list as for *mono --trace*: _all_,
	_program_, an assembly's name, _N:Namespace_, _T:Type_ or _M:Type:Method_, each
	with _-_ before it to leave those out.

# WITHOUT TAPLINE RUN

*mono --profile=tapline* loads the agent as _libmono-profiler-tapline.so_, which
is installed in _PREFIX/lib_; add that folder to *LD_LIBRARY_PATH* if the loader
does not search it. The agent starts the daemon if it has to. Children are not
followed. The words are:

```
alloc,gc  +calls  -locks   classes, as for --enable
paused                     as --paused
sample=BYTES               as --sample
heapshot=WHEN              one of the forms above; may be repeated
callspec=SPEC              must come last
```

A wrong word gets a line on stderr, and the program runs unprofiled.

# ATTACHING

*tapline attach* gives heapshots, *gc*, *locks*, *exceptions*, *counters* and *cpu*,
and *calls* for methods that are compiled from then on. Mono reports allocations
and handlers only to a profiler that was there at its start, so start the program
with *tapline run --paused* if you may want them. Roots that were set up before
the attach, such as static fields, have no kind or name.

# STEERING FROM C#

Compile _PREFIX/share/tapline/Tapline.cs_ into the program. Unless the agent is
loaded when the class is first used, its methods do nothing.

```
Tapline.Profiler.Enable("alloc,gc");
Tapline.Profiler.Heapshot("before");
HandleRequests();
Tapline.Profiler.Heapshot("after");
Tapline.Profiler.Disable("alloc,gc");
bool profiled = Tapline.Profiler.IsAttached;
```

Each has taken effect when it returns.

# STACKS

A stack holds the innermost 128 frames, counting the runtime's wrappers, which
reports hide unless asked. Frames name methods, without lines. Methods that the
JIT has inlined do not appear; *mono -O=-inline* keeps them.

The agent reads the shape of each method's frame from its prologue, and walks only
until it meets the thread's previous stack. It asks *mono_stack_walk_no_il*, which
takes microseconds, once for each trampoline and generic instance, and always for
throws, under the interpreter, and in code that LLVM has compiled.

With *TAPLINE_DEBUG=check-stacks*, each stack is compared with the runtime's walk,
and a warning gives the count of those that differ. That walk misses the managed
frames above a helper that is called without a wrapper. The agent's has them, and
this does not count as a difference.

# LIMITS

The agent has one thread in a Mono process, named _tapline_. Heapshots on command
or by time, and the unwinding of CPU samples, run on Mono's finalizer thread. While
a finalizer blocks it, a heapshot is taken a second late, by a thread that lives
only for that, and samples wait, up to 64 MiB of them. A process that is killed loses the last 100 ms of samples.

Under *mono --interpreter*, the runtime has no stack for most allocations.

A program that loads Mono with *dlopen* counts as a native one.

# SEE ALSO

*tapline*(1), *tapline-managed*(7), *tapline-coverage*(7), *mono*(1)
