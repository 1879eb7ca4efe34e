tapline-mlpd(7)

# NAME

tapline-mlpd - read the files and streams of Mono's log profiler

# SYNOPSIS

*tapline* *report*|*top*|*why*|*diff*|*export* [_OPTIONS_] _FILE_.mlpd

*tapline ingest* [*--json*] [_FILE_]

# DESCRIPTION

A _.mlpd_ file, written by *mono --profile=log*, is a TARGET like a recording of
Tapline's own. It may be gzipped, and *-* is standard input. Tapline reads the
data versions 13 to 17, which Mono 4.8 to 6.12 write. It refuses any other
version with a message that gives the number. *tapline-mprof-report*(1)
describes the command that prints the layout of Mono's own reader.

The file holds one session, called _mono_, whose report has the parts that
*tapline-mono*(7) describes, and locks, CPU samples and heapshots. A class of
events counts as measured if the log profiler's options name it, or if the file
has such an event.

- With its option *calls*, the log profiler writes no backtraces, and stacks are
  rebuilt from the calls. Otherwise Mono keeps 32 frames, or as many as its
  option *maxframes* says. A stack of that length may have been truncated, so it
  ends in *(deeper frames cut)*.
- A thread's _tid_ is its *pthread_t*. Threads that had the same *pthread_t* at
  different times are listed separately.
- A lock is named by the address at which it was first contended, and keeps that
  name when the collector moves its object. The file does not say who held a
  lock.
- The file names no assembly for a method or a generic argument. If two of them
  have the same name, a number tells them apart, as in _Item:Run () (in assembly
  #2)_. Generic methods and the methods of generic types are not told apart.
- An exception's type is known only if allocations were recorded.
- Live figures and the summaries of collections need the option *heapshot*.
  There is a warning if the file does not record the moves of objects. The log
  profiler records moves if it has the option *alloc* or *gcmove*.
- A sample in native code goes to the nearest symbol within 4 KiB that the file
  lists. The log profiler lists only exported symbols, so that name may be
  wrong, and there is a warning.
- Coverage records are skipped.

# A LIVE STREAM

*ingest* reads the profiler's output from _FILE_ or standard input, and sends it
to the daemon as a new session. It is for hosts where the agent cannot be
loaded:

```
mono '--profile=log:alloc,heapshot,output=|tapline ingest' app.exe &
tapline top
```

*ingest* returns when the stream has ended and the daemon has received all of
it. It prints the session's warnings, and with *--json* its SESSION object.
*--connect* sends the stream to another daemon.

The figures lag behind the program, because the log profiler buffers its output.
The lag is about a second, or much more with the profiler's option *zip*. Native
samples get their names when the stream ends. *enable*, *disable* and *heapshot*
do not work on such a session.

The log profiler itself listens for commands on a TCP port of every interface,
without authentication.

# DAMAGE

The format has no checksums, so a changed byte that still makes sense changes a
figure unnoticed. Damage that can be detected gives a warning, and the session
is not _complete_:

- A buffer with a record that makes no sense is skipped and counted, and reading
  goes on at the next one. If the buffer was part of a heapshot, that heapshot
  is dropped.
- From a truncated file, all whole buffers are read. A truncation between two
  buffers shows as a missing shutdown, or as a thread that never ends.
- A file without the runtime's shutdown, such as that of a killed process, has
  the state _lost_.

Tapline accepts buffers of up to 4 MiB; the profiler writes buffers of 64 KiB.
Standard input is first copied to a nameless file in *TMPDIR*, except by
*ingest*.

# SEE ALSO

*tapline*(1), *tapline-mprof-report*(1), *tapline-mono*(7)
