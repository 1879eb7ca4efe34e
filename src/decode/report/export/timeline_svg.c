#include "decode/report/export/timeline_svg.h"

#include "decode/query/memory/timeline.h"
#include "decode/report/figures.h"
#include "protocol/json.h"

enum { WIDTH = 1200, HEIGHT = 250, LEFT = 76, RIGHT = 1190, TOP = 22, BOTTOM = 226, STEPS = 4 };

struct chart {
    FILE *out;
    struct timeline_point points[TIMELINE_MAX_POINTS];
    size_t count;
    uint64_t end_ns, top_bytes;
};

static double x_of(const struct chart *chart, uint64_t time_ns)
{
    return LEFT + (double)time_ns / (double)chart->end_ns * (RIGHT - LEFT);
}

static double y_of(const struct chart *chart, uint64_t bytes)
{
    return BOTTOM - (double)bytes / (double)chart->top_bytes * (BOTTOM - TOP);
}

static void write_axes(const struct chart *chart)
{
    for (unsigned step = 0; step <= STEPS; step++) {
        uint64_t bytes = chart->top_bytes / STEPS * step;
        uint64_t time_ns = chart->end_ns / STEPS * step;
        double y = y_of(chart, bytes);
        fprintf(chart->out,
                "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>"
                "<text x=\"%.1f\" y=\"%d\" text-anchor=\"%s\">%s</text>\n",
                LEFT, y, RIGHT, LEFT - 8, y + 4, figure_bytes(bytes).text, x_of(chart, time_ns),
                HEIGHT - 6, step < STEPS ? "middle" : "end", figure_duration(time_ns).text);
    }
}

static void write_curves(const struct chart *chart)
{
    FILE *out = chart->out;
    const struct timeline_point *end = chart->points + chart->count;
    fprintf(out, "<path class=\"high\" d=\"M%d %d", LEFT, BOTTOM);
    for (const struct timeline_point *point = chart->points; point < end; point++)
        fprintf(out, "V%.1fH%.1f", y_of(chart, point->figures.high_bytes),
                x_of(chart, point->time_ns));
    fprintf(out, "V%dZ\"/>\n<path class=\"heap\" d=\"M%d %d", BOTTOM, LEFT, BOTTOM);
    for (const struct timeline_point *point = chart->points; point < end; point++)
        fprintf(out, "L%.1f %.1f", x_of(chart, point->time_ns),
                y_of(chart, point->figures.heap_bytes));
    fprintf(out, "V%dZ\"/>\n<polyline class=\"rss\" points=\"", BOTTOM);
    for (const struct timeline_point *point = chart->points; point < end; point++) {
        if (point->figures.gauges.rss_bytes)
            fprintf(out, "%.1f,%.1f ", x_of(chart, point->time_ns),
                    y_of(chart, point->figures.gauges.rss_bytes));
    }
    fputs("\"/>\n", out);
}

/* A strip that tells its figures when pointed at, and a mark if it is the peak. */
static void write_moment(const struct chart *chart, const struct timeline_point *point,
                         double from_x)
{
    double x = x_of(chart, point->time_ns);
    double y = y_of(chart, point->figures.heap_bytes);
    struct figure heap = figure_bytes(point->figures.heap_bytes);
    uint64_t rss = point->figures.gauges.rss_bytes;
    if (point->kind == POINT_PEAK)
        fprintf(chart->out,
                "<g class=\"peak\"><circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\"/>"
                "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">peak %s</text></g>\n",
                x, y, x, y - 9, x > WIDTH / 2.0 ? "end" : "start", heap.text);
    fprintf(chart->out,
            "<rect class=\"moment\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\">"
            "<title>%s: heap %s, RSS %s</title></rect>\n",
            from_x, TOP, x > from_x ? x - from_x : 0, BOTTOM - TOP,
            figure_duration(point->time_ns).text, heap.text,
            figure_bytes(rss ? rss : JSON_UNKNOWN).text);
}

void timeline_svg_write(FILE *out, const struct profile *profile)
{
    struct chart chart = {out, .end_ns = STEPS, .top_bytes = STEPS};
    chart.count = timeline_points(profile, chart.points);
    for (size_t i = 0; i < chart.count; i++) {
        const struct timeline_snapshot *figures = &chart.points[i].figures;
        chart.end_ns = MAX(chart.end_ns, chart.points[i].time_ns);
        chart.top_bytes = MAX(MAX(chart.top_bytes, figures->gauges.rss_bytes),
                              MAX(figures->heap_bytes, figures->high_bytes));
    }
    fprintf(out, "<svg class=\"timeline\" viewBox=\"0 0 %d %d\">\n", WIDTH, HEIGHT);
    write_axes(&chart);
    write_curves(&chart);
    for (size_t i = 0; i < chart.count; i++)
        write_moment(&chart, &chart.points[i],
                     i ? x_of(&chart, chart.points[i - 1].time_ns) : LEFT);
    fputs("</svg>\n", out);
}
