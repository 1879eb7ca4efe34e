/* One page that needs nothing else: the report, a timeline and a flame graph for each metric. */
#include "decode/query/known.h"
#include "decode/query/memory/alloc.h"
#include "decode/report/export/asset.h"
#include "decode/report/export/escape.h"
#include "decode/report/export/flamegraph.h"
#include "decode/report/export/timeline_svg.h"
#include "decode/report/text/text.h"
#include "protocol/options.h"

#include <stdlib.h>

ASSET(page_style, "page.css");
ASSET(page_script, "page.js");

enum { GRAPH_FRAMES = 4000, TEXT_WIDTH = 150, TEXT_ROWS = 10, TEXT_FRAMES = 12 };

static void write_element(FILE *out, const char *open, const char *text, const char *close)
{
    fputs(open, out);
    escape_write(out, text, SYNTAX_XML);
    fputs(close, out);
}

/* The text report, to free. NULL when out of memory. */
static char *print_report(struct query *query, const cJSON *report)
{
    char *printed = NULL;
    size_t size;
    FILE *memory = open_memstream(&printed, &size);
    if (memory)
        text_write_report(&(struct text){memory, .width = TEXT_WIDTH}, report);
    query->out_of_memory |= !memory || fclose(memory) != 0;
    return printed;
}

/* Writes the lines up to an empty one, and moves past that. */
static void write_paragraph(FILE *out, char **text)
{
    for (const char *line; (line = strsep(text, "\n")) && *line;)
        write_element(out, "", line, "\n");
}

/* The text's next line is the heading. The section goes on until another comes. */
static void write_section(FILE *out, char **text, bool is_summary)
{
    write_element(out, "<section><h2>", strsep(text, "\n"), "</h2><pre>");
    /* A browser drops the first newline of a <pre>, so an empty first paragraph leaves no gap. */
    write_paragraph(out, text);
    for (; *text && (**text == ' ' || is_summary); is_summary = false) {
        fputc('\n', out);
        write_paragraph(out, text);
    }
    fputs("</pre></section>\n", out);
}

static bool is_shown(const struct export_job *job, const struct metric_source *source, size_t index)
{
    return job->shown.metric.source == source && job->shown.metric.index == index;
}

/* Returns a bit for each metric that has got a button. */
static unsigned write_buttons(const struct export_job *job, const struct metric_source *source)
{
    /* These repeat another metric, or do not add up. */
    static const char *const on_request = "unreachable_bytes total_ns retained_bytes";
    struct sample total = export_total(job->shown.query, source);
    unsigned written = 0;
    for (size_t i = 0; i < metrics_count(source); i++) {
        const struct metric *metric = &source->metrics[i];
        bool is_worth_showing =
            total.value[i] && !options_list_has(on_request, metric->name) &&
            metric_is_known(job->shown.query->profile, (struct metric_choice){source, i});
        if (!is_worth_showing && !is_shown(job, source, i))
            continue;
        fprintf(job->out, "<button data-graph=\"%s.%s\" aria-pressed=\"%s\"><b>%s</b>%s</button>\n",
                source->name, metric->name, is_shown(job, source, i) ? "true" : "false",
                figure_of(metric->unit, total.value[i]).text, metric->title);
        written |= 1U << i;
    }
    return written;
}

static void write_graphs(const struct export_job *job, const struct metric_source *source,
                         unsigned wanted)
{
    for (size_t i = 0; i < metrics_count(source); i++) {
        if (!(wanted >> i & 1))
            continue;
        fprintf(job->out, "<div id=\"%s.%s\"%s>\n", source->name, source->metrics[i].name,
                is_shown(job, source, i) ? "" : " hidden");
        struct export_job graph = {job->out, .shown = {job->shown.query, .metric = {source, i}}};
        flamegraph_write(&graph, GRAPH_FRAMES);
        fputs("</div>\n", job->out);
    }
}

static void write_flame_graphs(const struct export_job *job)
{
    enum { MAX_SOURCES = 32 };
    unsigned wanted[MAX_SOURCES] = {0};
    fputs("<section><h2>Flame graphs</h2>\n<div class=\"metrics\">\n", job->out);
    for (size_t i = 0; metric_sources[i]; i++)
        wanted[i] = write_buttons(job, metric_sources[i]);
    fputs("</div>\n", job->out);
    for (size_t i = 0; metric_sources[i]; i++)
        write_graphs(job, metric_sources[i], wanted[i]);
    fputs("</section>\n", job->out);
}

static void write_head(FILE *out, const cJSON *session)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
          out);
    write_element(out, "<title>", json_text(session, "name", ""), " - Tapline</title>\n");
    fprintf(out, "<style>\n%s</style>\n<main>\n", page_style);
    write_element(out, "<h1>", json_text(session, "name", ""), "</h1>\n");
    write_element(out, "<code>", json_text(session, "command", ""), "</code>\n");
}

static int write_html(const struct export_job *job, struct error *error)
{
    FILE *out = job->out;
    struct query *query = job->shown.query;
    query->limit = TEXT_ROWS;
    query->max_frames = TEXT_FRAMES;
    cJSON *report = cJSON_CreateObject();
    int rc = query_find("report")->answer(query, error, report);
    if (rc == 0) {
        /* The chart stands for the one in text. */
        cJSON_DeleteItemFromObject(report, "timeline");
        write_head(out, json_get(report, "session"));
        char *printed = print_report(query, report);
        char *text = printed;
        if (text)
            write_section(out, &text, true);
        if (metric_is_known(query->profile,
                            (struct metric_choice){&alloc_source, ALLOC_LIVE_BYTES})) {
            fprintf(out, "<section><h2>The heap over time%s</h2>\n",
                    query->thread == QUERY_ALL_THREADS ? "" : ", of all threads");
            timeline_svg_write(out, query->profile);
            fputs("<p class=\"legend\">Dark: the live heap. Light: what it reached in between. "
                  "Blue line: the RSS.</p></section>\n",
                  out);
        }
        write_flame_graphs(job);
        while (text && *text)
            write_section(out, &text, false);
        free(printed);
        fprintf(out, "</main>\n<script>\n%s</script>\n", page_script);
        flamegraph_write_assets(out);
        fputs("</html>\n", out);
    }
    cJSON_Delete(report);
    return rc;
}

const struct export_format html_format = {"html", "*.html *.htm", EXPORT_METRIC, write_html};
