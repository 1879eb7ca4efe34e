#include "daemon/sessions/mailbox.h"

#include <utlist.h>

/* A thread that wants to be the owner. Its message has no `deliver`. */
struct waiter {
    struct message message;
    pthread_cond_t wake;
    bool is_asleep, is_owner;
};

/* Both are called with the lock. */
static void take_turn(struct mailbox *mailbox, struct waiter *waiter)
{
    waiter->is_owner = !mailbox->is_owned;
    mailbox->is_owned = true;
    if (!waiter->is_owner)
        DL_APPEND(mailbox->queue, &waiter->message);
}

static void pass_on(struct mailbox *mailbox)
{
    for (struct message *message; (message = mailbox->queue);) {
        DL_DELETE(mailbox->queue, message);
        if (!message->deliver) {
            struct waiter *waiter = CONTAINER_OF(message, struct waiter, message);
            waiter->is_owner = true;
            pthread_cond_signal(&waiter->wake);
            return;
        }
        pthread_mutex_unlock(&mailbox->lock);
        message->deliver(message);
        pthread_mutex_lock(&mailbox->lock);
    }
    mailbox->is_owned = false;
}

void mailbox_send(struct mailbox *mailbox, struct message *message)
{
    pthread_mutex_lock(&mailbox->lock);
    DL_APPEND(mailbox->queue, message);
    if (!mailbox->is_owned) {
        mailbox->is_owned = true;
        pass_on(mailbox);
    }
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_acquire(struct mailbox *mailbox)
{
    struct waiter waiter = {.wake = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&mailbox->lock);
    take_turn(mailbox, &waiter);
    while (!waiter.is_owner)
        workers_await(&waiter.wake, &mailbox->lock, NO_DEADLINE);
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_release(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    pass_on(mailbox);
    pthread_mutex_unlock(&mailbox->lock);
}

bool mailbox_wait(struct mailbox *mailbox, uint64_t deadline_ns)
{
    struct waiter waiter = {.wake = PTHREAD_COND_INITIALIZER, .is_asleep = true};
    bool in_time = true;
    pthread_mutex_lock(&mailbox->lock);
    DL_APPEND(mailbox->sleepers, &waiter.message);
    pass_on(mailbox);
    while (!waiter.is_owner) {
        if (workers_await(&waiter.wake, &mailbox->lock,
                          waiter.is_asleep ? deadline_ns : NO_DEADLINE) ||
            !waiter.is_asleep)
            continue;
        in_time = waiter.is_asleep = false;
        DL_DELETE(mailbox->sleepers, &waiter.message);
        take_turn(mailbox, &waiter);
    }
    pthread_mutex_unlock(&mailbox->lock);
    return in_time;
}

void mailbox_notify(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    for (struct message *sleeper = mailbox->sleepers; sleeper; sleeper = sleeper->next)
        CONTAINER_OF(sleeper, struct waiter, message)->is_asleep = false;
    DL_CONCAT(mailbox->queue, mailbox->sleepers);
    mailbox->sleepers = NULL;
    pthread_mutex_unlock(&mailbox->lock);
}
