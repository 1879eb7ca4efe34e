#include "decode/heap/kept.h"

#include "decode/heap/unpack.h"
#include "decode/profile/texts.h"

#include <inttypes.h>

static int unpack(const struct profile *profile, const struct heapshot_row *shot, bool is_lean,
                  struct error *error, struct graph *out)
{
    *out = (struct graph){0};
    const struct heapshots *heapshots = profile_part(profile, &heapshots_part);
    const struct array *words = &heapshots->graphs;
    if (shot->state == HEAPSHOT_ANALYSED && !shot->graph_size)
        return error_set(error, -ENOENT,
                         "the graph of heapshot %" PRIu64 " made room for later ones", shot->id);
    if (!shot->graph_size)
        return error_set(error, -ENOENT, "heapshot %" PRIu64 " has no object graph: %s", shot->id,
                         shot->warning ? texts_get(profile, shot->warning)
                         : shot->state == HEAPSHOT_SCANNING
                             ? "its scan has not ended"
                             : "a scan needs 'alloc' to be on, without --sample");
    size_t group_count;
    heapshots_groups(profile, shot, &group_count);
    struct packed_graph packed = {TABLE_ROW(words, uint64_t, shot->graph_start),
                                  shot->graph_size,
                                  shot->objects,
                                  shot->references,
                                  group_count,
                                  shot->flags & HEAPSHOT_MANAGED,
                                  is_lean};
    bool within =
        packed.bytes && packed.size <= (words->count - shot->graph_start) * sizeof(uint64_t);
    int rc = within ? graph_unpack(&packed, out) : -EIO;
    if (rc == -EIO)
        return error_set(error, rc, "the object graph is damaged, or its events are not all there");
    return rc < 0 ? error_memory(error) : 0;
}

int heapshots_unpack(const struct profile *profile, const struct heapshot_row *shot,
                     struct error *error, struct graph *out)
{
    return unpack(profile, shot, false, error, out);
}

int heapshots_unpack_lean(const struct profile *profile, const struct heapshot_row *shot,
                          struct error *error, struct graph *out)
{
    return unpack(profile, shot, true, error, out);
}
