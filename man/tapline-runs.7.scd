tapline-runs(7)

# NAME

tapline-runs - see all the processes of a service or a build in one view

# DESCRIPTION

Each *tapline run* and each *tapline attach* begins a _run_, with an id such as
*r3*. Every process that the run profiles has a session of its own, whose *run*
member gives that id. In a recording, the run is named _FILE_*#run*.

A run is a target of *report*, *top*, *export*, *diff*, *heapshot*, *enable*,
*disable*, *detach* and *rm*, and of the pages of *taplined-http*(7).

A command with no target uses the newest run, and so does the summary that *run*
prints. They use the session of the run's first process instead in two cases:

- The run has only that one process.
- That process is a Mono program, and has started no other Mono program.

# FIGURES

A run's report has the same parts as a session's. Sites with the same stack are
one site, whichever processes they are in. Threads with the same name are one
thread, and locks with the same name are one lock.

*count*, *bytes*, samples and waits
	The sums over all sessions. They are as exact as the sessions are.

*live_count*, *live_bytes*
	While the run goes on, what its running processes hold. Once all have
	ended, the sum of what each had not freed at its end. That sum can be larger
	than the peak, since the processes need not have run at the same time.

	A block that processes share through a fork counts once. For each stack,
	the run counts what the processes allocated themselves or what any one child
	inherited, whichever is more. That is too low if a parent frees shared
	blocks and then allocates others at the same stack, or if children that
	outlive their parent hold different blocks of one stack.

*peak_bytes*
	The most that the heaps of the processes held together at one time, with
	shared blocks counted once. It comes from the sessions' timelines, which
	divide each session into 64 to 128 intervals and know the highest heap in
	each. The run's peak is the largest sum of those highs.

	So the peak is exact if the processes held their memory at the same time for
	a whole interval. It is too high if they reached their highs at different
	moments of one interval. *least_peak_bytes* is a figure that the true peak
	cannot be below: the peak of the largest single process, or the live heap
	now.

	A forked child counts with its heap less the inherited blocks that it held
	at its own peak. If it frees inherited blocks, its share at other times is
	off by up to their size. The peak is also too low if children inherited
	different blocks, as when a server allocates a request, forks and frees it.
	*most_peak_bytes* is a figure that the true peak cannot be above: it counts
	every process's heap in full. The text gives it whenever it is higher.

	The sites' shares add up to the peak. They are estimates for any process
	that was not at its own peak then: its sites get the proportions that they
	had at its own peak. The share of a session that has been evicted has no
	stack.

Some figures belong to single processes, and are null in a run of several
sessions. These are the RSS, which would count shared pages many times, the part
*growth*, and the parts that only Mono has. Object graphs are not merged either,
so *why* needs a session, and so does *--time*. Name the session to get any of
these.

A run is complete if all its sessions are. It has their warnings, each after the
name of its program.

# PROCESSES AND PROGRAMS

A run's report has two more lists. *--limit* applies to both. They are in the
order of *peak_bytes*, or of another of their figures if *--sort* names it.

```
processes  [{session, pid, ppid, name, command, state, exit_code,
             signal, replaced, complete, count, bytes, live_bytes,
             rss_bytes, peak_bytes, peak_rss_bytes, leaked_bytes}]
programs   [{name, session_count, running_count, heaviest, count,
             bytes, peak_bytes, peak_rss_bytes, leaked_bytes}]
```

*processes* has a row for each session, with the figures of that session's own
report. So a child's *live_bytes* and *peak_bytes* include what it inherited.
*command* is the process's title if it has set one, as nginx's workers do.
*leaked_bytes* is from the session's latest scan, and is null if it has had none.

*programs* has a row for each program name. Its two peaks are those of the
highest single session, and *heaviest* names the session with the highest heap.
The other figures are sums.

The run's *session* object describes its first process, and has the run's id as
*id*. It also has *process_count*, *running_count* and *session_count*. A
process that calls exec has more than one session.

# HEAPSHOTS AND LEAKS

*tapline heapshot r3* takes a heapshot of each running process, one after
another. It prints their sum, and then the processes with the most leaked
first. These sums are the run's heapshots, and are numbered from 1. Compare two
with *tapline diff r3:1 r3:2*.

The scans that the processes had at their exits are one more heapshot, the last.
A plain *run* scans only the first process, and says so. With *run --leaks*,
every process is scanned.

# COMMANDS TO A RUN

*enable* and *disable* switch the classes in every running process, and in those
that the run starts afterwards. *rm* removes all the run's sessions, once they
have ended. Removing a single session leaves its figures in the run.

# LIMITS

The daemon keeps up to 1,000 ended sessions of a run, and evicts the others. It
keeps the first process, the newest 100, the 300 with the highest heaps and 100
more with the highest RSS. After those it prefers processes that leaked or were killed, and then those that
ran for ten seconds or more. An evicted session is missing from *ps* and from
*processes*, but stays in all the run's totals and in *programs*. A recording
has every session.

*programs* tells 4,096 names apart, and gives later ones a single row.

A run lasts for as long as any of its sessions is stored. Sessions that an
earlier version stored belong to no run, but its recordings can be read as
_FILE_*#run*.

# SEE ALSO

*tapline*(1), *tapline-top*(1), *tapline-attach*(1), *taplined*(1)
