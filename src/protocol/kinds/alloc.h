/* Events of the heap. Numbers 24-34. */
#ifndef PROTOCOL_KINDS_ALLOC_H
#define PROTOCOL_KINDS_ALLOC_H

/*
 * A realloc is REALLOC_FREE before the call, then REALLOC or REALLOC_FAILED. FREE_LATE is a free
 * that follows an unrecorded allocation by its thread, so the block is not a temporary.
 */
/* clang-format off */
#define ALLOC_KINDS(X)                                                                             \
    X(ALLOC,          24, "alloc",          CLASS_ALLOC, 3, 1, 0)                                  \
    X(FREE,           25, "free",           0,           1, 1, 0)                                  \
    X(FREE_LATE,      26, "free_late",      0,           1, 1, 0)                                  \
    X(REALLOC_FREE,   27, "realloc_free",   0,           2, 1, 0)                                  \
    X(REALLOC,        28, "realloc",        CLASS_ALLOC, 3, 1, 0)                                  \
    X(REALLOC_FAILED, 29, "realloc_failed", 0,           1, 1, 0)                                  \
    X(POOL,           30, "pool",           0,           1, 0, KIND_CONTEXT | KIND_TEXT)           \
    X(POOL_ALLOC,     31, "pool_alloc",     CLASS_ALLOC, 4, 1, 0)                                  \
    X(POOL_FREE,      32, "pool_free",      0,           2, 1, 0)                                  \
    X(POOL_RESET,     33, "pool_reset",     0,           1, 0, 0)                                  \
    X(HEAPSHOT,       34, "heapshot",       0,           0, 0, KIND_TEXT)
/* clang-format on */

enum { ALLOC_ADDRESS, ALLOC_SIZE, ALLOC_STACK, POOL_ALLOC_POOL };
enum { FREE_ADDRESS };
enum { REALLOC_FREE_IS_LATE = 1 };
enum { POOL_FREE_POOL = 1 };
enum { POOL_ID }; /* of POOL, whose text is the name, and of POOL_RESET */
enum { MAX_POOLS = 255 };

#endif
