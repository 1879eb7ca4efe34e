/* CPU samples as text: by function, by line and by thread. */
#include "decode/report/text/text.h"

#include <inttypes.h>
#include <string.h>

static bool is_wall(const cJSON *cpu)
{
    return json_is(cpu, "clock", "wall");
}

static void write_headline(const struct text *text, const cJSON *report)
{
    const cJSON *cpu = json_get(report, "cpu");
    if (!cJSON_IsObject(cpu))
        return;
    uint64_t samples = json_u64(cpu, "samples", 0);
    uint64_t period_ns = json_u64(cpu, "period_ns", 0);
    struct phrase count = figure_counted(samples, "sample");
    struct figure cpu_time = figure_duration_in(cpu, "cpu_ns");
    if (!period_ns)
        text_line(text, "CPU         %s", count.text);
    else if (is_wall(cpu))
        text_wrap(text, "Wall time   ", "about %s over all threads, %s of it on the CPU; %s of %s",
                  figure_duration(samples * period_ns).text, cpu_time.text, count.text,
                  figure_duration(period_ns).text);
    else
        text_wrap(text, "CPU         ", "about %s; %s of %s", cpu_time.text, count.text,
                  figure_duration(period_ns).text);
}

static void write_places(const struct text *text, const cJSON *cpu, const char *key,
                         const char *title)
{
    uint64_t whole = json_u64(cpu, "samples", 0);
    bool by_total = strstr(key, "total");
    text_heading(text, "%s %s", is_wall(cpu) ? "Wall time" : "CPU time", title);
    text_line(text, "  %6s  %6s  %9s  FUNCTION", "SELF", "TOTAL", "SAMPLES");
    const cJSON *place;
    cJSON_ArrayForEach (place, json_get(cpu, key)) {
        uint64_t self = json_u64(place, "self_samples", 0);
        uint64_t total = json_u64(place, "total_samples", 0);
        char lead[128];
        snprintf(lead, sizeof lead, "  %6s  %6s  %9s  ", figure_share(self, whole).text,
                 figure_share(total, whole).text, figure_count(by_total ? total : self).text);
        if (by_total || self)
            text_frame(text, lead, place);
    }
}

static void write_details(const struct text *text, const cJSON *report)
{
    static const struct text_column threads[] = {{"SAMPLES", "samples", UNIT_COUNT},
                                                 {"ON CPU", "cpu_ns", UNIT_NS},
                                                 {"ID", "thread", UNIT_COUNT},
                                                 {0}};
    const cJSON *cpu = json_get(report, "cpu");
    uint64_t whole = json_u64(cpu, "samples", 0);
    if (!whole)
        return;
    write_places(text, cpu, "functions", "by function");
    if (text->brief)
        return;
    write_places(text, cpu, "functions_by_total", "by function, with all that it called");
    write_places(text, cpu, "lines", "by line");
    text_heading(text, "%s by thread", is_wall(cpu) ? "Wall time" : "CPU time");
    text_table(text, NULL, json_get(cpu, "threads"), threads, whole);
    if (!json_flag(cpu, "traces"))
        return;
    text_heading(text, "Stacks with the most samples");
    const cJSON *site;
    cJSON_ArrayForEach (site, json_get(cpu, "sites")) {
        uint64_t samples = json_u64(site, "samples", 0);
        text_line(text, "  %s, %s", figure_counted(samples, "sample").text,
                  figure_share(samples, whole).text);
        text_stack(text, 8, json_get(site, "stack"));
    }
}

const struct text_section cpu_text = {write_headline, write_details};
