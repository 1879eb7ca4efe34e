/* Waiting for locks: by lock, by who waited and by who held it, and who is waiting now. */
#ifndef DECODE_PROFILE_LOCKS_H
#define DECODE_PROFILE_LOCKS_H

#include "decode/profile/profile.h"

/* So that memory stays bounded, later locks that have the same name share a row. */
enum { LOCKS_TOLD_APART = 4096 };

/* An id is a row's index plus one. A lock's rows in a table form a list, whose ids fall. */
struct lock_row {
    uint64_t identity; /* 0 for a row that several share */
    uint64_t type;
    uint64_t name, location, allocation; /* a text, a location and a stack; any may be 0 */
    uint64_t first_waiter, first_holder, first_bucket;
};

/* The start of each row in such a list. */
struct lock_link {
    uint64_t lock, next;
};

struct lock_waiter_row {
    struct lock_link link;
    uint64_t stack, thread;
    uint64_t contentions, acquired, failed, wait_ns, max_wait_ns;
    uint64_t seemed_idle; /* how many of the contentions */
    uint64_t is_idle;     /* it waits for work, not for a lock; set by settle */
};

struct lock_holder_row {
    struct lock_link link;
    uint64_t stack, thread, wait_ns;
};

/* How many waits took about so long. */
struct lock_bucket_row {
    struct lock_link link;
    uint64_t up_to_ns, count;
};

/* A thread that is waiting. Made by settle. */
struct lock_blocked_row {
    uint64_t thread, tid, waiter, identity, flags, since_ns;
    uint64_t owner, owner_tid; /* 0 where unknown */
};

/* What turns a lock's identity into its row. */
struct lock_directory {
    struct array known;
    struct map known_ids; /* by identity */
    struct map lock_ids;  /* by all that a row says */
};

/* What the names of functions say about the futexes that they wait on. */
struct futex_verdicts {
    struct map by_place;
    size_t symbols_seen;
};

struct locks {
    struct array locks, waiters, holders, buckets, blocked;

    struct lock_directory directory;
    struct futex_verdicts verdicts;
    struct map waiter_ids, holder_ids, bucket_ids;
    struct map threads;    /* by id: a struct lock_thread * */
    struct map thread_ids; /* by tid */
    struct array queues;
    struct map queue_ids; /* by identity */
    bool is_fed;          /* false in a copy, whose tables must stay as they are */
};

extern const struct part locks_part;

/* The id of the lock of a LOCK_CONTENDED event; 0 when out of memory. `name` is a text or 0. */
uint64_t lock_directory_find(struct profile *profile, struct locks *locks,
                             const struct event *event, uint64_t name);
void lock_directory_deinit(struct lock_directory *directory);

/* Sets `is_idle` of each waiter. */
void futex_verdicts_apply(struct profile *profile, struct locks *locks);

/* The row after `link` in its list, or with NULL the row `first`. NULL at the end. */
static inline void *locks_next(const struct array *table, size_t row_size, uint64_t first,
                               const struct lock_link *link)
{
    void *row = table_row(table, row_size, (link ? link->next : first) - 1);
    return link && row && (const void *)row >= (const void *)link ? NULL : row;
}

#define LOCKS_EACH(table, type, first, row)                                                        \
    for (const type *row = locks_next(table, sizeof(type), first, NULL); row;                      \
         row = locks_next(table, sizeof(type), 0, &(row)->link))

#endif
