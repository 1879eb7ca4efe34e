#include "decode/names/added_symbols.h"

#include "decode/profile/process.h"
#include "decode/profile/texts.h"

#include <stdlib.h>
#include <string.h>

/* A place's detail is this if it has a line, plus the number of its frames. */
#define HAS_LINE (UINT64_C(1) << 32)

bool added_symbols_put(struct added_symbols *added, struct added_frame frame)
{
    frame.function = strdup(frame.function);
    frame.file = strdup(frame.file);
    if (!frame.function || !frame.file || !array_append(&added->frames, sizeof frame, &frame, 1)) {
        free(frame.function);
        free(frame.file);
        return false;
    }
    return map_get(&added->firsts, frame.place) ||
           map_put(&added->firsts, frame.place, added->frames.count);
}

void added_symbols_deinit(struct added_symbols *added)
{
    ARRAY_EACH (&added->frames, struct added_frame, frame) {
        free(frame->function);
        free(frame->file);
    }
    array_deinit(&added->frames);
    map_deinit(&added->firsts);
}

static size_t frames_at(const struct added_symbols *added, uint64_t place,
                        const struct added_frame **out)
{
    size_t first = map_get(&added->firsts, place) - 1;
    size_t count = 0;
    for (const struct added_frame *frame;
         (frame = TABLE_ROW(&added->frames, struct added_frame, first + count)) &&
         frame->place == place;)
        count++;
    *out = TABLE_ROW(&added->frames, struct added_frame, first);
    return count;
}

static void add_rows(struct profile *profile, const struct added_frame *frames, size_t count)
{
    for (const struct added_frame *frame = frames; frame < frames + count; frame++) {
        struct symbol_row *row = PROFILE_ADD(profile, &profile->stacks->symbols, struct symbol_row);
        if (row)
            *row = (struct symbol_row){frame->place,
                                       texts_add(profile, frame->function, strlen(frame->function)),
                                       texts_add(profile, frame->file, strlen(frame->file)),
                                       frame->line, frame->inlined ? SYMBOL_INLINED : 0};
    }
}

bool added_symbols_apply(const struct added_symbols *added, struct profile *profile)
{
    struct stacks *stacks = profile->stacks;
    size_t own_count = stacks->symbols.count;
    struct map details = {0};
    struct map replaced = {0};
    ARRAY_EACH (&stacks->symbols, const struct symbol_row, row) {
        uint64_t detail = map_get(&details, row->place);
        if (map_get(&added->firsts, row->place))
            profile_map_put(profile, &details, row->place,
                            detail ? detail + 1 : 1 + (row->line ? HAS_LINE : 0));
    }
    ARRAY_EACH (&stacks->locations, const struct location_row, location) {
        const struct module_row *module =
            TABLE_ROW(&stacks->modules, struct module_row, location->module - 1);
        uint64_t place = module ? stacks_place(module->key, location->offset) : 0;
        const struct added_frame *frames;
        size_t count = module ? frames_at(added, place, &frames) : 0;
        if (count && count + (frames->line ? HAS_LINE : 0) > map_get(&details, place) &&
            !map_get(&replaced, place) && profile_map_put(profile, &replaced, place, 1))
            add_rows(profile, frames, count);
    }
    size_t kept = 0;
    for (size_t i = 0; i < stacks->symbols.count; i++) {
        struct symbol_row row = *ARRAY_AT(&stacks->symbols, struct symbol_row, i);
        if (i >= own_count || !map_get(&replaced, row.place))
            *ARRAY_AT(&stacks->symbols, struct symbol_row, kept++) = row;
    }
    stacks->symbols.count = kept;
    bool has_changed = replaced.count;
    map_deinit(&details);
    map_deinit(&replaced);
    return has_changed;
}
