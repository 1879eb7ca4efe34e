#include "decode/symbols/functions.h"

#include "decode/symbols/ranges.h"

#include <dwarf.h>

enum { MAX_NESTING = 1024 };

/* Returns the level for the entry's children, or SKIP. */
typedef int visitor(struct functions *functions, Dwarf_Die *die, int level);
enum { SKIP = -1 };

static Dwarf_Die entry_at(const struct functions *functions, const void *address)
{
    return (Dwarf_Die){.addr = (void *)address, .cu = functions->unit.cu};
}

/*
 * Returns the null entry that ends the children, or NULL. What follows it is the parent's sibling.
 * Without DW_AT_sibling, which only gcc writes, libdw would read all the children again to find it.
 */
static const char *walk(struct functions *functions, Dwarf_Die *parent, visitor *visit, int level,
                        unsigned nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return NULL;
    while (dwarf_tag(&die) > 0) {
        int inner = visit(functions, &die, level);
        const char *end = inner == SKIP ? NULL : walk(functions, &die, visit, inner, nesting + 1);
        Dwarf_Die next = entry_at(functions, end ? end + 1 : NULL);
        int rc = end ? 0 : dwarf_siblingof(&die, &next);
        if (rc != 0)
            return rc > 0 ? next.addr : NULL;
        die = next;
    }
    return die.addr;
}

static void add_ranges(const struct functions *functions, struct array *ranges, Dwarf_Die *die)
{
    Dwarf_Attribute list;
    if (!dwarf_hasattr(die, DW_AT_ranges) && !dwarf_hasattr(die, DW_AT_low_pc))
        return;
    if (functions->split && dwarf_attr(die, DW_AT_ranges, &list))
        split_ranges_add(functions->split, &list, ranges, (uintptr_t)die->addr);
    else
        ranges_add_entry(ranges, die, (uintptr_t)die->addr);
}

static int visit_function(struct functions *functions, Dwarf_Die *die, int level)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return level;
    case DW_TAG_subprogram:
        add_ranges(functions, &functions->ranges, die);
        break;
    case DW_TAG_lexical_block:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        break;
    default:
        return SKIP;
    }
    return functions->extent == FUNCTIONS_ALL ? level : SKIP;
}

static int visit_call(struct functions *functions, Dwarf_Die *die, int level)
{
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_inlined_subroutine)
        return tag == DW_TAG_lexical_block ? level : SKIP;
    size_t first = functions->calls.count;
    add_ranges(functions, &functions->calls, die);
    for (size_t i = first; i < functions->calls.count; i++)
        ARRAY_AT(&functions->calls, struct range, i)->rank = (uint64_t)level;
    return functions->calls.count > first ? level + 1 : SKIP;
}

/* Most entries are inside types and functions, but few functions with code are. */
static const struct range *function_at(struct functions *functions, uint64_t address)
{
    const struct range *found;
    while (!(found = ranges_find(&functions->ranges, address)) &&
           functions->extent != FUNCTIONS_ALL) {
        functions->extent++;
        functions->ranges.count = 0;
        walk(functions, &functions->unit, visit_function, 0, 0);
        ranges_sort(&functions->ranges);
    }
    return found;
}

static uint64_t span_of(struct functions *functions, Dwarf_Die *function)
{
    uint64_t span = map_get(&functions->spans, (uintptr_t)function->addr);
    if (!span) {
        size_t first = functions->calls.count;
        walk(functions, function, visit_call, 1, 0);
        span = (first + 1) << 32 | (functions->calls.count - first);
        map_put(&functions->spans, (uintptr_t)function->addr, span);
    }
    return span;
}

size_t functions_find(struct functions *functions, uint64_t address, Dwarf_Die *chain,
                      size_t capacity)
{
    const struct range *function = function_at(functions, address);
    if (!function)
        return 0;
    chain[0] = entry_at(functions, (void *)function->value);
    uint64_t span = span_of(functions, &chain[0]);
    size_t depth = 1;
    for (size_t i = 0; i < (uint32_t)span && depth < capacity; i++) {
        const struct range *call = ARRAY_AT(&functions->calls, struct range, (span >> 32) - 1 + i);
        /* Past the children of the innermost call so far. */
        if (call->rank < depth && call->value != (uintptr_t)chain[depth - 1].addr)
            break;
        if (call->rank == depth && address >= call->start && address < call->end)
            chain[depth++] = entry_at(functions, (void *)call->value);
    }
    return depth;
}

void functions_deinit(struct functions *functions)
{
    array_deinit(&functions->ranges);
    array_deinit(&functions->calls);
    map_deinit(&functions->spans);
}
