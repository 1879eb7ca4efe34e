#include "decode/query/report.h"

#include "common/strings.h"
#include "decode/query/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_SECTIONS = 64 };

static int by_order(const void *a, const void *b)
{
    return COMPARE((*(const struct report_section *const *)a)->order,
                   (*(const struct report_section *const *)b)->order);
}

static bool is_word(const char *word, size_t length, const char *name)
{
    return strlen(name) == length && strncasecmp(word, name, length) == 0;
}

/* Sets a bit for each section that `list` names. */
static int choose(const struct report_section *const *sections, size_t count, const char *list,
                  struct error *error, uint64_t *chosen)
{
    for (size_t length; *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        bool found = is_word(list, length, "session");
        char known[512] = "all, session";
        for (size_t i = 0; i < count; i++) {
            if (is_word(list, length, sections[i]->name) || is_word(list, length, "all")) {
                *chosen |= UINT64_C(1) << i;
                found = true;
            }
            STRING_APPEND(known, ", ", "%s", sections[i]->name);
        }
        if (!found)
            return error_set(error, -EINVAL, "'%.*s' is not a report; choose from %s", (int)length,
                             list, known);
    }
    return 0;
}

static int answer(struct query *query, struct error *error, cJSON *out)
{
    const struct report_section *sections[MAX_SECTIONS];
    size_t count = 0;
    REGISTRY_EACH (report_sections, section)
        sections[count++] = section;
    qsort(sections, count, sizeof(void *), by_order);

    const char *list = json_text(query->params, "reports", NULL);
    if (!list && json_get(query->params, "reports"))
        return error_set(error, -EINVAL, "'reports' must be a string, such as \"alloc,threads\"");
    uint64_t chosen = 0;
    int rc = list ? choose(sections, count, list, error, &chosen) : 0;
    if (rc < 0)
        return rc;
    session_describe(query->profile, json_add_object(out, "session"));
    for (size_t i = 0; i < count; i++) {
        if (list ? !(chosen >> i & 1) : sections[i]->on_request)
            continue;
        sections[i]->add(query, out);
        if (!json_get(out, sections[i]->name))
            json_add_null(out, sections[i]->name);
    }
    return 0;
}

static const struct query_method report_method = {"report", answer};
REGISTER(query_methods, report_method);
