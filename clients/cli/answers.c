#include "clients/cli/answers.h"

#include "common/array.h"
#include "protocol/answers.h"

#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

struct place {
    struct answer_header header;
    off_t offset;
};

void answers_ask(struct launch *launch, const char *name, const char *method, cJSON *params)
{
    cJSON *questions = json_get(launch->request, "questions");
    cJSON *question = json_add_object(
        questions ? questions : json_add_object(launch->request, "questions"), name);
    json_add_text(question, "method", method);
    json_add(question, "params", params);
}

static int by_session(const void *a, const void *b)
{
    uint64_t first = ((const struct place *)a)->header.session;
    uint64_t second = ((const struct place *)b)->header.session;
    return (first > second) - (first < second);
}

static struct array find_answers(const struct launch *launch, const char *name)
{
    uint64_t wanted = 0;
    for (const cJSON *question = json_get(launch->request, "questions")->child;
         strcmp(question->string, name) != 0; question = question->next)
        wanted++;
    struct array places = {0};
    struct place place = {0};
    while (pread(launch->answers, &place.header, sizeof place.header, place.offset) ==
           sizeof place.header) {
        place.offset += (off_t)sizeof place.header;
        if (place.header.question == wanted)
            array_append(&places, sizeof place, &place, 1);
        place.offset += (off_t)place.header.size;
    }
    array_sort(&places, sizeof place, by_session);
    return places;
}

/* A string to free, or NULL. */
static char *read_answer(int fd, const struct place *place)
{
    size_t size = place->header.size;
    void *packed = malloc(size);
    bool is_read = packed && pread(fd, packed, size, place->offset) == (ssize_t)size;
    size_t text_size = is_read ? ZSTD_getFrameContentSize(packed, size) : ZSTD_CONTENTSIZE_ERROR;
    char *text = text_size < ZSTD_CONTENTSIZE_ERROR ? calloc(text_size + 1, 1) : NULL;
    if (text && ZSTD_decompress(text, text_size, packed, size) != text_size) {
        free(text);
        text = NULL;
    }
    free(packed);
    return text;
}

int answers_each(const struct launch *launch, const char *name,
                 void (*visit)(const char *answer, void *context), void *context,
                 struct error *error)
{
    struct array places = find_answers(launch, name);
    size_t visited = 0;
    ARRAY_EACH (&places, const struct place, place) {
        char *text = read_answer(launch->answers, place);
        if (text)
            visit(text, context);
        visited += text != NULL;
        free(text);
    }
    bool is_whole =
        visited == places.count && visited >= json_u64(launch->outcome, "answered", UINT64_MAX);
    array_deinit(&places);
    return is_whole
               ? 0
               : error_set(error, -EIO, "%s lacks the figures of some of the run's sessions", name);
}
