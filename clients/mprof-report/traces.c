#include "clients/mprof-report/mprof.h"
#include "common/hash.h"
#include "decode/profile/managed/calls.h"
#include "protocol/managed_names.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_WRAPPERS = 16 }; /* in a row */

struct trace {
    uint64_t subject, weight, key, stack;
};

/* With `calls`, Mono's profiler writes no backtraces, and stacks are those of the open calls. */
static bool has_backtraces(const struct traces *traces)
{
    const struct mprof *mprof = traces->mprof;
    return !traces->are_callers && !(mprof->facts && mprof->query.profile->calls->paths.count);
}

/*
 * The original cuts a backtrace at its inner end, so the runtime's wrappers there are the first
 * frames to go. Beyond those we cut at the outer end, which keeps the place of the event.
 */
static size_t frames_of(const struct traces *traces, uint64_t stack,
                        const struct frame_name *frames[NAMES_MAX_FRAMES])
{
    const struct mprof *mprof = traces->mprof;
    size_t most = MIN(mprof->options->max_frames, (uint64_t)NAMES_MAX_FRAMES);
    if (!has_backtraces(traces))
        return names_innermost(mprof->query.names, stack, most, frames);
    size_t depth = names_innermost(mprof->query.names, stack, most + MAX_WRAPPERS, frames);
    size_t first = depth && strcmp(frames[0]->function, MANAGED_JIT_FUNCTION) == 0;
    while (depth - first > most && managed_is_wrapper(frames[first]->function))
        first++;
    depth = MIN(depth - first, most);
    for (size_t i = 0; i < depth; i++)
        frames[i] = frames[first + i];
    return depth;
}

void traces_add(struct traces *traces, uint64_t subject, uint64_t stack, uint64_t weight)
{
    const struct frame_name *frames[NAMES_MAX_FRAMES];
    struct mprof *mprof = traces->mprof;
    size_t depth = mprof->options->traces && weight ? frames_of(traces, stack, frames) : 0;
    if (!depth)
        return;
    uint64_t functions[NAMES_MAX_FRAMES];
    for (size_t i = 0; i < depth; i++)
        functions[i] = frames[i]->function_key;
    struct trace added = {subject, weight,
                          hash_bytes(functions, depth * sizeof *functions, subject), stack};
    struct trace *known =
        TABLE_ROW(&traces->rows, struct trace, map_get(&traces->row_ids, added.key) - 1);
    if (known)
        known->weight += weight;
    else
        mprof->query.out_of_memory |= !array_append(&traces->rows, sizeof added, &added, 1) ||
                                      !map_put(&traces->row_ids, added.key, traces->rows.count);
}

static int by_subject_and_weight(const void *first, const void *second)
{
    const struct trace *a = first;
    const struct trace *b = second;
    return a->subject != b->subject ? COMPARE(a->subject, b->subject)
           : a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                    : COMPARE(a->stack, b->stack);
}

/* From now on, `row_ids` leads from a subject to its first row. */
static void sort(struct traces *traces)
{
    qsort(traces->rows.items, traces->rows.count, sizeof(struct trace), by_subject_and_weight);
    map_deinit(&traces->row_ids);
    for (size_t id = traces->rows.count; id; id--)
        traces->mprof->query.out_of_memory |=
            !map_put(&traces->row_ids, ARRAY_AT(&traces->rows, struct trace, id - 1)->subject, id);
    traces->sorted = true;
}

void traces_write(struct traces *traces, uint64_t subject, const char *unit)
{
    if (!traces->sorted && traces->rows.count)
        sort(traces);
    FILE *out = traces->mprof->out;
    const struct trace *trace;
    for (uint64_t id = map_get(&traces->row_ids, subject);
         (trace = TABLE_ROW(&traces->rows, struct trace, id - 1)) && trace->subject == subject;
         id++) {
        mprof_print(out, "\t", "%" PRIu64 " %s from:", trace->weight, unit);
        const struct frame_name *frames[NAMES_MAX_FRAMES];
        for (size_t depth = frames_of(traces, trace->stack, frames); depth--;)
            mprof_print(out, "\t\t", "%.*s", MPROF_PLAIN(frames[depth]->function));
    }
}

void traces_deinit(struct traces *traces)
{
    array_deinit(&traces->rows);
    map_deinit(&traces->row_ids);
}
