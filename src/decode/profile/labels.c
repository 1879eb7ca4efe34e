#include "decode/profile/labels.h"

#include "decode/profile/process.h"
#include "decode/profile/texts.h"

#define LABEL_BIT (UINT64_C(1) << 63)

/* The first labels are ordinary texts, so that most stored sessions need no table of labels. */
enum { ORDINARY_WORDS = 8192, MIN_GARBAGE_WORDS = 32768 };

struct labels {
    struct array
        words; /* each label is padded with NULs to whole words; its id is LABEL_BIT | index */
    struct array old; /* the words before, while the labels in use are copied */
    size_t ordinary_words, kept_words;
};

extern const struct part labels_part;

static size_t words_for(size_t size)
{
    return size / sizeof(uint64_t) + 1;
}

/* A stored table is untrusted, and may lack its last NUL. */
static const char *text_in(const struct array *words, uint64_t id)
{
    const char *text = (const char *)TABLE_ROW(words, uint64_t, id & ~LABEL_BIT);
    return text && !((const char *)words->items)[words->count * sizeof(uint64_t) - 1] ? text : "";
}

static uint64_t append(struct profile *profile, struct labels *labels, const char *text,
                       size_t size)
{
    uint64_t id = LABEL_BIT | labels->words.count;
    char *room = array_extend(&labels->words, sizeof(uint64_t), words_for(size));
    if (!room) {
        profile->process->row.out_of_memory = true;
        return 0;
    }
    memcpy(room, text, size);
    return id;
}

void labels_keep(struct profile *profile, uint64_t *id)
{
    if (!(*id & LABEL_BIT))
        return;
    struct labels *labels = profile_part(profile, &labels_part);
    const char *text = text_in(&labels->old, *id);
    *id = append(profile, labels, text, strlen(text));
}

static void drop_unused(struct profile *profile, struct labels *labels)
{
    labels->old = labels->words;
    labels->words = (struct array){0};
    LIST_EACH_INDEXED (profile_parts, part) {
        if (part->keep_labels)
            part->keep_labels(profile, profile->states[part_index]);
    }
    array_deinit(&labels->old);
    labels->kept_words = labels->words.count;
}

uint64_t labels_add(struct profile *profile, const char *text, size_t size)
{
    size = size ? strnlen(text, size) : 0;
    if (!size)
        return 0;
    struct labels *labels = profile_part(profile, &labels_part);
    if (labels->ordinary_words < ORDINARY_WORDS) {
        labels->ordinary_words += words_for(size);
        return texts_add(profile, text, size);
    }
    if (labels->words.count >= 2 * labels->kept_words + MIN_GARBAGE_WORDS)
        drop_unused(profile, labels);
    return append(profile, labels, text, size);
}

const char *labels_get(const struct profile *profile, uint64_t id)
{
    if (!(id & LABEL_BIT))
        return NULL;
    return text_in(&((const struct labels *)profile_part(profile, &labels_part))->words, id);
}

static const struct table_info tables[] = {
    TABLE("labels", struct labels, words, uint64_t, 0),
    {0},
};

const struct part labels_part = {sizeof(struct labels), .tables = tables};
