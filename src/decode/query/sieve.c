#include "decode/query/sieve.h"

#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"

#include <stdlib.h>

bool sieve_passes_text(const struct sieve *sieve, const char *text)
{
    return !*sieve->text || strcasestr(text, sieve->text);
}

bool sieve_passes_frame(const struct sieve *sieve, const struct frame_name *frame)
{
    return sieve_passes_text(sieve, frame->function) ||
           sieve_passes_text(sieve, *frame->file ? basename(frame->file) : frame->module);
}

static void mark_stacks(struct sieve *sieve, bool *locations)
{
    const struct stacks *stacks = sieve->query->profile->stacks;
    for (uint64_t id = 1; id <= stacks->locations.count; id++) {
        const struct frame_name *frames;
        for (size_t count = names_location(sieve->query->names, id, &frames); count--;)
            locations[id] |= sieve_passes_frame(sieve, &frames[count]);
    }
    for (uint64_t id = 1; id <= stacks->stacks.count; id++) {
        const struct stack_row *row = ARRAY_AT(&stacks->stacks, struct stack_row, id - 1);
        sieve->stacks[id] = (row->caller < id && sieve->stacks[row->caller]) ||
                            (row->location <= stacks->locations.count && locations[row->location]);
    }
}

void sieve_init(struct sieve *sieve, struct query *query)
{
    *sieve = (struct sieve){query, json_text(query->params, "filter", ""), NULL};
    if (!*sieve->text)
        return;
    const struct stacks *stacks = query->profile->stacks;
    bool *locations = calloc(stacks->locations.count + 1, sizeof(bool));
    sieve->stacks = calloc(stacks->stacks.count + 1, sizeof(bool));
    if (locations && sieve->stacks)
        mark_stacks(sieve, locations);
    else
        query->out_of_memory = true;
    free(locations);
}

void sieve_deinit(struct sieve *sieve)
{
    free(sieve->stacks);
}

bool sieve_passes(const struct sieve *sieve, const struct sample *sample)
{
    const struct profile *profile = sieve->query->profile;
    return !sieve->stacks ||
           (sample->stack <= profile->stacks->stacks.count && sieve->stacks[sample->stack]) ||
           (sample->type && sieve_passes_text(sieve, texts_get(profile, sample->type)));
}
