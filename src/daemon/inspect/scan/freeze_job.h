/*
 * The tracer's share in a heapshot. It sends a freeze_answer, the threads, and the pid of an image
 * if one is wanted. At the daemon's word it lets the threads go and sends the length of the pause.
 * When the daemon hangs up, it removes the image. If the daemon is silent, it does both unasked.
 */
#ifndef DAEMON_INSPECT_SCAN_FREEZE_JOB_H
#define DAEMON_INSPECT_SCAN_FREEZE_JOB_H

#include "common/ptrace/diversion_x86_64.h"
#include "daemon/inspect/scan/freeze.h"

struct freeze_request {
    uid_t owner;
    bool is_held, wants_image;
    struct hold hold;
    struct shared_scan shared; /* a copy */
};

struct freeze_answer {
    int result;
    struct error error;
    bool in_realloc;
    size_t thread_count;
};

/* The second only removes the image that a tracer has left behind when it died. */
extern const struct tracer_job freeze_job, image_removal_job;

/* The rest runs in the tracer. */

int freeze_stop_threads(struct freeze *freeze, struct error *error);
void freeze_release_threads(struct freeze *freeze);

struct traced_image {
    struct diversion_code code;
    pid_t pid;     /* 0 if there is none */
    pid_t own_pid; /* as its parent knows it */
    int pidfd;
};

/* While the threads are stopped. */
void image_create(struct traced_image *image, struct freeze *freeze);
/* Finds the one that the thread has made, if it has made one. */
void image_find(struct traced_image *image, const struct freeze *freeze, pid_t tid);
/* Ends it, and has the program collect it. */
void image_remove(struct traced_image *image, struct freeze *freeze);

#endif
