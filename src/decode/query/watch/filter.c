#include "decode/query/watch/filter.h"

#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <stdlib.h>

bool filter_passes_text(const struct filter *filter, const char *text)
{
    return !*filter->text || strcasestr(text, filter->text);
}

bool filter_passes_frame(const struct filter *filter, const struct frame_name *frame)
{
    return filter_passes_text(filter, frame->function) ||
           filter_passes_text(filter, *frame->file ? basename(frame->file) : frame->module);
}

static void mark_stacks(struct filter *filter, bool *locations)
{
    const struct stacks *stacks = filter->query->profile->stacks;
    for (uint64_t id = 1; id <= stacks->locations.count; id++) {
        const struct frame_name *frames;
        for (size_t count = names_location(filter->query->names, id, &frames); count--;)
            locations[id] |= filter_passes_frame(filter, &frames[count]);
    }
    for (uint64_t id = 1; id <= stacks->stacks.count; id++) {
        const struct stack_row *row = ARRAY_AT(&stacks->stacks, struct stack_row, id - 1);
        filter->stacks[id] = (row->caller < id && filter->stacks[row->caller]) ||
                             (row->location <= stacks->locations.count && locations[row->location]);
    }
}

void filter_init(struct filter *filter, struct query *query)
{
    *filter = (struct filter){query, json_text(query->params, "filter", ""), NULL};
    if (!*filter->text)
        return;
    const struct stacks *stacks = query->profile->stacks;
    bool *locations = calloc(stacks->locations.count + 1, sizeof(bool));
    filter->stacks = calloc(stacks->stacks.count + 1, sizeof(bool));
    if (locations && filter->stacks)
        mark_stacks(filter, locations);
    else
        query->out_of_memory = true;
    free(locations);
}

void filter_deinit(struct filter *filter)
{
    free(filter->stacks);
}

bool filter_passes(const struct filter *filter, const struct sample *sample)
{
    const struct profile *profile = filter->query->profile;
    return !filter->stacks ||
           (sample->stack <= profile->stacks->stacks.count && filter->stacks[sample->stack]) ||
           (sample->type && filter_passes_text(filter, texts_get(profile, sample->type)));
}
