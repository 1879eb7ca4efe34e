#include "decode/profile/fork/sharing.h"

#include "decode/profile/fork/late_symbols.h"
#include "decode/profile/locks/locks.h"
#include "decode/profile/memory/timeline.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MAX_TABLES = 8, CACHE_LINE = 64 };

struct shared_table {
    struct array *rows;
    size_t row_size;
    size_t inherited_count;
    struct layer *inherited; /* these two stay empty for the sites, whose rows change */
    struct layer *for_children;
};

/* A profile has one if it has forked or was forked. */
struct sharing {
    bool is_on;
    struct shared_table tables[MAX_TABLES];
    size_t table_count;
    struct layer *inherited_holdings;
    struct holdings_log holdings;
    struct late_symbols symbols;
    void *pages; /* where a child's shared tables lie, until they outgrow it */
    size_t pages_size;
};

static size_t list_tables(struct profile *profile, struct shared_table out[MAX_TABLES])
{
    size_t count = 0;
    LIST_EACH_INDEXED (profile_parts, part) {
        for (const struct table_info *table = part->tables; table->name; table++) {
            if (!(table->flags & TABLE_SHARED))
                continue;
            assert(count < MAX_TABLES);
            void *rows = (char *)profile->states[part_index] + table->offset;
            out[count++] = (struct shared_table){rows, .row_size = table->row_size};
        }
    }
    return count;
}

static struct sharing *reach(struct profile *profile)
{
    if (!profile->sharing && (profile->sharing = calloc(1, sizeof *profile->sharing)))
        profile->sharing->table_count = list_tables(profile, profile->sharing->tables);
    return profile->sharing;
}

bool sharing_is_on(const struct profile *profile)
{
    return profile->sharing && profile->sharing->is_on;
}

const void *sharing_row(const struct profile *profile, const struct array *table, size_t row_size,
                        uint64_t index)
{
    for (size_t i = 0; sharing_is_on(profile) && i < profile->sharing->table_count; i++) {
        const struct shared_table *shared = &profile->sharing->tables[i];
        if (shared->rows == table && index < layer_row_count(shared->inherited))
            return layer_row(shared->inherited, row_size, index);
    }
    return table_row(table, row_size, index);
}

const struct layer *sharing_holdings(const struct profile *profile)
{
    return profile->sharing->inherited_holdings;
}

/* A runtime's methods lie at places that mean something else in each process. */
bool sharing_takes_symbol(struct profile *profile, const struct event *event)
{
    if (!sharing_is_on(profile) || process_runtime(&profile->process->row) != RUNTIME_NATIVE)
        return false;
    profile->process->row.out_of_memory |= !late_symbols_add(&profile->sharing->symbols, event);
    return true;
}

static char *row_at(const struct shared_table *table, size_t index)
{
    return (char *)table->rows->items + index * table->row_size;
}

static bool add_new_rows(struct shared_table *table)
{
    size_t known = layer_row_count(table->for_children);
    return known == table->rows->count ||
           layer_add_rows(&table->for_children, table->row_size, row_at(table, known),
                          table->rows->count - known);
}

/* Growing past this copies the zero pages too, but the child's own rows then take as much. */
static size_t room_for(const struct shared_table *table)
{
    return (2 * table->rows->count * table->row_size + PAGE_BYTES) & -(size_t)CACHE_LINE;
}

static bool map_pages(const struct sharing *parent, struct sharing *child)
{
    size_t size = 0;
    for (size_t i = 0; i < parent->table_count; i++)
        size += room_for(&parent->tables[i]);
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    madvise(pages, size, MADV_NOHUGEPAGE);
    child->pages = pages;
    child->pages_size = size;
    for (size_t i = 0; i < parent->table_count; i++) {
        const struct shared_table *from = &parent->tables[i];
        struct shared_table *to = &child->tables[i];
        *to->rows = (struct array){pages, from->rows->count, room_for(from), .is_borrowed = true};
        to->inherited_count = from->rows->count;
        to->inherited = layer_retain(from->for_children);
        to->for_children = layer_retain(from->for_children);
        pages += room_for(from);
    }
    return true;
}

/* A free needs these two columns of its site's key, and they are nearly always 0. */
static void copy_unusual_keys(const struct profile *parent, struct profile *child)
{
    if (!parent->allocs->pools.count && allocs_are_exact(parent))
        return;
    for (size_t id = 0; id < parent->allocs->site_keys.count; id++) {
        const struct site_key *key = ARRAY_AT(&parent->allocs->site_keys, struct site_key, id);
        if (key->heap || key->thinned_bytes)
            *ARRAY_AT(&child->allocs->site_keys, struct site_key, id) =
                (struct site_key){.heap = key->heap, .thinned_bytes = key->thinned_bytes};
    }
}

bool sharing_begin(struct profile *parent, struct profile *child)
{
    struct sharing *from = reach(parent);
    struct sharing *to = reach(child);
    bool fits = from && to;
    for (size_t i = 0; fits && i < from->table_count; i++)
        fits = from->tables[i].rows == &parent->allocs->sites || add_new_rows(&from->tables[i]);
    if (!fits || !holdings_update(&from->holdings, from->inherited_holdings, parent->allocs) ||
        !late_symbols_share(&from->symbols, &to->symbols) || !map_pages(from, to))
        return false;
    to->inherited_holdings = layer_retain(from->holdings.rows);
    to->is_on = true;
    copy_unusual_keys(parent, child);
    return true;
}

static void add_holding(void *sites, const struct holding *holding)
{
    struct site_row *site = (struct site_row *)sites + holding->site;
    site->live_count += holding->count;
    site->live_bytes += holding->bytes;
    /* Without a number, the peak's figures have never been set. */
    site->peak_count += site->peak_number ? holding->count : 0;
    site->peak_bytes += site->peak_number ? holding->bytes : 0;
}

static void take_symbol(void *profile, const struct event *event, size_t count)
{
    (void)count;
    stacks_add_symbol(profile, event, NAMED_BY_RELATIVE);
}

/* `whole` has the inherited rows as they were in the parent. It may be `profile` itself. */
static void complete(const struct profile *profile, struct profile *whole)
{
    const struct sharing *sharing = profile->sharing;
    for (size_t i = 0; i < sharing->table_count; i++) {
        const struct shared_table *table = &sharing->tables[i];
        if (table->rows != &profile->allocs->site_keys)
            continue;
        for (size_t id = 0; id < table->inherited_count; id++) {
            struct site_key *key = ARRAY_AT(&whole->allocs->site_keys, struct site_key, id);
            key->thread = 0;
            key->inherited = true;
        }
    }
    holdings_each(sharing->inherited_holdings, add_holding, whole->allocs->sites.items);
    late_symbols_replay(&sharing->symbols, (struct event_sink){take_symbol, whole});
}

bool sharing_copy(struct profile *profile, struct profile *copy)
{
    struct shared_table tables[MAX_TABLES];
    size_t table_count = list_tables(copy, tables);
    for (size_t i = 0; i < table_count; i++) {
        const struct shared_table *from = &profile->sharing->tables[i];
        size_t shared = layer_row_count(from->inherited);
        if (!array_reserve(tables[i].rows, from->row_size, from->rows->count))
            return false;
        layer_copy_rows(from->inherited, from->row_size, tables[i].rows->items);
        tables[i].rows->count = shared;
        array_append(tables[i].rows, from->row_size, row_at(from, shared),
                     from->rows->count - shared);
    }
    if (!texts_share_ids(profile->texts, copy->texts) ||
        !layered_map_share(&profile->stacks->named_places, &copy->stacks->named_places))
        return false;
    complete(profile, copy);
    wait_verdicts_apply(copy, profile_part(copy, &locks_part));
    return true;
}

void sharing_end(struct profile *profile)
{
    if (!sharing_is_on(profile))
        return;
    struct sharing *sharing = profile->sharing;
    for (struct shared_table *table = sharing->tables;
         table < sharing->tables + sharing->table_count; table++) {
        layer_copy_rows(table->inherited, table->row_size, table->rows->items);
        layer_release(table->inherited);
        table->inherited = NULL;
    }
    sharing->is_on = false;
    complete(profile, profile);
    timeline_add_deferred(profile, profile);
    array_deinit(&profile->timeline->deferred);
    layer_release(sharing->inherited_holdings);
    sharing->inherited_holdings = NULL;
    holdings_deinit(&sharing->holdings);
}

void sharing_forget_rows(struct profile *profile)
{
    sharing_end(profile);
    for (size_t i = 0; profile->sharing && i < profile->sharing->table_count; i++) {
        layer_release(profile->sharing->tables[i].for_children);
        profile->sharing->tables[i].for_children = NULL;
    }
}

void sharing_destroy(struct sharing *sharing)
{
    if (!sharing)
        return;
    for (size_t i = 0; i < sharing->table_count; i++) {
        layer_release(sharing->tables[i].inherited);
        layer_release(sharing->tables[i].for_children);
    }
    layer_release(sharing->inherited_holdings);
    holdings_deinit(&sharing->holdings);
    late_symbols_deinit(&sharing->symbols);
    if (sharing->pages)
        munmap(sharing->pages, sharing->pages_size);
    free(sharing);
}
