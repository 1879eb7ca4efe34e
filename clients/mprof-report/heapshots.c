/* The report `heapshot`. */
#include "clients/mprof-report/mprof.h"
#include "decode/profile/managed/objects.h"

#include <inttypes.h>
#include <stdlib.h>

enum { CLASSES_SHOWN = 30 };

static const char *type_name(const struct mprof *mprof, uint64_t type)
{
    return managed_type(&mprof->query, objects_type_name(mprof->query.profile, type));
}

static int by_type(const void *a, const void *b)
{
    return COMPARE(((const struct shot_class *)a)->type, ((const struct shot_class *)b)->type);
}

static void write_class(const struct mprof *mprof, const struct shot *shot,
                        const struct shot_class *class, const struct shot *previous)
{
    const struct shot_class *before = previous && previous->classes.count
                                          ? bsearch(class, previous->classes.items,
                                                    previous->classes.count, sizeof *class, by_type)
                                          : NULL;
    char change[80] = "";
    if (before)
        snprintf(change, sizeof change, " (bytes: %+" PRId64 ", count: %+" PRId64 ")",
                 (int64_t)(class->bytes - before->bytes), (int64_t)(class->count - before->count));
    mprof_print(mprof->out, "\t", "%10" PRIu64 " %10" PRIu64 " %8" PRIu64 " %.*s%s", class->bytes,
                class->count, class->bytes / class->count,
                MPROF_PLAIN(type_name(mprof, class->type)), change);
    if (class->roots)
        mprof_print(mprof->out, "\t\t", "%" PRIu64 " root references (%" PRIu64 " pinning)",
                    class->roots, class->pinning_roots);
    for (size_t i = 0; i < class->referrer_count; i++) {
        const struct shot_referrer *referrer =
            ARRAY_AT(&shot->referrers, struct shot_referrer, class->first_referrer + i);
        mprof_print(mprof->out, "\t\t", "%" PRIu64 " references from: %.*s", referrer->count,
                    MPROF_PLAIN(type_name(mprof, referrer->from_type)));
    }
}

static void write_shot(struct mprof *mprof, size_t number)
{
    const struct shot *shot = ARRAY_AT(&mprof->tally.shots, struct shot, number);
    struct array ranking = {0};
    uint64_t bytes = 0;
    uint64_t count = 0;
    ARRAY_EACH (&shot->classes, const struct shot_class, class) {
        bytes += class->bytes;
        count += class->count;
        ranked_add(&mprof->query, &ranking,
                   (struct ranked){mprof->options->by_count ? class->count : class->bytes,
                                   type_name(mprof, class->type), class});
    }
    mprof_print(mprof->out, "\n\t",
                "Heap shot %zu at %.3f secs: size: %" PRIu64 ", object count: %" PRIu64
                ", class count: %zu, roots: %" PRIu64,
                number, (double)shot->time_ns / 1e9, bytes, count, shot->classes.count,
                shot->roots);
    mprof_print(mprof->out, "\t", "%10s %10s %8s Class name", "Bytes", "Count", "Average");
    ranked_sort(&ranking, mprof->options->verbose ? SIZE_MAX : CLASSES_SHOWN);
    ARRAY_EACH (&ranking, const struct ranked, item)
        write_class(mprof, shot, item->row, number ? shot - 1 : NULL);
    array_deinit(&ranking);
}

void mprof_write_heapshots(struct mprof *mprof)
{
    if (mprof->tally.shots.count)
        mprof_heading(mprof->out, "Heap shot summary");
    for (size_t number = 0; number < mprof->tally.shots.count; number++)
        write_shot(mprof, number);
}
