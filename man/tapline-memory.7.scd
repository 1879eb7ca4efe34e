tapline-memory(7)

# NAME

tapline-memory - the heap over time, where the RSS is, what grew, and the lives of objects

# SYNOPSIS

*tapline report* *--reports* timeline,memory,growth [_TARGET_]

*tapline diff* [*--fail-over* _BYTES_] _TARGET_[:_SHOT_] _TARGET_[:_SHOT_]

*tapline run* [*--max-peak* _BYTES_] [*--heapshot-every* _SECONDS_] [*--heapshot-at-rss* _BYTES_] -- _COMMAND_...

# THE TIMELINE

A session keeps up to 128 snapshots at equal intervals. When they are used up,
every second one is dropped and the interval doubles, so a week takes the space
of a minute. A recording gives the same snapshots as the live session.

Every fourth snapshot is _detailed_: it keeps what each of the 2,048 largest
sites held. Two more have all sites: the _peak_, which is the true one and not
the highest snapshot, and the latest event. The text report draws the chart;
*tapline export --format massif* gives the allocation trees.

```
timeline  {interval_ns,
           snapshots: [{kind: "normal"|"detailed"|"peak", time_ns,
                        heap_bytes, high_bytes, overhead_bytes,
                        stack_bytes, rss_bytes, allocations, top?}]}
```

*heap_bytes*
	What the program asked for and had not freed. In Mono, as of the last heap
	walk, and null before the first.

*high_bytes*
	The most that the heap held since the snapshot before, so no spike is lost.

*overhead_bytes*
	Headers and padding by glibc's rule: 8 bytes a block, rounded up to 16 and
	to at least 32. Null with another allocator, and in Mono.

*stack_bytes*, *rss_bytes*
	The resident memory of all thread stacks and of the process, as last read
	from the kernel. Null before the first reading.

*allocations*
	How many there had been. Null at the peak.

*top*
	In all but normal snapshots, the callers that held the most, each with
	*count* and *bytes*, and with *--traces* its heaviest stack.

# WHERE THE RSS IS

A _survey_ reads the process's *smaps* and *pagemap* and shares out the resident
memory. The daemon makes one when it is asked for a report and when the RSS has
moved, and the agent makes one at exit. A survey is dropped if its parts differ
from the kernel's total by more than a 64th, as when the program moves a large
mapping meanwhile. The one before it is then shown, with its time.
The summary names the largest parts when at least 16 MiB and a third of the RSS
is not live heap.

The peak is the kernel's *VmHWM*, which starts anew at an exec. A process that
is killed cannot read it a last time. Its peak is then shown as "at least", and
*peak_rss_may_be_higher* is true.

```
memory  {rss_bytes, peak_rss_bytes, peak_rss_may_be_higher,
         resident: {time_ns, rss_bytes, untouched_heap_bytes,
                    assumed_heap_bytes, other_allocator, parts},
         mappings: {FIGURES, sites: [{stack, FIGURES}],
                    top: [{function, FIGURES}]}}

FIGURES  resident_bytes, mapped_bytes, map_count
```

[[ *Part*
:[ *Resident memory of*
|  heap_bytes
:  Live blocks. The rest of them is *untouched_heap_bytes*
|  overhead_bytes
:  Their headers and padding
|  free_bytes
:  Free space that the allocator holds
|  mapping_bytes
:  The program's own *mmap*, *mremap*, *brk* and *sbrk*
|  other_bytes
:  Other anonymous and shared mappings
|  stack_bytes
:  Thread stacks
|  global_bytes
:  The writable data of modules
|  file_bytes
:  Code and mapped files
|  tapline_bytes
:  The agent

After an attach or a gap, where *alloc* has been off, and in Mono,
*unseen_heap_bytes* stands in place of *free_bytes*, since it may include blocks
that were not seen.

*mappings* has what is still mapped, by the stack that mapped it, files included.
An *mremap* passes a mapping to its own stack. *sites* is ranked by resident and
*top* by mapped bytes, unless *--sort* names one of the figures.

Limits:

- Blocks below 128 KiB are taken to be resident. The report says how much
  that is, as *assumed_heap_bytes*.
- Mappings made by a raw system call, by libc itself or before an attach have no
  stack, and are *other_bytes*. So are Mono's, beyond its live objects. With an
  allocator other than glibc's they cannot be told from its free space, and the
  overhead is an estimate. The report says so, as *other_allocator*.
- A stack that the program gave a thread is heap, a mapping or a global.
- A survey can delay the program's *mmap* calls, so the daemon rests 200 times
  as long as one took, and for a report, if one takes over 5 ms, 20 times. That
  of a very large process, or of one that was killed, may so be older than the
  other figures: see its *time_ns*.

# LEAK SUSPECTS

*report --reports growth* lists the stacks whose live bytes keep rising over the
detailed snapshots, and those whose mapped bytes do (*mmap*, *mremap*, *sbrk*).
It needs no heapshot and does not stop the program. A stack is a suspect if
either holds:

- It has risen at least three times without falling, once in the last third of
  the session, and is well above anything that it held before.
- Both the least and the most that it held rose in each quarter of the session,
  as with a leak under a changing load.

So a cache that has filled, or a buffer that fills and drains, is not listed. Nor
is one that levels off: it grew less than a quarter as much in the last third of
the session as in the third before.

Freeing a cache at shutdown does not clear it. Once the process has ended, a
stack is also judged up to its highest point, if that lies in the last third of
the session and at least half was freed afterwards. Its rise must have begun in
the first half. Such a suspect has *freed_at_shutdown*.

```
growth  {site_count, only_largest_sites,
         sites: [{function, stack, type?, kind: "heap"|"mapping",
                  growth_bytes, since_ns, bytes_per_second,
                  live_count, live_bytes, freed_at_shutdown}]}
```

For a mapping, *live_bytes* is what is still mapped, and *live_count* is null.
*only_largest_sites* says that a snapshot had no room for every site.

# DIFF

*diff* ranks what grew from the first operand to the second. Either may be a
session or a file. _SHOT_ is a heapshot's id or name, *peak*, or *last* for the
newest heapshot. Without one, and for *last* where there is no heapshot, it is
the heap as of the latest event.

```
tapline diff server:warm server:last
tapline diff --fail-over 1M old.tap:peak new.tap:peak
```

Within a session, sites are told apart by their lines. Across runs they match by
the names of their functions, so two builds can be compared. *--limit*,
*--traces* and *--maxframes* are as for *report*; *--sort* takes *bytes* or
*count*. What grew comes first, then what shrank; the rest is left out.

```
{before: SIDE, after: SIDE, CHANGE, sites: [{stack, type?, CHANGE}],
 top: [{function, CHANGE}], types: [{name, CHANGE}]}

SIDE    {session, kind: "heapshot"|"peak"|"latest", heapshot, time_ns}
CHANGE  delta_bytes, delta_count, before_bytes, before_count,
        after_bytes, after_count
```

# THE LIVES OF OBJECTS

With *--track* or *--find*, *report* prints the life of each matching object in
place of the usual report: when and where it was created, its reallocs or moves,
its death, and who referred to it in the last heapshot that it was in. Both need
a recording, and may be repeated.

*--track* _ADDR_,...
	Each object that ever started at one of these hexadecimal addresses. Objects
	that had one address in turn are kept apart.

*--find* S:_MINSIZE_, *--find* T:_NAMEPART_
	Objects of at least this size, or whose type has this in its name. For a
	native block the name is that of the allocating function, or of a wrapper
	such as *strdup*. All conditions must hold, at its allocation or at one
	realloc.

*--limit* cuts the objects and their referrers, and unless it is 0, a life is cut
to 100 events. *--thread* picks the thread that created them.

```
history  {count, objects: [{address, size, type?, created_ns, died_ns,
                            event_count, events: [EVENT],
                            referrers: {heapshot, count, list: [REFERRER]}}]}

EVENT     {event, time_ns, address, size?, thread?, stack?}
REFERRER  {address, type?, function} or {root, name}
```

An *event* is *allocated*, *found* (its allocation was not seen), *reallocated*,
*moved*, *freed*, *collected* or *replaced* (its address was given out with no
free seen). Mono has no free, so *collected* is the latest collection before a
heap walk missed the object or another took its address. A sampled session
follows only sampled blocks, and in Mono may mistake an unsampled object for a
dead one whose address it took. *referrers* is null if the object was in no
heapshot, or that one's graph is not kept.

# GATES

A gate that fails exits with 23. One that finds nothing wrong in figures that
are incomplete or were not measured exits with 1. Under *run*, a command that
fails keeps its own status.

The gates of *run* judge each process as it ends, also one that the store has no
room for. They wait two seconds for processes that outlive _COMMAND_. They exit
with 1, and name the cause, if a process is still running then, or if a program
was run that has no session: a static or setuid one, say, or one under another
*tapline run*. *--no-children* leaves all descendants out, and
*--fail-on-leak*=_GLOB_ those with other names.

*diff --fail-over* _BYTES_
	Fails if the whole heap grew by more. It exits with 1 if growth may have gone
	unseen, which is so in these cases:

	- A side is incomplete, or called exec to run a program that has no session.
	- One heap is native and the other is managed.
	- Within a session, *alloc* was off at some time since the first moment.
	- Across sessions, only the second was attached, paused or disabled.
	- A side was sampled, and the growth is within three standard errors of
	  _BYTES_. The variance of a side is its bytes, plus the sampling interval,
	  times that interval.

	Of two recordings, it judges the descendants too, unless an operand names a
	session or a heapshot other than *last* or *peak*. Processes of one name are
	paired by the size of their heaps: the largest with the largest, and those
	left over with the smallest. Names that only one run has count as one name.
	A process with no partner grew from 0. The gate names each pair that grew by
	more, and exits with 1 if a descendant is incomplete, was not measured, or
	is static or setuid. To leave descendants out, record with *--no-children*.

*run --max-peak* _BYTES_
	Fails if the heap of any one process of the run ever held more. In Mono,
	only heap walks count. With *--sample*, it exits with 1 if the estimate is
	within three standard errors of _BYTES_.

# TRIGGERS

Both are options of *run* and *attach*, and apply to each process.

*--heapshot-every* _SECONDS_
	Takes a heapshot named *timer* this long after the last one ended. At least
	0.01.

*--heapshot-at-rss* _BYTES_
	Takes a heapshot named *rss* when the RSS reaches this, and again only after
	it has fallen below nine tenths of it. The RSS is read about 20 times a
	second, so leave that much room below a memory limit.

# SEE ALSO

*tapline*(1)
