#include "decode/profile/texts.h"

#include "common/hash.h"
#include "decode/profile/fork/sharing.h"
#include "decode/profile/labels.h"
#include "decode/profile/process.h"

struct texts {
    struct array words; /* each string is padded with NULs to whole words; its id is 1 + index */
    struct layered_map ids; /* by hash */
};

uint64_t texts_add(struct profile *profile, const char *text, size_t size)
{
    struct texts *texts = profile->texts;
    size = size ? strnlen(text, size) : 0;
    if (!size)
        return 0;
    uint64_t hash = hash_bytes(text, size, 0);
    uint64_t id = layered_map_get(&texts->ids, hash);
    if (id)
        return id;

    id = texts->words.count + 1;
    char *room = array_extend(&texts->words, sizeof(uint64_t), size / sizeof(uint64_t) + 1);
    if (!room) {
        profile->process->row.out_of_memory = true;
        return 0;
    }
    memcpy(room, text, size);
    profile_map_put(profile, &texts->ids.own, hash, id);
    return id;
}

const char *texts_get(const struct profile *profile, uint64_t id)
{
    const char *label = labels_get(profile, id);
    if (label)
        return label;
    const struct array *words = &profile->texts->words;
    const char *text = (const char *)SHARING_ROW(profile, words, uint64_t, id - 1);
    bool ends = text && !((const char *)words->items)[words->count * sizeof(uint64_t) - 1];
    return ends ? text : "";
}

bool texts_share_ids(struct texts *texts, struct texts *copy)
{
    return layered_map_share(&texts->ids, &copy->ids);
}

static void inherit(struct profile *child, void *state, void *parent_state)
{
    if (!texts_share_ids(parent_state, state))
        child->process->row.out_of_memory = true;
}

static void deinit(void *state)
{
    layered_map_deinit(&((struct texts *)state)->ids);
}

static const struct table_info tables[] = {
    TABLE("texts", struct texts, words, uint64_t, TABLE_SHARED),
    {0},
};

const struct part texts_part = {sizeof(struct texts), tables, .inherit = inherit, .deinit = deinit};
