/* A collected heap as text: allocations by type, and the collector's work. */
#include "decode/report/text.h"

#include <inttypes.h>

static uint64_t number(const cJSON *object, const char *key)
{
    return json_u64(object, key, JSON_UNKNOWN);
}

static void write_types(const struct text *text, const cJSON *report)
{
    static const struct text_column columns[] = {{"BYTES", "bytes", UNIT_BYTES},
                                                 {"OBJECTS", "count", UNIT_COUNT},
                                                 {"LIVE", "live_bytes", UNIT_BYTES},
                                                 {0}};
    const cJSON *alloc = json_get(report, "alloc");
    if (!cJSON_GetArraySize(json_get(alloc, "types")))
        return;
    text_heading(text, "Allocations by type");
    text_table(text, json_get(alloc, "types"), columns, number(alloc, "bytes"));
}

static void write_headline(const struct text *text, const cJSON *report)
{
    const cJSON *gc = json_get(report, "gc");
    uint64_t count = json_u64(gc, "collections", 0);
    const cJSON *major = cJSON_GetArrayItem(json_get(gc, "generations"), 1);
    if (count)
        text_wrap(text, "GC          ", "%s collection%s, %s major; paused for %s, at most %s",
                  figure_count(count).text, figure_plural(count),
                  figure_count(number(major, "collections")).text,
                  figure_duration(number(gc, "pause_ns")).text,
                  figure_duration(number(gc, "max_pause_ns")).text);
    else if (cJSON_IsObject(gc))
        text_line(text, "GC          no collections");
}

static void write_collections(const struct text *text, const cJSON *gc)
{
    static const struct text_column columns[] = {{"PAUSED", "pause_ns", UNIT_NS},
                                                 {"LONGEST", "max_pause_ns", UNIT_NS},
                                                 {"PAUSES", "pauses", UNIT_COUNT},
                                                 {"COLLECTIONS", "collections", UNIT_COUNT},
                                                 {0}};
    text_heading(text, "GC pauses by generation");
    text_table(text, json_get(gc, "generations"), columns, number(gc, "pause_ns"));
    if (json_u64(gc, "resizes", 0))
        text_line(text, "  The heap is %s, and was at most %s; resizes: %s",
                  figure_bytes(number(gc, "heap_bytes")).text,
                  figure_bytes(number(gc, "max_heap_bytes")).text,
                  figure_count(number(gc, "resizes")).text);
    text_heading(text, "The latest collections");
    text_line(text, "  %8s  %9s  %9s  %11s  %s", "NUMBER", "AT", "PAUSED", "MOVES", "GENERATION");
    const cJSON *row;
    cJSON_ArrayForEach (row, json_get(gc, "recent"))
        text_line(text, "  %8" PRIu64 "  %9s  %9s  %11s  %s", number(row, "number"),
                  figure_duration(number(row, "time_ns")).text,
                  figure_duration(number(row, "pause_ns")).text,
                  figure_count(number(row, "moves")).text, json_text(row, "generation", ""));
}

static void write_summary(const struct text *text, const cJSON *summaries)
{
    static const struct text_column columns[] = {{"SURVIVED", "survived_bytes", UNIT_BYTES},
                                                 {"OBJECTS", "survived_count", UNIT_COUNT},
                                                 {"DIED", "died_bytes", UNIT_BYTES},
                                                 {"OBJECTS", "died_count", UNIT_COUNT},
                                                 {0}};
    const cJSON *last = cJSON_GetArrayItem(summaries, cJSON_GetArraySize(summaries) - 1);
    if (!last)
        return;
    text_heading(text, "After the major collection at %s",
                 figure_duration(number(last, "time_ns")).text);
    text_table(text, json_get(last, "types"), columns, number(last, "survived_bytes"));
}

static void write_handles(const struct text *text, const cJSON *handles)
{
    static const struct text_column columns[] = {{"CREATED", "created", UNIT_COUNT},
                                                 {"FREED", "freed", UNIT_COUNT},
                                                 {"LIVE", "live", UNIT_COUNT},
                                                 {"MOST", "max_live", UNIT_COUNT},
                                                 {0}};
    uint64_t created = 0;
    const cJSON *kind;
    cJSON_ArrayForEach (kind, handles)
        created += json_u64(kind, "created", 0);
    if (!created)
        return;
    text_heading(text, "GC handles");
    text_table(text, handles, columns, created);
}

static void write_finalizers(const struct text *text, const cJSON *finalizers)
{
    static const struct text_column columns[] = {{"OBJECTS", "count", UNIT_COUNT},
                                                 {"TIME", "total_ns", UNIT_NS},
                                                 {"LONGEST", "max_ns", UNIT_NS},
                                                 {0}};
    if (!json_u64(finalizers, "count", 0))
        return;
    text_heading(text, "Finalizers");
    text_table(text, json_get(finalizers, "types"), columns, number(finalizers, "count"));
}

static void write_details(const struct text *text, const cJSON *report)
{
    const cJSON *gc = json_get(report, "gc");
    if (text->brief)
        return;
    if (json_u64(gc, "collections", 0))
        write_collections(text, gc);
    write_summary(text, json_get(gc, "summaries"));
    write_handles(text, json_get(gc, "handles"));
    write_finalizers(text, json_get(gc, "finalizers"));
}

static const struct text_section types_text = {9, .details = write_types};
static const struct text_section gc_text = {37, write_headline, write_details};
REGISTER(text_sections, types_text);
REGISTER(text_sections, gc_text);
