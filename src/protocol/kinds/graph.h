/* Events about object graphs. Numbers 44-55. */
#ifndef PROTOCOL_KINDS_GRAPH_H
#define PROTOCOL_KINDS_GRAPH_H

/*
 * A walk of a managed heap is WALK_BEGIN, then objects and roots in any order, then WALK_END, which
 * makes the heapshot. Addresses are those after the collection's moves. A WALK_BEGIN drops a walk
 * that has not ended. References belong to the latest WALK_OBJECT, so one thread emits all of
 * these.
 *
 * A scan of a native heap is made by the daemon: SCAN_BEGIN follows the HEAPSHOT that it belongs
 * to, and the graph comes later, packed, in the texts of SCAN_DATA.
 */
/* clang-format off */
#define GRAPH_KINDS(X)                                                                             \
    X(WALK_BEGIN,     44, "walk_begin",     0, 0, 0, 0)                                            \
    X(WALK_OBJECT,    45, "walk_object",    0, 3, 1, 0)                                            \
    X(WALK_REFERENCE, 46, "walk_reference", 0, 1, 1, 0)                                            \
    X(WALK_ROOT,      47, "walk_root",      0, 2, 1, KIND_TEXT)                                    \
    X(WALK_END,       48, "walk_end",       0, 1, 0, KIND_TEXT)                                    \
    X(SCAN_BEGIN,     49, "scan_begin",     0, 1, 0, 0)                                            \
    X(SCAN_DATA,      50, "scan_data",      0, 0, 0, KIND_TEXT)                                    \
    X(SCAN_END,       51, "scan_end",       0, 3, 0, KIND_TEXT)                                    \
    X(SUPPRESSION,    52, "suppression",    0, 2, 0, KIND_TEXT)                                    \
    X(CALLEE,         53, "callee",         0, 1, 0, KIND_CONTEXT | KIND_TEXT)                     \
    X(ROOT_REGION,    54, "root_region",    0, 3, 0, 0)                                            \
    X(IGNORE,         55, "ignore",         0, 2, 0, 0)
/* clang-format on */

/* The type is an id, as in OBJECT, and is defined before WALK_END. Each object comes once. */
enum { WALK_OBJECT_ADDRESS, WALK_OBJECT_SIZE, WALK_OBJECT_TYPE };
enum { WALK_REFERENCE_TARGET };
/* The text may be empty: a static field as "Namespace.Class.field", or a thread's name. */
enum { WALK_ROOT_TARGET, WALK_ROOT_KIND };
enum { WALK_END_PAUSE_NS }; /* 0 if not known; the text is the heapshot's name */

enum root_kind {
    ROOT_OTHER,
    ROOT_STATIC,       /* a global variable or a static field */
    ROOT_THREAD_LOCAL, /* a thread-local variable or a thread-static field */
    ROOT_STACK,
    ROOT_REGISTER,
    ROOT_HANDLE,    /* a GC handle */
    ROOT_FINALIZER, /* the queue of objects that wait for their finalizers */
    ROOT_RUNTIME,   /* the tables of the runtime or of the dynamic loader */
    ROOT_MAPPING,   /* memory that the program mapped itself */
    ROOT_UNKNOWN,   /* heap memory whose allocation was not seen */
    ROOT_KIND_COUNT,
};

enum { SCAN_BEGIN_FLAGS };
enum {
    SCAN_AT_EXIT = 1 << 0,
    SCAN_UNCLEARED = 1 << 1, /* the agent had stopped clearing old pointers out of new blocks */
};
/* The text is a warning. If no SCAN_DATA came, it says why. */
enum { SCAN_END_PAUSE_NS, SCAN_END_REFERENCES, SCAN_END_IS_PARTIAL };

/*
 * Comes before SCAN_END: lost blocks of this group of the heapshot are no leaks. The text is the
 * suppression's name, a NUL and where it is written.
 */
enum { SUPPRESSION_GROUP, SUPPRESSION_FLAGS };
enum {
    SUPPRESSES_DIRECT = 1 << 0,
    SUPPRESSES_INDIRECT = 1 << 1,
    SUPPRESSES_ALL = SUPPRESSES_DIRECT | SUPPRESSES_INDIRECT,
    SUPPRESSES_FIRST = 1 << 2, /* what it leads to is not counted for a pattern that matches too */
};

/* The text names an allocating function, such as calloc, that was called from the location. */
enum { CALLEE_LOCATION };
/* The name for a call of realloc with a null pointer, which Valgrind takes for one of malloc. */
#define CALLEE_FIRST_REALLOC "realloc(NULL)"

enum { ROOT_REGION_START, ROOT_REGION_SIZE, ROOT_REGION_IS_ADDED };

/* The program says that a block is no leak, or that none is which the thread allocates meanwhile.
 */
enum { IGNORE_WHAT, IGNORE_ADDRESS };
enum { IGNORE_BLOCK, IGNORE_BEGIN, IGNORE_END };

#endif
