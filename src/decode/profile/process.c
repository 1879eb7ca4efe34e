#include "decode/profile/process.h"

#include "common/strings.h"
#include "decode/profile/texts.h"

#include <stdio.h>

enum { MAX_WARNINGS = 50 };

static void add_warning(struct profile *profile, const char *text, size_t size)
{
    static const char overflow[] = "there were more warnings than are kept";
    struct array *warnings = &profile->process->warnings;
    uint64_t id = warnings->count < MAX_WARNINGS ? texts_add(profile, text, size)
                                                 : texts_add(profile, overflow, sizeof overflow);
    ARRAY_EACH (warnings, uint64_t, known) {
        if (*known == id)
            return;
    }
    uint64_t *row = PROFILE_ADD(profile, warnings, uint64_t);
    if (row)
        *row = id;
}

void process_warn(struct profile *profile, bool incomplete, const char *format, ...)
{
    char text[1024];
    STRING_FORMAT(text, format);
    profile->process->row.incomplete |= incomplete;
    add_warning(profile, text, sizeof text);
}

uint64_t process_event_count(const struct process *process)
{
    uint64_t count = 0;
    for (size_t kind = 0; kind < KIND_LIMIT; kind++)
        count += process->kinds[kind].count;
    return count;
}

static void describe(struct profile *profile, struct process_row *row, const struct event *event)
{
    row->pid = event->field[PROCESS_PID];
    row->ppid = event->field[PROCESS_PPID];
    row->key = event->field[PROCESS_KEY];
    row->parent_key = event->field[PROCESS_PARENT_KEY];
    row->fork = event->field[PROCESS_FORK];
    row->run = event->field[PROCESS_RUN];
    row->flags = event->field[PROCESS_FLAGS];
    row->first_sample_bytes = event->field[PROCESS_SAMPLE_BYTES];
    row->sample_bytes = MAX(row->sample_bytes, row->first_sample_bytes);
    row->name = texts_add_event(profile, event);
    row->command = texts_add_second(profile, event);
}

static void switch_classes(struct process_row *row, const struct event *event)
{
    uint64_t before = row->enabled;
    row->enabled = (before | event->field[ENABLED_ON]) & ~event->field[ENABLED_OFF];
    row->ever_enabled |= row->enabled;
    row->ever_disabled |= CLASS_ALL & ~row->enabled;
    if (row->enabled & ~before & CLASS_ALLOC)
        row->alloc_on_ns = event->time;
    if (before & ~row->enabled & CLASS_ALLOC)
        row->alloc_off_ns = event->time;
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct process_row *row = &((struct process *)state)->row;
    switch (event->kind) {
    case EVENT_PROCESS:
        describe(profile, row, event);
        break;
    case EVENT_END:
        row->state = event->field[END_STATE];
        row->exit_code = event->field[END_EXIT_CODE];
        row->signal = event->field[END_SIGNAL];
        break;
    case EVENT_ENABLED:
        switch_classes(row, event);
        break;
    case EVENT_WARNING:
        row->incomplete |= event->field[WARNING_INCOMPLETE] != 0;
        row->unmeasured |= event->field[WARNING_UNMEASURED_CLASSES];
        add_warning(profile, event->text, event->text_size);
        break;
    case EVENT_GAP:
        if (row->gaps++ == (row->flags & PROCESS_RESUMED ? 1 : 0))
            row->first_gap_ns = event->field[GAP_FROM_NS];
        row->last_gap_ns = event->time;
        row->lost_events += event->field[GAP_LOST_EVENTS];
        break;
    case EVENT_MEMORY:
        row->rss_bytes = event->field[MEMORY_RSS_BYTES];
        row->peak_rss_bytes = MAX(row->peak_rss_bytes, event->field[MEMORY_PEAK_RSS_BYTES]);
        break;
    case EVENT_STARTED:
        row->started_unix_ms = event->field[STARTED_UNIX_MS];
        break;
    default:
        break;
    }
}

/* The counts that a child inherits have fractions if its parent's do. */
static void inherit(struct profile *child, void *state, void *parent_state)
{
    (void)state;
    child->process->row.sample_bytes = ((const struct process *)parent_state)->row.sample_bytes;
}

static const struct table_info tables[] = {
    TABLE("process", struct process, row, struct process_row, TABLE_SINGLE),
    TABLE("kinds", struct process, kinds, struct kind_stats[KIND_LIMIT], TABLE_SINGLE),
    TABLE("warnings", struct process, warnings, uint64_t, 0),
    {0},
};

const struct part process_part = {sizeof(struct process), tables,         EVENT_PROCESS,
                                  EVENT_STARTED,          .apply = apply, .inherit = inherit};
