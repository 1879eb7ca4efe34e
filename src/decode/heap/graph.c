#include "decode/heap/graph.h"

#include <sys/mman.h>

enum { COLUMN_HEADER = 64, HUGE_PAGE_SIZE = 2 << 20 };

void *column_create(size_t count, size_t item_size)
{
    size_t size = COLUMN_HEADER + count * item_size;
    /* The kernel aligns only whole huge pages. */
    bool is_huge = size >= HUGE_PAGE_SIZE / 2;
    if (is_huge)
        size += -size % HUGE_PAGE_SIZE;
    size_t *header = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (header == MAP_FAILED)
        return NULL;
    if (is_huge)
        madvise(header, size, MADV_HUGEPAGE);
    *header = size;
    return (char *)header + COLUMN_HEADER;
}

void column_trim(void *column, size_t size)
{
    size_t *header = (size_t *)((char *)column - COLUMN_HEADER);
    size_t kept = COLUMN_HEADER + size;
    kept += -kept % HUGE_PAGE_SIZE;
    if (kept < *header && munmap((char *)header + kept, *header - kept) == 0)
        *header = kept;
}

void column_destroy(void *column)
{
    size_t *header = column ? (size_t *)((char *)column - COLUMN_HEADER) : NULL;
    if (header)
        munmap(header, *header);
}

void graph_drop_edges(struct graph *graph)
{
    column_destroy(graph->nodes);
    column_destroy(graph->edges);
    graph->nodes = NULL;
    graph->edges = NULL;
}

void graph_deinit(struct graph *graph)
{
    column_destroy(graph->addresses);
    column_destroy(graph->sizes);
    column_destroy(graph->groups);
    column_destroy(graph->groups_high);
    map_deinit(&graph->large_sizes);
    graph_drop_edges(graph);
    array_deinit(&graph->roots);
    array_deinit(&graph->holders);
    array_deinit(&graph->names);
    *graph = (struct graph){0};
}

uint32_t graph_find(const struct graph *graph, uint64_t address)
{
    uint32_t found = GRAPH_NONE;
    for (uint32_t object = 0; object < graph->count; object++) {
        if (graph->addresses[object] == address)
            return object;
        if (address - graph->addresses[object] < graph_size(graph, object))
            found = object;
    }
    return found;
}

const struct graph_holder *graph_holder_of(const struct graph *graph, const struct graph_root *root)
{
    return ARRAY_AT(&graph->holders, struct graph_holder, root->holder);
}

const char *graph_holder_name(const struct graph *graph, const struct graph_holder *holder)
{
    return ARRAY_AT(&graph->names, char, holder->name);
}

const char *graph_root_kind_name(enum root_kind kind)
{
    static const char *const names[ROOT_KIND_COUNT] = {
        [ROOT_OTHER] = "other",
        [ROOT_STATIC] = "static",
        [ROOT_THREAD_LOCAL] = "thread-local",
        [ROOT_STACK] = "stack",
        [ROOT_REGISTER] = "register",
        [ROOT_HANDLE] = "handle",
        [ROOT_FINALIZER] = "finalizer",
        [ROOT_RUNTIME] = "runtime",
        [ROOT_MAPPING] = "mapping",
        [ROOT_UNKNOWN] = "unknown",
    };
    return names[kind < ROOT_KIND_COUNT ? kind : ROOT_OTHER];
}
