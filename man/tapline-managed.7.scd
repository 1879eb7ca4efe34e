tapline-managed(7)

# NAME

tapline-managed - what Tapline's reports say about a Mono process

# DESCRIPTION

A session of the Mono runtime, live, recorded or read from a _.mlpd_ file, has
the parts below. Each can be named in *--reports*. One whose class was never on
is null. *--thread* applies to _alloc_, _exceptions_ and _calls_.

Stacks leave out the wrappers that the runtime puts between methods, unless
*--wrappers* is given to *report*, *heapshot*, *diff*, *why* or *export*. A
stack of nothing but wrappers keeps its innermost one.

# ALLOC

Each site has a _type_, and _types_ sums them by name. Sizes are rounded up to
8 bytes.

Nothing frees an object, so _live_count_ and _live_bytes_ are as of the last
heap walk, whose time is _live_time_ns_, and the peak is that of the walks.
Before the first walk these are null; _temporary_count_ always is. They cover
the objects whose allocation was seen. While sampling, or with _alloc_ off, a
young object that stays pinned through a collection without a walk drops out of
them.

# GC

```
{collections, pauses, pause_ns, max_pause_ns, moves,
 resizes, heap_bytes, max_heap_bytes,
 generations: [{name, collections, pauses, pause_ns, max_pause_ns}],
 recent: [{number, generation, time_ns, duration_ns,
           pauses, pause_ns, moves}],
 heap_sizes: [{time_ns, bytes}],
 summaries: [{collection, time_ns, FATE, types: [{name, FATE}]}],
 handles: [{name, created, freed, live, max_live}],
 finalizers: {passes, count, total_ns, max_ns,
              types: [{name, count, total_ns, max_ns}]}}

FATE = survived_count, survived_bytes, died_count, died_bytes
```

A pause lasts from the request to stop the world until it runs again. It belongs
to the generation _minor_ or _major_, or to _none_ if no collection began or
ended in it. A concurrent major collection has two pauses, and its _duration_ns_
includes the time between them.

Collections are numbered from 1. At least the latest 1,000 collections and heap
sizes are kept, and the latest 32 summaries; *--limit* shows the latest of
those.

A summary is made by each heap walk after a major collection. Its survivors are
all the objects in the heap, counted exactly. The dead are those whose
allocation was seen and that have gone since the walk before, in any collection;
without _alloc_ they are null.

# EXCEPTIONS

```
{throws, sites: [{stack, type, count}], types: [{name, count}],
 top: [{function, count}], clauses: {catch, filter, finally, fault}}
```

_clauses_ counts the handlers that ran, and is null where the runtime does not
report them. The field for *--sort* and *--metric* is _throws_.

# CALLS

```
{calls, self_ns, method_count,
 methods: [{name, calls, self_ns, total_ns,
            callers: [{name, calls, self_ns, total_ns}]}]}
```

Times are wall time. _total_ns_ includes the callees, and counts a recursive
method's time once. Calls that are still open count up to the latest event. A
caller's figures are those of the method when called from there. The list is
sorted by _total_ns_, or by *--sort* _self_ns_ or _calls_, and *export --metric*
takes the same fields.

Call paths are kept to a depth of 128, and 1,048,576 in number. Beyond that a
path keeps only its last caller; the figures above stay exact.

# JIT AND LOADED

```
jit     {count, bytes, compile_ns,
         methods: [{name, count, bytes, compile_ns}],
         buffers: [{name, count, bytes}]}
loaded  {images, assemblies, domains, contexts}, each
        {loads, unloads, list: [{name, id, time_ns, unloaded}]}
```

_jit_ counts the methods that became runnable, precompiled ones too, and
_buffers_ the runtime's other code by kind. Once _loaded_ has more than 4,096
entries, unloaded ones may be dropped from its lists.

# COUNTERS

```
[{section, name, unit, time_ns, value, history: [{time_ns, value}]}]
```

The runtime's counters, with those that changed most often first. _unit_ is
_ns_, _bytes_, _percent_ or null, and _value_ a number or a string. _time_ns_ is
that of the last change. The history has at most 65 of the changes, evenly
picked.

# SEE ALSO

*tapline*(1), *tapline-mlpd*(7)
