/* The report `counters`: a few final values, or with --verbose every reading. */
#include "decode/profile/managed/counters.h"

#include "clients/mprof-report/mprof.h"
#include "common/clock.h"
#include "decode/profile/texts.h"

#include <inttypes.h>
#include <stdlib.h>

/* A reading, or with NULL a counter itself. They are sorted by their keys, in turn. */
struct line {
    uint64_t keys[4];
    const struct counter_row *counter;
    const struct tally_reading *reading;
};

struct moment {
    char text[48];
};

static struct moment moment_of(uint64_t time_ns)
{
    uint64_t ms = time_ns / NS_PER_MS;
    uint64_t seconds = ms / 1000;
    struct moment moment;
    snprintf(moment.text, sizeof moment.text, "%" PRIu64 ":%02d:%02d:%02d.%03d", seconds / 86400,
             (int)(seconds / 3600 % 24), (int)(seconds / 60 % 60), (int)(seconds % 60),
             (int)(ms % 1000));
    return moment;
}

static void write_value(FILE *out, const char *indent, int width, const char *key,
                        const struct counter_row *counter, const struct tally_reading *reading)
{
    uint64_t tick_ns = counter_tick_ns(counter);
    if (counter->type == COUNTER_STRING)
        mprof_print(out, indent, "%-*s : %s", width, key, reading->text ? reading->text : "");
    else if (counter->type == COUNTER_DOUBLE)
        mprof_print(out, indent, "%-*s : %f", width, key, counter_double(reading->value));
    else if (counter->type == COUNTER_UINT || counter->type == COUNTER_ULONG)
        mprof_print(out, indent, "%-*s : %" PRIu64, width, key, reading->value);
    else if (tick_ns)
        mprof_print(out, indent, "%-*s : %0.3fms", width, key,
                    (double)(int64_t)reading->value / (1e6 / (double)tick_ns));
    else
        mprof_print(out, indent, "%-*s : %" PRId64, width, key, (int64_t)reading->value);
}

static const char *pick(const char *const *names, size_t count, uint64_t index)
{
    return index < count && names[index] ? names[index] : "<unknown>";
}

static void write_traits(FILE *out, const char *name, const struct counter_row *counter)
{
    static const char *const types[] = {"Int",   "UInt",   "Word",   "Long",
                                        "ULong", "Double", "String", "Time Interval"};
    static const char *const units[] = {"Raw", "Bytes", "Time", "Count", "Percentage"};
    static const char *const variances[] = {[COUNTER_MONOTONIC] = "Monotonic",
                                            [COUNTER_CONSTANT] = "Constant",
                                            [COUNTER_VARIABLE] = "Variable"};
    mprof_print(out, "\t\t", "%s: [type: %s, unit: %s, variance: %s]", name,
                pick(types, ARRAY_SIZE(types), counter->type),
                pick(units, ARRAY_SIZE(units), counter->unit),
                pick(variances, ARRAY_SIZE(variances), counter->variance));
}

static bool is_usual(const char *name)
{
    static const char *const usual[] = {"Methods from AOT",
                                        "Methods JITted using mono JIT",
                                        "Methods JITted using LLVM",
                                        "Total time spent JITting (sec)",
                                        "User Time",
                                        "System Time",
                                        "Total Time",
                                        "Working Set",
                                        "Private Bytes",
                                        "Virtual Bytes",
                                        "Page Faults",
                                        "CPU Load Average - 1min",
                                        "CPU Load Average - 5min",
                                        "CPU Load Average - 15min"};
    for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
        if (strcmp(name, usual[i]) == 0)
            return true;
    }
    return false;
}

static void add_line(struct mprof *mprof, struct array *lines, struct line line)
{
    mprof->query.out_of_memory |= !array_append(lines, sizeof line, &line, 1);
}

/* Texts are numbered as they come, so a section's text keeps the sections in the file's order. */
static void gather(struct mprof *mprof, bool by_time, struct array *lines)
{
    const struct counters *counters = profile_part(mprof->query.profile, &counters_part);
    for (size_t id = 0; !by_time && id < counters->rows.count; id++) {
        const struct counter_row *counter = ARRAY_AT(&counters->rows, struct counter_row, id);
        bool is_shown =
            mprof->options->verbose ||
            (counter->changes && is_usual(texts_get(mprof->query.profile, counter->name)));
        if (counter->name && is_shown)
            add_line(mprof, lines, (struct line){{counter->section, id, 0}, .counter = counter});
    }
    ARRAY_EACH (&mprof->tally.readings, const struct tally_reading, reading) {
        const struct counter_row *counter =
            TABLE_ROW(&counters->rows, struct counter_row, reading->counter);
        if (!counter || !counter->name)
            continue;
        uint64_t id = reading->counter;
        add_line(mprof, lines,
                 by_time ? (struct line){{reading->time_ns / NS_PER_MS, counter->section, id,
                                          lines->count},
                                         counter,
                                         reading}
                         : (struct line){{counter->section, id, lines->count}, counter, reading});
    }
}

static int by_keys(const void *first, const void *second)
{
    const struct line *a = first;
    const struct line *b = second;
    size_t i = 0;
    while (i + 1 < ARRAY_SIZE(a->keys) && a->keys[i] == b->keys[i])
        i++;
    return COMPARE(a->keys[i], b->keys[i]);
}

static void write_line(const struct mprof *mprof, bool by_time, const struct line *line,
                       const struct line *previous)
{
    enum { NAME_WIDTH = 30 };
    const struct profile *profile = mprof->query.profile;
    const struct counter_row *counter = line->counter;
    const char *name = texts_get(profile, counter->name);
    bool is_new = !previous || previous->keys[0] != line->keys[0];
    if (by_time && is_new)
        mprof_print(mprof->out, "\t", "%s:", moment_of(line->reading->time_ns).text);
    if (is_new || previous->counter->section != counter->section)
        mprof_print(mprof->out, by_time ? "\t\t" : "\t",
                    "%s:", texts_get(profile, counter->section));

    if (by_time)
        write_value(mprof->out, "\t\t\t", NAME_WIDTH, name, counter, line->reading);
    else if (line->reading)
        write_value(mprof->out, "\t\t\t", 0, moment_of(line->reading->time_ns).text, counter,
                    line->reading);
    else if (mprof->options->verbose)
        write_traits(mprof->out, name, counter);
    else
        write_value(mprof->out, "\t\t", NAME_WIDTH, name, counter,
                    &(struct tally_reading){.value = counter->latest.value});
}

void mprof_write_counters(struct mprof *mprof)
{
    bool by_time = mprof->options->verbose && !mprof->options->counters_by_category;
    struct array lines = {0};
    gather(mprof, by_time, &lines);
    if (lines.count)
        qsort(lines.items, lines.count, sizeof(struct line), by_keys);
    mprof_heading(mprof->out, "Counters:");
    ARRAY_EACH (&lines, const struct line, line)
        write_line(mprof, by_time, line, line == lines.items ? NULL : line - 1);
    array_deinit(&lines);
}
