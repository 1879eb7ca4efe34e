/* Events about the run that a process belongs to. Numbers 120-127. */
#ifndef PROTOCOL_KINDS_RUN_H
#define PROTOCOL_KINDS_RUN_H

/* clang-format off */
#define RUN_KINDS(X)                                                                               \
    X(EXEC,    120, "exec",    0, 3, 0, KIND_TEXT)                                                 \
    X(RUN,     121, "run",     0, 2, 0, KIND_CONTEXT)                                              \
    X(TITLE,   122, "title",   0, 0, 0, KIND_CONTEXT | KIND_TEXT)                                  \
    X(STALLED, 123, "stalled", 0, 2, 0, 0)                                                         \
    X(THINNED, 124, "thinned", 0, 2, 0, KIND_CONTEXT)                                              \
    X(PICK,    125, "pick",    0, 1, 0, 0)                                                         \
    X(ENDING,  126, "ending",  0, 1, 0, KIND_CONTEXT)                                              \
    X(RUN_HEAPSHOT, 127, "run_heapshot", 0, 2, 0, 0)
/* clang-format on */

/*
 * A process is about to run a program, which should then open a session. The pid is as that process
 * sees it. The text is the program's name, a NUL, and why it will open none, if that is known.
 */
enum { EXEC_PID, EXEC_MONOTONIC_NS, EXEC_FLAGS };
enum {
    EXEC_FAILED = 1 << 0,            /* takes back the event with this pid and time */
    EXEC_PID_IS_PARENT = 1 << 1,     /* libc does not tell the pid of the child */
    EXEC_HIDES_DESCENDANTS = 1 << 2, /* what the program runs will open no session either */
};

/* The start puts the session's times in order with those of the run's other sessions. */
enum { RUN_ID, RUN_STARTED_UNIX_NS };
/* When the process called exit or exec, which the daemon sees only later. */
enum { ENDING_NS };
/* One of the session's heapshots was taken as a part of one of the run's. */
enum { RUN_HEAPSHOT_OWN_ID, RUN_HEAPSHOT_ID };
/* The text of TITLE is what the process now shows in place of its command line; empty for none. */

/* How long the program has waited for the daemon since the last one; whether it has refused to. */
enum { STALLED_NS, STALLED_HAS_DROPPED };

/* Waiting passed --max-stall-share, so the heap is sampled, or more sparsely than was asked for. */
enum { THINNED_FROM_NS, THINNED_SAMPLE_BYTES };

/*
 * From then on, this comes before each allocation and says at which rate that was picked, since
 * threads do not all change at the same moment. The daemon adds one of no thread after THINNED.
 */
enum { PICK_SAMPLE_BYTES };

#endif
