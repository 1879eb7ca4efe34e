/*
 * Gives some data one owner at a time. Those who want something of it form one queue, and are
 * served in turn. They either send a message, which the owner delivers as it lets go, or wait to
 * become the owner. So a session that is fed without pause starves nobody.
 */
#ifndef DAEMON_SESSIONS_MAILBOX_H
#define DAEMON_SESSIONS_MAILBOX_H

#include "daemon/daemon.h"

/* Its sender owns its memory. `deliver` runs as the owner, may free it, and must not let go. */
struct message {
    void (*deliver)(struct message *message);
    struct message *prev, *next;
};

struct mailbox {
    pthread_mutex_t lock; /* held only to change the members below */
    bool is_owned;
    struct message *queue;
    struct message *sleepers; /* in mailbox_wait */
};

#define MAILBOX_INITIALIZER                                                                        \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* Never waits for the owner. If there is none, the caller delivers the message. */
void mailbox_send(struct mailbox *mailbox, struct message *message);
void mailbox_acquire(struct mailbox *mailbox);

/* These three are for the owner. */
void mailbox_release(struct mailbox *mailbox);
/* Lets go until mailbox_notify. False if CLOCK_MONOTONIC passes `deadline_ns` first. */
bool mailbox_wait(struct mailbox *mailbox, uint64_t deadline_ns);
void mailbox_notify(struct mailbox *mailbox);

#endif
