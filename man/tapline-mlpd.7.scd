tapline-mlpd(7)

# NAME

tapline-mlpd - read the files and streams of Mono's log profiler

# SYNOPSIS

*tapline* *report*|*top*|*why*|*diff*|*export* [_OPTIONS_] _FILE_.mlpd

*tapline ingest* [*--json*] [_FILE_]

# DESCRIPTION

A _.mlpd_ file, written by *mono --profile=log*, is a TARGET like a recording
of Tapline's own. It may be gzipped, and *-* is standard input. Data versions 13
to 17 are read, which Mono 4.8 to 6.12 write; another version is refused by its
number. *tapline-mprof-report*(1) describes the command that prints the layout of Mono's
own reader.

The file holds one session, called _mono_, with the parts of
*tapline-mono*(7), locks, CPU samples and heapshots. A class counts as
measured if the profiler's options name it or the file has an event of it.

- With the option *calls*, the profiler writes no backtraces, and stacks are
  rebuilt from the calls. Otherwise Mono keeps 32 frames, or as many as its
  option *maxframes* says, and a stack of that length ends in
  *(deeper frames cut)*.
- A thread's _tid_ is its *pthread_t*. Threads that had the same one in turn are
  told apart.
- A lock is called by the address where it was first contended, and is followed
  when the collector moves it. The file tells nothing of its holders.
- The file names no assembly for a method or a generic argument. Those of one
  name are told apart by number, as in _Item:Run () (in assembly #2)_, except for
  generic methods and the methods of generic types.
- An exception's type is known only if allocations were recorded.
- Live figures and the summaries of collections need the option *heapshot*.
  If the file has no moves, which *alloc* or *gcmove* turns on, there is a warning.
- A sample in native code goes to the nearest symbol within 4 KiB that the file
  lists. The profiler lists only exported ones, so that name may be wrong,
  and there is a warning.
- Coverage records are skipped.

# A LIVE STREAM

*ingest* makes a session of the daemon out of _FILE_ or standard input. It is
for hosts where the agent cannot be loaded:

```
mono '--profile=log:alloc,heapshot,output=|tapline ingest' app.exe &
tapline top
```

It returns when the stream has ended and the daemon has all of it. It prints the
session's warnings, and with *--json* its SESSION object. *--connect* sends the
stream to another daemon.

The figures lag by what the profiler holds back, which is about a second, or
with its option *zip* much more. Native samples get their names at the end. The
session takes no *enable*, *disable* or *heapshot*.

The log profiler itself listens for commands on a TCP port of every interface,
without authentication.

# DAMAGE

The format has no checksums, so a changed byte that still makes sense changes a
figure unnoticed. What can be noticed gives a warning, and the session is not
_complete_:

- A buffer with a record that makes no sense is skipped and counted, and reading
  goes on at the next one. A heapshot that loses a buffer is dropped.
- A cut file gives all its whole buffers. A cut between buffers shows as a missing
  shutdown, or as a thread that never ends.
- A file without the runtime's shutdown, such as that of a killed process, has
  the state _lost_.

A buffer may hold 4 MiB; the profiler's hold 64 KiB. Standard input is first
copied to a nameless file in *TMPDIR*, except by *ingest*.

# SEE ALSO

*tapline*(1), *tapline-mprof-report*(1), *tapline-mono*(7)
