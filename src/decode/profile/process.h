/* Who was profiled, how it ended, what could not be seen, and the statistics of its stream. */
#ifndef DECODE_PROFILE_PROCESS_H
#define DECODE_PROFILE_PROCESS_H

#include "decode/profile/profile.h"

struct process_row {
    uint64_t pid, ppid, key, parent_key, fork, run, flags, sample_bytes; /* as in PROCESS */
    uint64_t name, command;                                              /* texts */
    uint64_t state, exit_code, signal;                                   /* as in END */
    uint64_t enabled, ever_enabled, unmeasured;                          /* classes */
    uint64_t incomplete, out_of_memory;
    uint64_t gaps, lost_events, first_gap_ns, last_gap_ns;
    uint64_t time_ns; /* of the latest event */
    uint64_t rss_bytes, peak_rss_bytes;
    uint64_t blocks, packed_bytes; /* as recorded, with headers; if not recorded, as sent and 0 */
    uint64_t id;                   /* the session's number */
    uint64_t started_unix_ms;
    uint64_t ever_disabled;             /* classes */
    uint64_t alloc_on_ns, alloc_off_ns; /* when that class was last switched on, and off */
    /* `sample_bytes` starts as the first of these, and rises with PICK events. */
    uint64_t first_sample_bytes;
    uint64_t thinned_bytes, thinned_from_ns; /* as in THINNED */
    uint64_t stalled_ns, dropped_for_share;
    uint64_t run_id, started_unix_ns, ending_ns; /* as in RUN and ENDING; 0 if not known */
    uint64_t title; /* a label; 0 while the process shows its command */
    /* The programs that it ran and that the agent could not enter, and a text about the first. */
    uint64_t unprofiled_count, unprofiled_cause;
};

struct kind_stats {
    uint64_t count, bytes;
    uint64_t sizes; /* a bit for each encoded size below 64 that occurred */
    uint64_t min_large, max_large;
};

/* Of the events that were read from a file. */
struct time_range {
    bool is_set;
    uint64_t from_ns, to_ns;
    uint64_t duration_ns; /* of the whole session; its `time_ns` stops at the end of the range */
};

struct process {
    struct process_row row;
    struct kind_stats kinds[KIND_LIMIT];
    struct array warnings; /* texts */
    struct time_range range;
};

extern const struct part process_part;

/* Repeats are dropped. */
void process_warn(struct profile *profile, bool incomplete, const char *format, ...) PRINTF(3, 4);

uint64_t process_event_count(const struct process *process);

static inline enum runtime process_runtime(const struct process_row *row)
{
    return (enum runtime)(row->flags >> PROCESS_RUNTIME_SHIFT & PROCESS_RUNTIME_MASK);
}

static inline void process_count_block(struct process *process, size_t packed_bytes)
{
    process->row.blocks++;
    process->row.packed_bytes += packed_bytes;
}

ALWAYS_INLINE void process_count_size(struct process *process, const struct event *event)
{
    struct kind_stats *kind = &process->kinds[event->kind];
    uint64_t size = event->encoded_size;
    kind->count++;
    kind->bytes += size;
    if (LIKELY(size < 64)) {
        kind->sizes |= UINT64_C(1) << size;
    } else {
        kind->min_large = kind->min_large && kind->min_large < size ? kind->min_large : size;
        kind->max_large = MAX(kind->max_large, size);
    }
}

ALWAYS_INLINE void process_reach_time(struct process *process, uint64_t time_ns)
{
    if (time_ns > process->row.time_ns)
        process->row.time_ns = time_ns;
}

ALWAYS_INLINE void process_count(struct process *process, const struct event *event)
{
    process_count_size(process, event);
    process_reach_time(process, event->time);
}

#endif
