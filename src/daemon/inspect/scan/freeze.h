/* Holds all threads of a process still, through a tracer. For one thread's use. */
#ifndef DAEMON_INSPECT_SCAN_FREEZE_H
#define DAEMON_INSPECT_SCAN_FREEZE_H

#include "common/array.h"
#include "common/ptrace/tracee_x86_64.h"
#include "daemon/inspect/tracer/tracer.h"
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

    struct array threads; /* they stay after freeze_end */
    uint64_t start_ns, pause_ns;
    bool in_realloc; /* a thread could not be stopped elsewhere */

    /* Only in the daemon. */
    struct tracer tracer;
    bool is_frozen, wants_image, has_heard_of_image;
    pid_t image;
    bool was_cut_short; /* the tracer has let the program or its image go, unasked */

    /* Only in the tracer. */
    uint64_t continuation; /* as in a tracee */
    struct array mappings; /* as of just before */
};

/* Returns a thread that is alive, which the first need not be. */
pid_t freeze_prepare(struct freeze *freeze);
/*
 * freeze_end is due even if this fails. A lone thread that holds still is stopped only for an
 * image.
 */
int freeze_begin(struct freeze *freeze, bool wants_image, struct error *error);
/* The pid of the image that the tracer has made, or 0. It lasts until freeze_remove_image. */
pid_t freeze_await_image(struct freeze *freeze);
/* Lets the threads go on. May be repeated. False if what has been read so far cannot be trusted. */
bool freeze_end(struct freeze *freeze);
/* Ends the tracer. Any image is killed, and the program collects it. */
void freeze_remove_image(struct freeze *freeze);
void freeze_deinit(struct freeze *freeze);

/* Says why we may not stop or read the thread. */
int freeze_explain_denial(const struct freeze *freeze, pid_t tid, struct error *error);

/* One of those that were frozen. */
pid_t freeze_some_thread(const struct freeze *freeze);
/* Takes the registers of the thread that holds still. */
void freeze_take_hold(struct frozen_thread *thread, const struct hold *hold);

#endif
