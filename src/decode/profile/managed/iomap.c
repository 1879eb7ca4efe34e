#include "decode/profile/managed/iomap.h"

#include "common/hash.h"
#include "decode/profile/rows.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"
#include "decode/profile/threads.h"

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct iomap *iomap = state;
    struct path_miss_row miss = {.stack = stacks_id(profile->stacks, event->field[PATH_MISS_STACK]),
                                 .thread = threads_row(event->thread),
                                 .call = event->field[PATH_MISS_CALL]};
    uint64_t key = hash_bytes(event->text, event->text_size, hash_bytes(&miss, sizeof miss, 0));
    bool is_full = iomap->misses.count >= IOMAP_MAX_ROWS;
    if (is_full && !map_get(&iomap->rows, key))
        key = miss.thread;
    struct path_miss_row *row = rows_reach(profile, &iomap->misses, &iomap->rows, sizeof *row, key);
    if (row && !row->count) {
        *row = miss;
        row->path = is_full ? 0 : texts_add_event(profile, event);
        row->match = is_full ? 0 : texts_add_second(profile, event);
    }
    if (row)
        row->count++;
}

static void deinit(void *state)
{
    map_deinit(&((struct iomap *)state)->rows);
}

static const struct table_info tables[] = {
    TABLE("path_misses", struct iomap, misses, struct path_miss_row, 0),
    {0},
};

const struct part iomap_part = {sizeof(struct iomap), tables,         EVENT_PATH_MISS,
                                EVENT_PATH_MISS,      .apply = apply, .deinit = deinit};
