tapline-mprof-report(1)

# NAME

tapline-mprof-report - print a profile in the layout of Mono's mprof-report

# SYNOPSIS

*tapline mprof-report* [_OPTIONS_] _FILE_

*mprof-report* [_OPTIONS_] _FILE_

# DESCRIPTION

Takes the options of Mono's *mprof-report* and prints its layout, so that
scripts written for it go on working. _FILE_ is a _.mlpd_ file, gzipped or not
(see *tapline-mlpd*(7)), a recording of Tapline's own, or *-* for standard
input.

When *tapline* is called through a link named *mprof-report*, it runs this
command. No such link is installed, since Mono's packages own that name. Make
one in a folder that comes early on PATH:

```
ln -s "$(command -v tapline)" ~/.local/bin/mprof-report
```

# OPTIONS

*--reports*=_LIST_
	Prints the listed reports, in the order given. The default is _header_,
	_jit_, _gc_, _sample_, _alloc_, _call_, _metadata_, _exception_, _monitor_,
	_thread_, _domain_, _context_, _heapshot_, _counters_. _stats_ counts the
	file's records by kind, and _coverage_ prints only a notice.

*--traces*
	Shows stacks, outermost frame first, and who refers to each type in a
	heapshot.

*--maxframes*=_N_
	Keeps _N_ frames of each stack; 6 by default. A longer stack first loses the
	wrappers at its inner end, such as the allocator's, as in Mono's tool. If
	the stack is still too long, its outermost frames are dropped.

*--verbose*
	Also shows methods under 1 ms, samples under 0.1%, a heapshot's types after
	the 30th, the names of images and assemblies, and every reading of every
	counter.

*--method-sort*=*total*|*self*|*calls*, *--alloc-sort*=*bytes*|*count*
	How to rank methods, and the types of allocations and heapshots.

*--counters-sort*=*time*|*category*
	How *--verbose* groups the counters.

*--thread*=_ID_
	Only this thread's allocations, calls, samples, exceptions and monitors.
	_ID_ is the id that the report _thread_ prints. Only a file's first 1,023
	threads can be picked; any other _ID_ gets a warning.

*--time*=_FROM_-_TO_
	Only the events of these seconds.

*--track*=_ADDRESS_,..., *--find*=*S:*_SIZE_, *--find*=*T:*_NAME_
	Tells when these objects were created, where they moved, and what referred
	to them in their last heapshot. *--find* picks objects of at least _SIZE_
	bytes, or objects whose type has _NAME_ in its name. This output replaces
	the usual reports. The reports are still printed if *--find* is given
	without *--track* and finds nothing.

*--out*=_FILE_
	Writes the output to _FILE_, once all the input has been read.

*--debug*
	Lists every event on standard error.

*--coverage-out*=_FILE_
	Is ignored.

*--help*
	Lists the options.

# DIFFERENCES

Where Mono's tool prints a wrong figure, this command prints the right one:

- Types that are used before the file defines them have their names, and are
  not summed as _unresolved class (nil)_.
- The monitors of data version 13 are counted. Mono's tool shows 0 for all of
  them.
- A lock is followed when its object moves, and is shown by its first address.
  In a file that was written with the option *calls*, a lock's traces count each
  contention once.
- *--thread* applies to allocations too.
- *--maxframes* keeps the method that allocated, threw or waited. Mono's tool
  keeps the outermost frames of a longer backtrace, and so loses that method.
- Pinned GC handles are listed.
- The record after an image's unloading is not lost.
- Threads that had the same id at different times are listed separately, each
  with its name.
- A heapshot shows the roots of the collection at which it was taken, and counts
  them even without *--traces*. Roots on a stack count as pinning roots.
- A recursive method's total time counts once. A method's leave event closes the
  innermost open call of that method, and any calls made from it that are still
  open. A leave event without a matching enter event is ignored silently.
- The time of a concurrent collection counts only while it stopped the world.
- Performance counters are shown as they are, not summed. Two readings in one
  millisecond are shown once each.
- No figure is cut to 32 bits, and no number has a stray _d_ after it.

It also differs in these ways:

- A truncated or damaged file gives what is intact, and a warning on standard
  error. Errors go there too; wrong usage exits with 2, and other failures with
  1.
- Gzip is read from standard input as well.
- A type or method keeps its row when its assembly is loaded again, and wrappers
  of one name share a row. Rows that tie are in the order of their names.
- The lines of *--track* and *--find* come object by object, and leave out GC
  handles.
- Control characters in names are printed as _?_.
- For a recording of Tapline's own, the header gives the versions of Mono 6 and
  the command line, a thread's id is the kernel's, and _stats_ lists Tapline's
  kinds of event.

One fault of Mono's tool remains, because the file lacks the data to correct it:
a sample in native code that is not exported goes to an exported symbol nearby.
A warning says so.

# SEE ALSO

*tapline*(1), *tapline-mlpd*(7), *tapline-mono*(7)
