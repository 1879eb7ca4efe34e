/* Holds all threads of a process still. For one thread's use. */
#ifndef DAEMON_SCAN_FREEZE_H
#define DAEMON_SCAN_FREEZE_H

#include "common/error.h"
#include "common/ptrace/diversion_x86_64.h"
#include "protocol/scan.h"

enum { FROZEN_MAX_WORDS = 512 };

struct frozen_thread {
    struct tracee tracee;
    bool is_stopped; /* by us, and not by holding still of its own accord */
    uint64_t thread_pointer;
    uint64_t stack_pointer; /* the lowest address that is in use */
    size_t word_count;
    uint64_t words[FROZEN_MAX_WORDS]; /* its registers */
};

struct freeze {
    /* Set by the caller. */
    pid_t pid;
    int pidfd;
    uid_t owner; /* of its session */
    struct shared_scan *shared;
    const struct hold *hold; /* NULL unless a thread holds still */

    struct array threads;  /* they stay after freeze_end */
    uint64_t continuation; /* as in a tracee */
    uint64_t start_ns, pause_ns;
    bool in_realloc;       /* a thread could not be stopped elsewhere */
    struct array mappings; /* as of just before */
};

/* Does what the program need not wait for. Returns one of its threads. */
pid_t freeze_prepare(struct freeze *freeze);
/* freeze_end is due even if this fails. A lone thread that holds still is stopped only if need be.
 */
int freeze_begin(struct freeze *freeze, bool needs_ptrace, struct error *error);
/* Lets the threads go on. May be repeated. */
void freeze_end(struct freeze *freeze);
void freeze_deinit(struct freeze *freeze);

/* Says why we may not stop or read the thread. */
int freeze_explain_denial(const struct freeze *freeze, pid_t tid, struct error *error);

/* A thread that is alive, which the first need not be. */
pid_t freeze_some_thread(const struct freeze *freeze);

#endif
