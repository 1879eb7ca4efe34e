#include "decode/profile/objects.h"

#include "decode/profile/process.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"
#include "decode/profile/threads.h"

enum { LOOKAHEAD = 12, KIB = 1024, OBJECT_ALIGNMENT = 8 };

/* SGen puts larger objects in a space of their own, where they never move. */
enum { MAX_YOUNG_SIZE = 8000 };

static NOINLINE uint32_t add_site(struct profile *profile, uint64_t packed, struct site_key key)
{
    key.type = objects_type_name(profile, key.type);
    uint32_t site = allocs_site(profile, key);
    if (site)
        profile_map_put(profile, &profile->objects->site_ids, packed, site);
    return site;
}

static NOINLINE void mark_young(struct profile *profile, uint64_t address)
{
    struct objects *objects = profile->objects;
    uint64_t region = address >> 16;
    uint64_t marks = map_get(&objects->young_regions, region);
    objects->young_kib = address / KIB;
    profile_map_put(profile, &objects->young_regions, region,
                    marks | UINT64_C(1) << objects->young_kib % 64);
}

ALWAYS_INLINE void keep(struct profile *profile, uint64_t address, struct live_block block)
{
    struct live_block dead;
    if (UNLIKELY(!live_add(&profile->allocs->live, 0, address, block, &dead)))
        profile->process->row.out_of_memory = true;
    if (UNLIKELY(address / KIB != profile->objects->young_kib) && block.size <= MAX_YOUNG_SIZE)
        mark_young(profile, address);
}

ALWAYS_INLINE void allocate(struct profile *profile, const struct event *event)
{
    struct allocs *allocs = profile->allocs;
    struct objects *objects = profile->objects;
    uint64_t stack = stacks_id(profile->stacks, event->field[OBJECT_STACK]);
    uint64_t type = event->field[OBJECT_TYPE] < MAX_TYPES ? event->field[OBJECT_TYPE] : 0;
    uint32_t thread = threads_row(event->thread);
    uint64_t packed = (stack * (THREADS_OTHERS + 1) + thread) * MAX_TYPES + type;
    struct live_block block = {event->field[OBJECT_SIZE],
                               (uint32_t)map_get(&objects->site_ids, packed)};
    if (UNLIKELY(!block.site))
        block.site = add_site(profile, packed, (struct site_key){stack, thread, .type = type});
    if (UNLIKELY(!block.site))
        return;
    if (!objects->only_counts)
        keep(profile, event->field[OBJECT_ADDRESS], block);
    allocs_count(allocs, ARRAY_AT(&allocs->sites, struct site_row, block.site), thread, block.size,
                 allocs_weigh(block.size, profile->process->row.sample_bytes));
}

size_t objects_apply_run(struct profile *profile, const struct event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (events[i].kind != EVENT_OBJECT)
            return i;
        if (i + LOOKAHEAD < count && !profile->objects->only_counts)
            live_prefetch(&profile->allocs->live, events[i + LOOKAHEAD].field[OBJECT_ADDRESS]);
        allocate(profile, &events[i]);
        process_count(profile->process, &events[i]);
    }
    return count;
}

static void move(struct profile *profile, uint64_t from, uint64_t to)
{
    struct live *live = &profile->allocs->live;
    struct live_block block = live_remove(live, 0, from);
    struct live_block dead;
    if (!block.site)
        live_remove(live, 0, to);
    else if (!live_add(live, 0, to, block, &dead))
        profile->process->row.out_of_memory = true;
}

/*
 * A young object that a collection did not move is dead, or pinned. While every allocation is seen
 * it may stay, since its successor replaces it. Otherwise an unseen successor would pass for it.
 */
static void forget_young(struct profile *profile)
{
    MAP_EACH (&profile->objects->young_regions, entry) {
        for (uint64_t marks = entry->value; marks; marks &= marks - 1) {
            uint64_t start = (entry->key << 16) + (uint64_t)__builtin_ctzll(marks) * KIB;
            for (uint64_t offset = 0; offset < KIB; offset += OBJECT_ALIGNMENT)
                live_remove(&profile->allocs->live, 0, start + offset);
        }
    }
}

static void reset_young(struct objects *objects)
{
    map_deinit(&objects->young_regions);
    objects->young_kib = 0;
    objects->collected = false;
}

static void follow_phase(struct profile *profile, struct objects *objects, uint64_t phase)
{
    const struct process_row *process = &profile->process->row;
    bool sees_all = process->enabled & CLASS_ALLOC && !process->sample_bytes;
    objects->collected |= phase == GC_END;
    if (phase == GC_RESTARTED && objects->collected && !sees_all) {
        forget_young(profile);
        reset_young(objects);
    }
}

static void name_type(struct profile *profile, struct objects *objects, const struct event *event)
{
    uint64_t id = event->field[TYPE_ID];
    uint64_t *name = id < MAX_TYPES ? array_reach(&objects->type_names, sizeof *name, id) : NULL;
    if (!name)
        return;
    uint64_t text = texts_add_event(profile, event);
    if (*name && text && *name != text)
        profile_map_put(profile, &objects->renamed, *name, text);
    *name = text;
}

static void rename_text(const struct objects *objects, uint64_t *text)
{
    uint64_t name = map_get(&objects->renamed, *text);
    *text = name ? name : *text;
}

static void settle(struct profile *profile, void *state)
{
    struct objects *objects = state;
    if (!objects->renamed.count)
        return;
    ARRAY_EACH (&profile->allocs->site_keys, struct site_key, key)
        rename_text(objects, &key->type);
    ARRAY_EACH (&objects->census_types, struct census_type, type)
        rename_text(objects, &type->name);
    map_deinit(&objects->renamed);
}

uint64_t objects_name(const struct profile *profile, uint64_t type, uint64_t address)
{
    if (type)
        return objects_type_name(profile, type);
    uint32_t site = objects_find(profile, address).site;
    return site ? ARRAY_AT(&profile->allocs->site_keys, struct site_key, site)->type : 0;
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct objects *objects = state;
    switch (event->kind) {
    case EVENT_GC_MOVE:
        move(profile, event->field[GC_MOVE_FROM], event->field[GC_MOVE_TO]);
        break;
    case EVENT_TYPE:
        name_type(profile, objects, event);
        break;
    case EVENT_GC_PHASE:
        follow_phase(profile, objects, event->field[GC_PHASE_PHASE]);
        break;
    case EVENT_CENSUS:
    case EVENT_WALK_BEGIN:
        settle(profile, objects);
        census_begin(objects);
        break;
    case EVENT_SURVIVOR:
    case EVENT_WALK_OBJECT:
        if (objects->walking)
            census_visit(profile, event);
        break;
    case EVENT_CENSUS_END:
    case EVENT_WALK_END:
        if (objects->walking) {
            settle(profile, objects);
            census_end(profile, event->time);
            reset_young(objects);
        }
        break;
    default:
        break;
    }
}

static void deinit(void *state)
{
    struct objects *objects = state;
    map_deinit(&objects->site_ids);
    map_deinit(&objects->renamed);
    map_deinit(&objects->young_regions);
    live_deinit(&objects->survivors);
    array_deinit(&objects->type_sums);
    array_deinit(&objects->site_sums);
}

static const struct table_info tables[] = {
    TABLE("types", struct objects, type_names, uint64_t, 0),
    TABLE("censuses", struct objects, censuses, struct census_row, 0),
    TABLE("censuses.types", struct objects, census_types, struct census_type, 0),
    {0},
};

const struct part objects_part = {sizeof(struct objects), tables,         EVENT_WALK_BEGIN,
                                  EVENT_GC_PHASE,         .apply = apply, .settle = settle,
                                  .deinit = deinit};
REGISTER(profile_parts, objects_part);
