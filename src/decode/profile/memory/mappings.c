#include "decode/profile/memory/mappings.h"

#include "decode/profile/process.h"
#include "decode/profile/rows.h"
#include "decode/profile/stacks.h"
#include "decode/profile/threads.h"

#include <search.h>
#include <stdlib.h>

/* Ranges that overlap are equal, so a search finds one of those that a range touches. */
static int by_address(const void *first, const void *second)
{
    const struct mapped_range *a = first;
    const struct mapped_range *b = second;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct mapping_site *site_of(struct mappings *mappings, const struct mapped_range *range)
{
    return ARRAY_AT(&mappings->sites, struct mapping_site, range->site);
}

static void insert(struct profile *profile, struct mappings *mappings, struct mapped_range range)
{
    if (range.start >= range.end)
        return;
    struct mapped_range *copy = malloc(sizeof *copy);
    if (copy && tsearch(memcpy(copy, &range, sizeof range), &mappings->ranges, by_address)) {
        site_of(mappings, &range)->mapped_bytes += range.end - range.start;
        return;
    }
    free(copy);
    profile->process->row.out_of_memory = true;
}

/* Returns the site of one of the ranges that it cut, plus one; 0 if there was none. */
static size_t cut_out(struct profile *profile, struct mappings *mappings, struct mapped_range hole)
{
    size_t site_number = 0;
    for (struct mapped_range **node; (node = tfind(&hole, &mappings->ranges, by_address));) {
        struct mapped_range *stored = *node;
        struct mapped_range old = *stored;
        tdelete(stored, &mappings->ranges, by_address);
        free(stored);
        site_of(mappings, &old)->mapped_bytes -= old.end - old.start;
        insert(profile, mappings, (struct mapped_range){old.start, hole.start, old.site});
        insert(profile, mappings, (struct mapped_range){hole.end, old.end, old.site});
        site_number = old.site + 1;
    }
    return site_number;
}

/* Its index plus one; 0 when out of memory. */
static size_t find_site(struct profile *profile, struct mappings *mappings,
                        const struct event *event)
{
    uint64_t stack = stacks_id(profile->stacks, event->field[MAPPING_STACK]);
    uint64_t thread = threads_row(event->thread);
    struct mapping_site *site = rows_reach(profile, &mappings->sites, &mappings->site_numbers,
                                           sizeof *site, stack << 16 | thread);
    if (!site)
        return 0;
    site->stack = stack;
    site->thread = thread;
    return (size_t)(site - (struct mapping_site *)mappings->sites.items) + 1;
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct mappings *mappings = state;
    uint64_t start = event->field[MAPPING_ADDRESS];
    struct mapped_range range = {start, start + event->field[MAPPING_SIZE], 0};
    if (range.start >= range.end)
        return;
    uint32_t thread = threads_row(event->thread);
    size_t number = cut_out(profile, mappings, range);
    if (event->kind == EVENT_UNMAP) {
        if (number)
            profile_map_put(profile, &mappings->unmapped_sites, thread, number);
        else
            map_remove(&mappings->unmapped_sites, thread);
        return;
    }
    number = event->kind == EVENT_MAP ? find_site(profile, mappings, event)
                                      : map_remove(&mappings->unmapped_sites, thread);
    if (!number)
        return;
    range.site = number - 1;
    site_of(mappings, &range)->calls += event->kind == EVENT_MAP;
    insert(profile, mappings, range);
}

struct walk {
    mapping_visitor *visit;
    void *context;
};

static void visit_node(const void *node, VISIT stage, void *argument)
{
    const struct walk *walk = argument;
    if (stage == postorder || stage == leaf)
        walk->visit(walk->context, *(const struct mapped_range *const *)node);
}

void mappings_each(const struct mappings *mappings, mapping_visitor *visit, void *context)
{
    twalk_r(mappings->ranges, visit_node, &(struct walk){visit, context});
}

static void inherit_range(void *child, const struct mapped_range *range)
{
    insert(child, profile_part(child, &mappings_part), *range);
}

static void inherit(struct profile *child, void *state, void *parent_state)
{
    ARRAY_EACH (&((struct mappings *)state)->sites, struct mapping_site, site)
        *site = (struct mapping_site){.stack = site->stack};
    mappings_each(parent_state, inherit_range, child);
}

static void deinit(void *state)
{
    struct mappings *mappings = state;
    tdestroy(mappings->ranges, free);
    map_deinit(&mappings->site_numbers);
    map_deinit(&mappings->unmapped_sites);
}

static const struct table_info tables[] = {
    TABLE("mappings", struct mappings, sites, struct mapping_site, TABLE_INHERITED),
    {0},
};

const struct part mappings_part = {sizeof(struct mappings), tables,         EVENT_MAP,
                                   EVENT_UNMAP_FAILED,      .apply = apply, .inherit = inherit,
                                   .deinit = deinit};
