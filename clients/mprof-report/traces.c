#include "clients/mprof-report/mprof.h"
#include "common/hash.h"

#include <inttypes.h>
#include <stdlib.h>

struct trace {
    uint64_t subject, weight, key, stack;
};

static size_t frames_of(const struct mprof *mprof, uint64_t stack,
                        const struct frame_name *frames[NAMES_MAX_FRAMES])
{
    return names_innermost(mprof->query.names, stack, mprof->options->max_frames, frames);
}

void traces_add(struct traces *traces, uint64_t subject, uint64_t stack, uint64_t weight)
{
    const struct frame_name *frames[NAMES_MAX_FRAMES];
    struct mprof *mprof = traces->mprof;
    size_t depth = mprof->options->traces && weight ? frames_of(mprof, stack, frames) : 0;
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
        for (size_t depth = frames_of(traces->mprof, trace->stack, frames); depth--;)
            mprof_print_text(out, "\t\t", frames[depth]->function);
    }
}

void traces_deinit(struct traces *traces)
{
    array_deinit(&traces->rows);
    map_deinit(&traces->row_ids);
}
