#include "decode/profile/fork/holdings.h"

/* A longer log is begun anew, so that it does not grow with the number of forks. */
enum { MAX_ROWS_FOR_EACH_SITE = 2, SPARE_ROWS = 1024 };

static bool add(struct array *list, struct holding holding)
{
    return !(holding.count | holding.bytes) || array_append(list, sizeof holding, &holding, 1);
}

bool holdings_list(const struct allocs *allocs, struct array *out)
{
    bool fits = true;
    for (size_t id = 1; fits && id < allocs->sites.count; id++) {
        const struct site_row *site = ARRAY_AT(&allocs->sites, struct site_row, id);
        fits = add(out, (struct holding){id, site->live_count, site->live_bytes});
    }
    return fits;
}

static bool list_changes(const struct array *logged, const struct allocs *allocs, struct array *out)
{
    bool fits = true;
    for (size_t id = 1, next = 0; fits && id < allocs->sites.count; id++) {
        const struct site_row *site = ARRAY_AT(&allocs->sites, struct site_row, id);
        struct holding change = {id, site->live_count, site->live_bytes};
        const struct holding *before = TABLE_ROW(logged, struct holding, next);
        if (before && before->site == id) {
            change.count -= before->count;
            change.bytes -= before->bytes;
            next++;
        }
        fits = add(out, change);
    }
    return fits;
}

bool holdings_update(struct holdings_log *log, struct layer *inherited, const struct allocs *allocs)
{
    size_t limit =
        layer_row_count(inherited) + MAX_ROWS_FOR_EACH_SITE * log->logged.count + SPARE_ROWS;
    if (!log->rows || layer_row_count(log->rows) > limit) {
        holdings_deinit(log);
        log->rows = layer_retain(inherited);
    }
    struct array changes = {0};
    bool fits = list_changes(&log->logged, allocs, &changes);
    if (fits && changes.count) {
        log->logged.count = 0;
        fits = holdings_list(allocs, &log->logged) &&
               layer_add_rows(&log->rows, sizeof(struct holding), changes.items, changes.count);
    }
    array_deinit(&changes);
    if (!fits)
        holdings_deinit(log);
    return fits;
}

void holdings_deinit(struct holdings_log *log)
{
    layer_release(log->rows);
    log->rows = NULL;
    array_deinit(&log->logged);
}

void holdings_each(const struct layer *rows, holding_visitor *visit, void *context)
{
    for (; rows; rows = rows->below) {
        ARRAY_EACH (&rows->rows, const struct holding, holding)
            visit(context, holding);
    }
}
