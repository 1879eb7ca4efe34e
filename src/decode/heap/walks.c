/* Turns the walk of a managed heap into a heapshot with its graph. */
#include "decode/heap/packed.h"
#include "decode/profile/managed/census.h"
#include "decode/profile/memory/heapshots.h"

struct walk_group {
    uint64_t site, type; /* a site if the allocation was seen, and else a type id */
    uint64_t count, bytes;
};

struct walks {
    bool walking;
    struct graph_writer writer;
    struct array groups;
    struct map indexes;      /* plus one, by site and type */
    struct map_entry latest; /* of those, since neighbours are often alike */
};

static void deinit(void *state)
{
    struct walks *walks = state;
    graph_writer_deinit(&walks->writer);
    array_deinit(&walks->groups);
    map_deinit(&walks->indexes);
    *walks = (struct walks){0};
}

/* 0 when out of memory. */
static uint64_t find_group(struct walks *walks, uint64_t key)
{
    uint64_t index = map_get(&walks->indexes, key);
    if (index)
        return index;
    struct walk_group group = {(uint32_t)key, .type = key >> 32};
    if (array_append(&walks->groups, sizeof group, &group, 1) &&
        map_put(&walks->indexes, key, walks->groups.count))
        return walks->groups.count;
    walks->writer.failed = true;
    return 0;
}

ALWAYS_INLINE void add_object(struct profile *profile, struct walks *walks,
                              const struct event *event)
{
    struct live_block block = census_visit(profile, event);
    uint64_t key = block.site ? block.site : event->field[WALK_OBJECT_TYPE] << 32;
    if (walks->latest.key != key || !walks->latest.value)
        walks->latest = (struct map_entry){key, find_group(walks, key)};
    uint64_t index = walks->latest.value - 1;
    struct walk_group *group = TABLE_ROW(&walks->groups, struct walk_group, index);
    if (UNLIKELY(!group))
        return;
    group->count++;
    group->bytes += block.size;
    graph_put_object(&walks->writer, event->field[WALK_OBJECT_ADDRESS], block.size,
                     (uint32_t)index);
}

static void end(struct profile *profile, struct walks *walks, const struct event *event)
{
    struct heapshot_row *shot = heapshots_add(profile, event);
    if (!shot)
        return;
    shot->flags = HEAPSHOT_MANAGED;
    shot->pause_ns = event->field[WALK_END_PAUSE_NS];
    shot->objects = walks->writer.objects;
    shot->references = walks->writer.references;
    unsigned scale = profile->process->row.sample_bytes ? ALLOCS_FRACTION_BITS : 0;
    ARRAY_EACH (&walks->groups, const struct walk_group, group) {
        struct site_key unseen = {.type = objects_type_name(profile, group->type)};
        heapshots_add_group(profile, shot,
                            (struct heapshot_group){
                                .site = group->site ? group->site : allocs_site(profile, unseen),
                                .count = group->count << scale,
                                .bytes = group->bytes});
    }
    if (graph_writer_finish(&walks->writer))
        heapshots_add_graph(profile, shot, &walks->writer.packed);
    else
        heapshots_give_up(profile, shot, "the graph is too large");
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct walks *walks = state;
    if (event->kind == EVENT_WALK_BEGIN) {
        deinit(walks);
        walks->walking = true;
    } else if (!walks->walking) {
        return;
    } else if (event->kind == EVENT_WALK_ROOT) {
        graph_put_holder(&walks->writer, (enum root_kind)event->field[WALK_ROOT_KIND], event->text,
                         event->text_size);
        graph_put_root(&walks->writer, event->field[WALK_ROOT_TARGET], 0);
    } else {
        end(profile, walks, event);
        deinit(walks);
    }
}

static size_t apply_run(struct profile *profile, void *state, const struct event *events,
                        size_t count)
{
    struct walks *walks = state;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        if (event->kind == EVENT_WALK_REFERENCE) {
            graph_put_reference_to_address(&walks->writer, event->field[WALK_REFERENCE_TARGET]);
        } else if (event->kind != EVENT_WALK_OBJECT) {
            return i;
        } else if (walks->walking) {
            add_object(profile, walks, event);
        }
        process_count(profile->process, event);
    }
    return count;
}

const struct part walks_part = {
    sizeof(struct walks),   (const struct table_info[]){{0}},
    EVENT_WALK_BEGIN,       EVENT_WALK_END,
    .apply = apply,         .run_kinds = {EVENT_WALK_OBJECT, EVENT_WALK_REFERENCE},
    .apply_run = apply_run, .deinit = deinit};
