tapline-attach(1)

# NAME

tapline-attach - profile a process that is already running

# SYNOPSIS

*tapline attach* [_OPTIONS_] _PID_++
*tapline detach* [*--trust-seccomp*] [_TARGET_]

# DESCRIPTION

*attach* loads Tapline's agent into a process that was started with no
preparation, and returns once its events flow. Each attach is a new session,
which *report*, *top* and the other commands of *tapline*(1) take as any other.
Its figures are _since attach_: earlier blocks are not counted, and their frees
are ignored.

*detach* ends the session, points the process's calls back at their own
functions, and frees the agent's buffers. The session stays, as _detached_. A
process can be attached to any number of times.

```
tapline attach $(pidof redis-server)
tapline report --traces
tapline detach

tapline attach --duration 30s -o half-a-minute.tap 4242
```

Root can attach to another user's process, also one in a container or a chroot.
The process needs no access to Tapline's files or sockets, and names are read
from the files that it has mapped, even if those have been replaced or deleted.
For other users that last holds for the executable, but not for its libraries.

Inside a container, *attach* needs only *ptrace*(2), which Docker's default
filter allows. Where *pidfd_getfd*(2) is refused, *tapline* must be in the
process's network namespace.

# OPTIONS

*attach* takes the options of *tapline run*, except the gates, *--leaks*,
*--cover*, *--top* and *--no-children*. The default of *--max-stall* is 100 ms,
and that of *--max-stall-share* is 10%. So if the daemon cannot keep up, the
session goes on sampled, and says from when.

*--duration* _SECONDS_
	Detach after this long, or at SIGINT, SIGTERM or SIGHUP, and print the
	summary on standard output. Takes a fraction, and ms, s, m or h.
	*--summary* needs it. If the client is killed, the daemon stops recording
	a second after the time is up.

*--trust-seccomp*
	Go ahead without checking the process's seccomp filters.

With *--json*, both commands print *{"session":* _SESSION_*}*, and with
*--duration* the report.

# HOW IT WORKS

One thread is stopped with *ptrace*(2), and its stack is unwound. It is let go at
once, and another tried, if it is in the allocator, the dynamic loader, *fork*,
*exit*, a signal handler, a long write, or any other part of libc that might hold
one of their locks. All other threads keep running.

A thread at a safe point loads the agent from memory, on a stack of Tapline's and
with its signals held back. Its registers wait in a signal frame, so that it
finds its own way back if its tracer is killed. Then its registers, signal mask,
_errno_ and *dlerror*(3) are restored, and a system call that it was blocked in
goes on. A timed wait ends when it would have: see WAITS in *tapline-leaks*(7).

The tracer is a child of *tapline*, which finishes by itself if *tapline* is
stopped or killed. Only where Yama allows tracing to ancestors alone is it
*tapline* itself. A tracer that is stopped is killed after a second, which frees
the thread. It treats cgroups as the daemon's does: see *tapline-leaks*(7).

The agent rewrites the slots through which each module calls a hooked function,
and the symbol that defines the function, so that the loader binds lazy calls
and later libraries to the hook. No code is changed.

# REFUSALS

Each leaves the process as it was, and exits with 1.

[[ *Cause*
:< *Remedy*
|  Not permitted
:  Run as root, or set _kernel.yama.ptrace_scope_ to 0
|  Traced
:  Quit the debugger or tracer
|  Stopped
:  *kill -CONT*
|  Attached to, or started by *run*
:  Use its session
|  Static, musl, glibc before 2.31, not x86-64
:  Build it otherwise
|  A glibc older than Tapline was built for
:  Use the release tarball
|  A limit on the size of files below the agent's
:  Raise it with *prlimit*(1)
|  A seccomp filter might kill it
:  *--trust-seccomp*, if you know that it will not
|  No safe point in 3 s, or 12 s if it is busy
:  Try again, or *tapline run*
|  Under 512 bytes of static TLS left, or a shadow stack
:  *tapline run*

Only root can read seccomp filters, and only while it has none itself. They pass
if no system call of the agent's can end in a kill, a trap or a wait for a
supervisor, whatever its arguments. A process with as many filters as *tapline*,
in the same mount namespace, is taken to share its container's, and passes.

If *detach* meets one of these, recording still stops. The calls then pass
through the idle agent until a later *detach* succeeds, as they do after the
daemon has gone.

# LIMITS

- Children are not profiled, and the session ends at *exec*. Attach to each
  process that matters.
- A function's address that the program copied before the attach, to a variable
  or a register, still leads straight to the function. Such calls are not seen,
  and such a copy of _free_ is unequal to _free_ until the detach. *attach*
  warns if it finds one of _malloc_, _calloc_, _realloc_ or _free_, or of an
  allocator's own function, such as _mallocx_. It searches
  the registers of the thread that it stops, the frames of that one and of all
  that sleep, and 64 MiB of variables and heap. It also warns if there is more.
- Calls in other namespaces of *dlmopen*(3) are not seen, nor is a wait for a
  lock that had begun before the attach. *attach* warns of one that lasts, and
  of a deadlock: see *tapline-locks*(7). The calls of *tapline*(3) do nothing.
- Only the agent can finish a wait that a stop has interrupted. So if a first
  attach fails after it has stopped a thread, that thread's *epoll_wait*(2) or
  the like starts afresh, once, and a long write that had just begun returns a
  short count. Any sleep starts afresh if the tracer is killed while it has the
  thread, which can also leave 256 KiB and three descriptors behind.
- With a daemon on another machine, run *detach* where the process is. Elsewhere
  it only stops the recording.
- The agent's code stays loaded after a detach, and so does its handler for the
  signal that samples the CPU. Another version of Tapline cannot attach until
  the program is restarted.
- A tracer that is killed just as a thread stops leaves it as *SIGSTOP* and
  *SIGCONT* would: *epoll_wait*(2) and the like fail with *EINTR*. So does a wait
  that had been stopped before, if its arguments would suit two different calls.

# SEE ALSO

*tapline*(1), *ptrace*(2), *ld.so*(8), *seccomp*(2)
