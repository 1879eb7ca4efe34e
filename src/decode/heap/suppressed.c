#include "decode/heap/suppressed.h"

#include "decode/heap/reach.h"
#include "decode/profile/memory/allocs.h"

#include <stdlib.h>

bool suppressed_list(const struct profile *profile, const struct heapshot_row *shot,
                     struct array *rows)
{
    const struct heapshots *heapshots = profile_part(profile, &heapshots_part);
    bool fits = true;
    ARRAY_EACH (&heapshots->suppressions, const struct suppression_row, row)
        fits &= row->heapshot != shot->id || array_append(rows, sizeof *row, row, 1);
    return fits;
}

struct group_rows {
    struct suppression_row *direct, *indirect;
    bool is_inherited;
};

struct search {
    const struct graph *graph;
    uint8_t *verdicts;
    struct group_rows *groups;
    struct suppression_row *rows;
    struct hidden {
        uint32_t object;
        uint32_t row;
    } * queue;
    size_t at, end;
};

static void hide(struct search *search, uint32_t object, struct suppression_row *row, bool matched)
{
    search->queue[search->end++] = (struct hidden){object, (uint32_t)(row - search->rows)};
    bool is_inherited = search->groups[graph_group(search->graph, object)].is_inherited;
    search->verdicts[object] = is_inherited ? VERDICT_INHERITED : VERDICT_SUPPRESSED;
    if (is_inherited)
        return;
    row->count++;
    row->bytes += graph_size(search->graph, object);
    row->matched_count += matched;
    row->matched_bytes += matched ? graph_size(search->graph, object) : 0;
}

static void hide_all(struct search *search, uint64_t wanted_flags)
{
    const struct graph *graph = search->graph;
    for (uint32_t object = 0; object < graph->count; object++) {
        const struct group_rows *rows = &search->groups[graph_group(graph, object)];
        struct suppression_row *row = search->verdicts[object] == VERDICT_DIRECT ? rows->direct
                                      : search->verdicts[object] == VERDICT_INDIRECT
                                          ? rows->indirect
                                          : NULL;
        if (row && row->flags & wanted_flags)
            hide(search, object, row, true);
    }
    for (; search->at < search->end; search->at++) {
        struct hidden from = search->queue[search->at];
        GRAPH_EACH_EDGE (graph, from.object, edge) {
            if (verdict_is_lost(search->verdicts[*edge]))
                hide(search, *edge, &search->rows[from.row], false);
        }
    }
}

/* Returns whether any group is inherited. */
static bool describe_groups(const struct profile *profile, const struct heapshot_group *groups,
                            size_t count, struct array *rows, struct group_rows *out)
{
    bool has_inherited = false;
    for (size_t i = 0; i < count; i++)
        has_inherited |= out[i].is_inherited = heapshots_site(profile, &groups[i])->inherited;
    for (size_t i = rows->count; i-- > 0;) {
        struct suppression_row *row = ARRAY_AT(rows, struct suppression_row, i);
        row->count = row->bytes = row->matched_count = row->matched_bytes = 0;
        if (row->group < count && row->flags & SUPPRESSES_DIRECT)
            out[row->group].direct = row;
        if (row->group < count && row->flags & SUPPRESSES_INDIRECT)
            out[row->group].indirect = row;
    }
    return has_inherited;
}

bool suppressed_judge(const struct profile *profile, const struct heapshot_row *shot,
                      const struct graph *graph, uint8_t *verdicts, struct array *rows)
{
    size_t count;
    const struct heapshot_group *groups = heapshots_groups(profile, shot, &count);
    struct search search = {graph, verdicts, calloc(count + 1, sizeof *search.groups), rows->items,
                            .queue = COLUMN(struct hidden, graph->count)};
    bool fits = search.groups && search.queue;
    bool has_inherited = fits && describe_groups(profile, groups, count, rows, search.groups);
    if (fits && rows->count) {
        hide_all(&search, SUPPRESSES_FIRST);
        hide_all(&search, SUPPRESSES_ALL);
    }
    for (uint32_t object = 0; has_inherited && object < graph->count; object++) {
        if (verdict_is_lost(verdicts[object]) &&
            search.groups[graph_group(graph, object)].is_inherited)
            verdicts[object] = VERDICT_INHERITED;
    }
    free(search.groups);
    column_destroy(search.queue);
    return fits;
}
