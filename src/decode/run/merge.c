#include "decode/run/merge.h"

#include "common/clock.h"
#include "decode/profile/cpu.h"
#include "decode/profile/locks/locks.h"
#include "decode/profile/memory/mappings.h"
#include "decode/profile/threads.h"
#include "decode/run/state.h"

#include <stdlib.h>

struct merge *merge_create(void)
{
    struct merge *merge = calloc(1, sizeof *merge);
    if (merge && (merge->sum = profile_create())) {
        merge->sum->process->row.flags = PROCESS_MARKS_STACKS;
        return merge;
    }
    free(merge);
    return NULL;
}

static void drop_figures(struct merge *merge)
{
    struct map *maps[] = {&merge->mappings, &merge->cpu_rows, &merge->locks,   &merge->waiters,
                          &merge->holders,  &merge->buckets,  &merge->programs};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map_deinit(maps[i]);
    merge_drop_heapshots(merge);
    merge_drop_peaks(merge);
}

void merge_destroy(struct merge *merge)
{
    if (!merge)
        return;
    drop_figures(merge);
    struct map *maps[] = {&merge->modules, &merge->locations, &merge->stacks, &merge->named_places,
                          &merge->threads};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map_deinit(maps[i]);
    profile_destroy(merge->sum);
    free(merge);
}

static void empty_tables(struct profile *profile, const struct part *part)
{
    char *state = profile_part(profile, part);
    for (const struct table_info *table = part->tables; table->name; table++) {
        if (table->flags & TABLE_SINGLE)
            memset(state + table->offset, 0, table->row_size);
        else
            ((struct array *)(state + table->offset))->count = 0;
    }
}

void merge_clear(struct merge *merge)
{
    static const struct part *const parts[] = {&cpu_part, &locks_part, &mappings_part,
                                               &members_part, &process_part};
    struct profile *sum = merge->sum;
    drop_figures(merge);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        empty_tables(sum, parts[i]);
    sum->process->row.flags = PROCESS_MARKS_STACKS;
    ARRAY_EACH (&sum->allocs->sites, struct site_row, site)
        *site = (struct site_row){0};
    ARRAY_EACH (&sum->allocs->sizes, struct thread_sizes, sizes)
        *sizes = (struct thread_sizes){0};
    ARRAY_EACH (&sum->threads->rows, struct thread_row, thread)
        thread->ended = true;
}

static void add(struct merge *merge, const struct profile *profile, bool keeps_peak)
{
    struct process_row *row = &merge->sum->process->row;
    if (!row->sample_bytes && profile->process->row.sample_bytes)
        merge_add_fractions(merge);
    row->sample_bytes = MAX(row->sample_bytes, profile->process->row.sample_bytes);
    struct addend addend = addend_open(merge, profile);
    merge_heap(&addend);
    merge_heapshots(&addend);
    merge_cpu(&addend);
    merge_locks(&addend);
    merge_steps(&addend);
    if (keeps_peak)
        merge_keep_peak(&addend);
    merge_members(&addend);
    addend_close(&addend);
}

void merge_add(struct merge *merge, const struct profile *profile)
{
    add(merge, profile, false);
}

void merge_add_and_keep(struct merge *merge, const struct profile *profile)
{
    add(merge, profile, true);
}

struct profile *merge_total(struct merge *merge)
{
    struct profile *copy = profile_copy(merge->sum);
    if (copy)
        merge_copy_heapshots(merge, copy);
    return copy;
}

static void finish_process(struct profile *view)
{
    const struct run_row *run = &members_of(view)->run;
    struct process_row *row = &view->process->row;
    row->time_ns = run->end_unix_ns - MIN(run->end_unix_ns, run->start_unix_ns);
    row->started_unix_ms = run->start_unix_ns / NS_PER_MS;
    if (run->running_count) {
        row->state = STATE_RUNNING;
        row->exit_code = row->signal = 0;
    }
}

struct profile *merge_view(struct merge *merge, struct merge_reloader reloader)
{
    merge_reload_peak(merge, reloader);
    struct profile *view = merge_total(merge);
    if (!view)
        return NULL;
    finish_process(view);
    merge_finish_heap(view);
    merge_finish_heapshots(view);
    merge_finish_locks(view);
    merge_finish_peak(merge, view);
    return view;
}

struct profile *merge_view_of_one(struct profile *only)
{
    if (merge_make_run_of_one(only))
        return only;
    profile_destroy(only);
    return NULL;
}
