/* The sections `processes` and `programs`, which only a run has. */
#include "decode/query/processes.h"

#include "decode/profile/run/members.h"
#include "decode/profile/texts.h"
#include "decode/query/report.h"
#include "decode/query/session.h"

#include <stdlib.h>

#define FIELD(name)                                                                                \
    {                                                                                              \
#name, offsetof(struct member_figures, name)                                               \
    }

/* The first is the usual order. */
static const struct field {
    const char *name;
    size_t offset;
} fields[] = {FIELD(peak_bytes), FIELD(count),          FIELD(bytes),       FIELD(live_bytes),
              FIELD(rss_bytes),  FIELD(peak_rss_bytes), FIELD(leaked_bytes)};

static uint64_t value_of(const struct member_figures *figures, const struct field *field)
{
    return *(const uint64_t *)((const char *)figures + field->offset);
}

static const struct field *find_field(const char *name)
{
    for (size_t i = 0; name && i < ARRAY_SIZE(fields); i++) {
        if (strcmp(fields[i].name, name) == 0)
            return &fields[i];
    }
    return NULL;
}

bool processes_have_field(const char *name)
{
    return find_field(name);
}

struct entry {
    const void *row;
    const struct member_figures *figures;
    uint64_t session;
    bool is_present;
};

static int by_rank(const void *first, const void *second, void *order)
{
    const struct entry *a = first;
    const struct entry *b = second;
    /* A process that has ended holds nothing, whatever it held last. */
    int result = order == find_field("live_bytes") || order == find_field("rss_bytes")
                     ? COMPARE(b->is_present, a->is_present)
                     : 0;
    /* Plus one, so that what was not measured comes last. */
    if (!result)
        result = COMPARE(value_of(b->figures, order) + 1, value_of(a->figures, order) + 1);
    for (size_t i = 0; !result && i < ARRAY_SIZE(fields); i++)
        result =
            COMPARE(value_of(b->figures, &fields[i]) + 1, value_of(a->figures, &fields[i]) + 1);
    return result ? result : COMPARE(a->session, b->session);
}

static void rank(const struct query *query, struct array *entries)
{
    const struct field *order = find_field(query->sort);
    if (entries->count)
        qsort_r(entries->items, entries->count, sizeof(struct entry), by_rank,
                (void *)(order ? order : fields));
    entries->count = MIN(entries->count, query->limit);
}

static void add_figures(cJSON *item, const struct member_figures *figures, bool with_present)
{
    json_add_u64(item, "count", figures->count);
    json_add_u64(item, "bytes", figures->bytes);
    if (with_present) {
        json_add_u64(item, "live_bytes", figures->live_bytes);
        json_add_u64(item, "rss_bytes", figures->rss_bytes);
    }
    json_add_u64(item, "peak_bytes", figures->peak_bytes);
    json_add_u64(item, "peak_rss_bytes", figures->peak_rss_bytes);
    json_add_u64(item, "leaked_bytes", figures->leaked_bytes);
}

static void add_processes(struct query *query, cJSON *report)
{
    struct array entries = {0};
    ARRAY_EACH (&members_of(query->profile)->rows, const struct member_row, row) {
        struct entry entry = {row, &row->figures, row->session, row->state == STATE_RUNNING};
        query->out_of_memory |= !array_append(&entries, sizeof entry, &entry, 1);
    }
    rank(query, &entries);
    cJSON *list = json_add_array(report, "processes");
    ARRAY_EACH (&entries, const struct entry, entry) {
        const struct member_row *row = entry->row;
        cJSON *item = json_add_object(list, NULL);
        session_add_id(item, "session", row->session);
        json_add_u64(item, "pid", row->pid);
        json_add_nonzero(item, "ppid", row->ppid);
        json_add_text(item, "name", texts_get(query->profile, row->name));
        json_add_text(item, "command", texts_get(query->profile, row->command));
        session_add_state(item, row->state, row->exit_code, row->signal);
        json_add_flag(item, "complete", row->is_complete);
        add_figures(item, &row->figures, true);
    }
    array_deinit(&entries);
}

static void add_programs(struct query *query, cJSON *report)
{
    struct array entries = {0};
    ARRAY_EACH (&members_of(query->profile)->programs, const struct program_row, row) {
        struct entry entry = {row, &row->figures, .session = row->heaviest_session};
        query->out_of_memory |= !array_append(&entries, sizeof entry, &entry, 1);
    }
    rank(query, &entries);
    cJSON *list = json_add_array(report, "programs");
    ARRAY_EACH (&entries, const struct entry, entry) {
        const struct program_row *row = entry->row;
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "name",
                      row->name ? texts_get(query->profile, row->name) : "(other programs)");
        json_add_u64(item, "session_count", row->session_count);
        json_add_u64(item, "running_count", row->running_count);
        session_add_id(item, "heaviest", row->heaviest_session);
        add_figures(item, &row->figures, false);
    }
    array_deinit(&entries);
}

const struct report_section processes_section = {"processes", false, add_processes};
const struct report_section programs_section = {"programs", false, add_programs};
