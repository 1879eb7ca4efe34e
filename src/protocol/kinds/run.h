/* Events about the run that a process belongs to. Numbers 120-127. */
#ifndef PROTOCOL_KINDS_RUN_H
#define PROTOCOL_KINDS_RUN_H

/* clang-format off */
#define RUN_KINDS(X)                                                                               \
    X(EXEC, 120, "exec", 0, 3, 0, KIND_TEXT)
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

#endif
