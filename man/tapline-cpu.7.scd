tapline-cpu(7)

# NAME

tapline-cpu - where a program's threads spend their time

# SYNOPSIS

```
tapline run --enable cpu [--cpu-rate HZ] [--wall] -- CMD
tapline enable TARGET cpu
tapline report --reports cpu [--traces]
```

# DESCRIPTION

The class *cpu* is off by default. It samples each thread at a fixed interval of
that thread's CPU time, with its stack. It needs neither root
nor access to perf events. All its figures are estimates.

A function's _self_ samples are those taken in it, and its _total_ samples those
taken in it or in what it called. A recursive function counts once a sample, and
an inlined one counts as a function. Time in Tapline's hooks goes to their
caller, so *--enable cpu* alone gives a truer picture than *--enable +cpu*.

Time in the kernel goes to the function of libc that the program called, such as
*poll*, and not to the stubs through which glibc 2.41 makes the call. Time in a
part of libc that has no name goes to the nearest caller in libc that has one. If
none has, blocked time goes to the function that called libc.
*--wrappers* shows those frames too.

# OPTIONS

Both are options of *run* and *attach*. Unless *--enable* or *--paused* is given,
either adds *cpu* to the default classes.

*--cpu-rate* _HZ_
	Samples for each second of a thread's CPU time, from 1 to 10000. The
	default is 100. The kernel looks at timers only at its tick, mostly 250
	times a second; above that rate, one stack counts as several samples.

*--wall*
	Also counts the time that threads are blocked or wait for a processor.

# WALL-CLOCK MODE

A blocked thread is never signalled or woken. About 20 times a second, and less
often if there are thousands of threads, the daemon reads from _/proc_ how long
each has been off the processor. Blocked time goes to the stack on which the
thread is next seen blocked, which the daemon reads from outside. Time in the run
queue goes to the thread's last sample.

The daemon needs leave to trace the program, or the stacks are empty and the
session has a warning. A blocked thread's stack ends in *(unwinding failed)* at a
library that was loaded with *dlopen*(3) and has been in no other stack. Its frame
pointer is not in _/proc_, so where the code needs one it is worked out from the
function's prologue. If the frame has no fixed size, as with *alloca*(3), the
stack is searched, and the session warns that the callers may be wrong.

# THE SIGNAL

Samples use signal 33, which glibc keeps for itself and does not let a program
block, catch or wait for. The program keeps *SIGPROF*, its timers and its masks.
A timer's signal arrives as the thread returns from the kernel, so no call fails
with *EINTR*. The kernel needs a few KiB of the thread's stack for it.

The agent has no thread, so after *enable* it starts the timers when the program
next allocates or frees. For a program that does neither, the daemon sends the
signal once, while it holds a thread with *ptrace*(2) at a point where no call
can fail for it. It prefers a thread in a call that resumes unnoticed: an untimed
futex wait, a wait for a child, or a read from a pipe. Failing that, and always
with *--wall*, it waits to see a thread running, so sampling of an idle program
begins a little after it wakes. If such a program may not be traced, the session
gets a warning; start it with *--enable +cpu*. After *disable*, the next sample
deletes the timers.

# JSON

```
cpu   {samples, cpu_ns, clock: "cpu"|"wall", period_ns,
       functions: [PLACE], functions_by_total: [PLACE],
       lines: [PLACE], sites: [{stack, samples, cpu_ns}],
       threads: [{thread, name, samples, cpu_ns}]}
PLACE {function, file?, line?, module?, self_samples, total_samples}
```

A sample stands for _period_ns_. _cpu_ns_ counts only samples on the processor.
_functions_ and _lines_ are in order of self samples. For a log that does not give
its rate, the times are null.

# LIMITS

A sample is a signal, for which the kernel needs about 3 KiB of stack, depending
on the processor. Under *run*, a new thread or a *makecontext*(3) fiber with a
stack of up to 64 KiB gets it on a signal stack that the agent lends. Elsewhere
the stack must have that much to spare: after *attach*, in a thread that was
started before sampling was, in a larger stack, and in a handler that runs on the
program's own signal stack.

Each sampled thread has a timer. The agent takes at most a quarter of
*RLIMIT_SIGPENDING*, and deletes all its timers if *timer_create*(2) is refused
to the program. The session is then marked incomplete.

A thread that was not started by *pthread_create*(3) or *thrd_create*(3), such as
one of libc's for *SIGEV_THREAD*, is sampled only once a search has found it.
There is one each second while other threads run, and the session warns of it.

# SEE ALSO

*tapline*(1), *tapline-locks*(7)
