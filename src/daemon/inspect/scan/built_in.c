#include "daemon/inspect/scan/built_in.h"

#include "common/strings.h"
#include "daemon/inspect/scan/spans.h"
#include "daemon/inspect/scan/variables.h"
#include "daemon/sessions/analyses.h"
#include "decode/names/names.h"

#include <stdlib.h>

/* No further, since an allocator that has failed calls the program's new_handler. */
enum { FRAMES_TO_ALLOCATOR = 6 };

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (string_starts_with(name, prefixes[i]))
            return true;
    }
    return false;
}

static bool is_allocators_name(const char *name)
{
    static const char *const prefixes[] = {"_rjem_",   "_mi_",       "mi_os_",
                                           "mi_unix_", "tcmalloc::", "TCMalloc_"};
    /* Programs that use jemalloc give its prefix to things of their own, as Valkey does. */
    static const char *const parts_of_jemalloc[] = {
        "arena_", "base_", "chunk_", "ecache_", "ehooks_", "extent_", "malloc_", "opt_",
        "pa_",    "pac_",  "pages_", "rtree_",  "sz_",     "tcache_", "tsd_"};
    return string_starts_with(name, "je_")
               ? starts_with_any(name + strlen("je_"), parts_of_jemalloc,
                                 ARRAY_SIZE(parts_of_jemalloc))
               : starts_with_any(name, prefixes, ARRAY_SIZE(prefixes));
}

static bool is_allocators_stack(const struct names *names, uint64_t stack)
{
    const struct frame_name *frames[NAMES_MAX_FRAMES];
    size_t count = names_innermost(names, stack, FRAMES_TO_ALLOCATOR, frames);
    for (size_t i = 0; i < count; i++) {
        if (is_allocators_name(frames[i]->function))
            return true;
    }
    return false;
}

static bool add_mappings(struct session *session, const struct roots *roots, struct array *owned)
{
    if (!roots->own_mappings.count)
        return true;
    session_lock(session);
    analyses_await_names(session);
    struct profile *copy = profile_copy(session->profile);
    session_unlock(session);
    struct names *names = copy ? names_create(copy) : NULL;
    bool is_whole = names;
    ARRAY_EACH (&roots->own_mappings, const struct own_mapping, mapping) {
        if (is_whole && is_allocators_stack(names, mapping->stack))
            is_whole = spans_add(owned, mapping->start, mapping->end);
    }
    names_destroy(names);
    profile_destroy(copy);
    return is_whole;
}

static bool add_places(struct array *owned, const struct array *places,
                       const struct variable *variable)
{
    const struct root_pointer *items = places->items;
    return variable->first == variable->end ||
           spans_add(owned, items[variable->first].slot, items[variable->end - 1].slot + 1);
}

/* A variable that has blocks in it is an allocator's arena, whatever its name. */
static bool add_variables(struct session *session, const struct pointer_scan *scan,
                          const struct roots *roots, struct array *owned)
{
    struct array with_blocks = {0};
    struct array with_pointers = {0};
    struct map arenas = {0};
    bool is_whole = variables_find(session, &scan->strays, roots, &with_blocks) &&
                    variables_find(session, &scan->root_pointers, roots, &with_pointers);
    ARRAY_EACH (&with_blocks, const struct variable, variable) {
        if (variable->name)
            is_whole &= map_put(&arenas, variable->start, true) &&
                        add_places(owned, &scan->strays, variable);
    }
    ARRAY_EACH (&with_pointers, const struct variable, variable) {
        if (variable->name &&
            (map_get(&arenas, variable->start) || is_allocators_name(variable->name)))
            is_whole &= add_places(owned, &scan->root_pointers, variable);
    }
    map_deinit(&arenas);
    variables_deinit(&with_blocks);
    variables_deinit(&with_pointers);
    return is_whole;
}

static void remove_places(struct array *places, const struct roots *roots,
                          const struct array *owned)
{
    size_t count = 0;
    ARRAY_EACH (places, const struct root_pointer, place) {
        const struct root_range *range = ARRAY_AT(&roots->ranges, struct root_range, place->range);
        if (range->copy || range->kind == ROOT_REGISTER || !spans_have(owned, place->slot))
            *ARRAY_AT(places, struct root_pointer, count++) = *place;
    }
    places->count = count;
}

void built_in_remove_roots(struct session *session, struct pointer_scan *scan,
                           const struct roots *roots)
{
    struct array owned = {0};
    scan->writer->failed |=
        !add_mappings(session, roots, &owned) || !add_variables(session, scan, roots, &owned);
    spans_sort(&owned);
    remove_places(&scan->root_pointers, roots, &owned);
    remove_places(&scan->strays, roots, &owned);
    array_deinit(&owned);
}
