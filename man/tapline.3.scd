tapline(3)

# NAME

tapline.h - control Tapline from inside a program, and profile pool allocators

# SYNOPSIS

```
#include <tapline.h>

void tapline_enable(const char *classes);
void tapline_disable(const char *classes);
void tapline_heapshot(const char *name);

void tapline_pool_alloc(const char *pool, const void *block, size_t size);
void tapline_pool_free(const char *pool, const void *block);
void tapline_pool_reset(const char *pool);
```

# DESCRIPTION

There is nothing to link, except *-ldl* with a glibc before 2.34. The calls do
nothing unless the program runs under Tapline. Each source file checks that
once, at its first call. Any thread may call these functions.

*tapline_enable* and *tapline_disable* take a list of classes of events, as
*tapline enable* and *tapline disable* do. A wrong list gives the session a
warning.

*tapline_heapshot* takes a heapshot at this point of the program, and returns
once the daemon has a copy of the program's memory. _name_ may be NULL.

The pool calls report the blocks of the program's own allocator. Calls with the
same _pool_ name refer to the same pool. There may be up to 255 pools.
*tapline_pool_reset* frees all of a pool's blocks. A pool lies inside other
memory, so its blocks are reported separately from the heap's totals. Pool
blocks are never sampled.

# EXAMPLE

```
tapline_enable("alloc");      /* under: tapline run --paused */
serve_requests();
tapline_heapshot("served");
```

# SEE ALSO

*tapline*(1)
