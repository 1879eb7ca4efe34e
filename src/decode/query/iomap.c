/* The section `iomap`. */
#include "decode/profile/iomap.h"

#include "common/hash.h"
#include "decode/profile/texts.h"
#include "decode/query/managed.h"
#include "decode/query/report.h"

/* Sums the rows that read the same. Returns the total. */
static uint64_t collect(struct query *query, struct array *list)
{
    const struct iomap *iomap = profile_part(query->profile, &iomap_part);
    struct map indexes = {0};
    uint64_t total = 0;
    ARRAY_EACH (&iomap->misses, const struct path_miss_row, row) {
        if (!query_wants_thread(query, row->thread))
            continue;
        total += row->count;
        uint64_t words[] = {row->path, row->match, names_stack_key(query->names, row->stack)};
        uint64_t key = hash_bytes(words, sizeof words, 0);
        struct ranked *item = TABLE_ROW(list, struct ranked, map_get(&indexes, key) - 1);
        if (item) {
            item->weight += row->count;
        } else if (row->path) {
            ranked_add(query, list,
                       (struct ranked){row->count, texts_get(query->profile, row->path), row});
            query->out_of_memory |= !map_put(&indexes, key, list->count);
        }
    }
    map_deinit(&indexes);
    return total;
}

static void add(struct query *query, cJSON *report)
{
    cJSON *out = managed_add_section(query, report, "iomap", CLASS_IOMAP);
    if (!out)
        return;
    struct array list = {0};
    json_add_u64(out, "count", collect(query, &list));
    ranked_sort(&list, query->limit);
    cJSON *paths = json_add_array(out, "paths");
    ARRAY_EACH (&list, const struct ranked, ranked) {
        const struct path_miss_row *row = ranked->row;
        cJSON *item = json_add_object(paths, NULL);
        json_add_text(item, "path", ranked->name);
        json_add_text(item, "match", texts_get(query->profile, row->match));
        json_add_u64(item, "count", ranked->weight);
        query_add_stack(query, item, "stack", row->stack);
    }
    array_deinit(&list);
}

static const struct report_section iomap_section = {"iomap", 72, false, add};
REGISTER(report_sections, iomap_section);
