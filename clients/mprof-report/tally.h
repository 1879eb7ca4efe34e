/*
 * What mprof-report needs and a profile does not keep: every thread, counter reading and heapshot,
 * where a profile's are bounded; the stacks of GC handles; and collection times by Mono's
 * definition. Moves are counted here so that the profile need not follow them. Stacks and types are
 * the events' ids.
 */
#ifndef CLIENTS_MPROF_REPORT_TALLY_H
#define CLIENTS_MPROF_REPORT_TALLY_H

#include "decode/profile/managed/gc.h"
#include "decode/profile/memory/live.h"

/* The objects of one type in a heapshot. */
struct shot_class {
    uint64_t type, count, bytes;
    uint64_t roots, pinning_roots;
    size_t first_referrer, referrer_count;
};

struct shot_referrer {
    uint64_t type, from_type, count;
};

struct shot {
    uint64_t time_ns, roots;
    struct array classes; /* by type; those without objects are left out */
    struct array referrers;
};

struct tally_walk {
    bool open;
    uint64_t time_ns, roots;
    uint32_t type;        /* of the latest object */
    struct array classes; /* by type id */
    struct live types;    /* of the objects: a block's site is the type plus one */
    struct array edges;
};

struct tally_thread {
    uint64_t tid;
    char *name;
};

struct tally_reading {
    uint64_t counter, time_ns, value;
    char *text;
};

/* Set the first members, and leave the rest zero. */
struct tally {
    bool counts_references, keeps_readings;

    bool out_of_memory;
    uint64_t moves;
    /* From a collection's start to its end, but only while the world is stopped. */
    struct durations collections[GC_GENERATIONS];
    struct {
        bool running, in_first_pause;
        uint64_t since_ns, spent_ns;
    } current[GC_GENERATIONS];
    uint64_t stopped_ns;

    struct map handle_stacks; /* counts, by stack times TALLY_HANDLE_SUBJECTS plus subject */
    struct array threads;     /* by id */
    struct array readings;
    struct tally_walk walk;
    struct array shots;
};

enum { TALLY_HANDLE_SUBJECTS = 2 * HANDLE_KINDS };

static inline uint64_t tally_handle_subject(uint64_t kind, bool created)
{
    return 2 * kind + created;
}

static inline bool tally_is_walk(unsigned kind)
{
    return kind >= EVENT_WALK_BEGIN && kind <= EVENT_WALK_END;
}

void tally_take(struct tally *tally, const struct event *events, size_t count);
void tally_deinit(struct tally *tally);

/* For tally.c. Takes the events of a walk at the start of `events`, and returns their number. */
size_t tally_take_walk(struct tally *tally, const struct event *events, size_t count);
void tally_walk_deinit(struct tally_walk *walk);

#endif
