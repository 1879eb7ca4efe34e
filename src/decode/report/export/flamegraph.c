#include "decode/report/export/flamegraph.h"

#include "common/hash.h"
#include "decode/report/export/asset.h"
#include "decode/report/export/escape.h"
#include "decode/report/export/weights.h"
#include "decode/report/figures.h"
#include "decode/report/label.h"

#include <inttypes.h>

ASSET(flamegraph_style, "flamegraph.css");
ASSET(flamegraph_script, "flamegraph.js");

enum { FILE_FRAMES = 20000, HEAD_PX = 62, ROW_PX = 18, FOOT_PX = 8, LABEL_COLUMNS = 100 };

/* Narrower frames wait for a zoom. The script uses the same share. */
static const double least_drawn_percent = 0.03;

struct graph {
    FILE *out;
    enum unit unit;
    uint64_t total;
    uint64_t least; /* that a frame must have to be in the file */
    size_t frames, depth;

    struct tree *tree;
    unsigned hue;
    size_t first_row;
};

struct frame {
    const char *name;
    uint64_t start, value;
    size_t row;
};

/* Gives up once there are too many. */
static void count_frames(struct graph *graph, struct tree *tree, size_t index, size_t max_frames)
{
    struct tree_node node = tree_expand(tree, index);
    graph->frames++;
    graph->depth = MAX(node.depth, graph->depth);
    for (size_t child = node.first_child;
         child < node.first_child + node.child_count && graph->frames <= max_frames &&
         tree_node(tree, child).total >= graph->least;
         child++)
        count_frames(graph, tree, child, max_frames);
}

static void choose_least(struct graph *graph, struct flames *flames, size_t max_frames)
{
    for (graph->least = 1;; graph->least += graph->least / 2 + 1) {
        graph->frames = graph->depth = 0;
        for (size_t i = 0; i < flames->count; i++)
            count_frames(graph, &flames->parts[i].tree, TREE_ROOT, max_frames);
        if (graph->frames <= max_frames || graph->least > graph->total / 2)
            return;
    }
}

/* Its label is too large to have in each level of a recursion. */
static NOINLINE void write_frame(const struct graph *graph, struct frame frame)
{
    FILE *out = graph->out;
    double scale = graph->total ? 100.0 / (double)graph->total : 0;
    double width = graph->total ? (double)frame.value * scale : 100;
    uint64_t shade = hash_text(frame.name, 0);
    fprintf(out,
            "<svg class=\"frame\" x=\"%.3f%%\" width=\"%.3f%%\" y=\"%zu\" height=\"%d\" "
            "data-start=\"%" PRIu64 "\" data-value=\"%" PRIu64 "\"%s><title>",
            (double)frame.start * scale, width, HEAD_PX + frame.row * ROW_PX, ROW_PX, frame.start,
            frame.value, width < least_drawn_percent ? " display=\"none\"" : "");
    escape_write(out, frame.name, SYNTAX_XML);
    fprintf(out,
            " (%s, %s)</title><rect width=\"100%%\" height=\"100%%\" fill=\"hsl(%u,85%%,%u%%)\"/>"
            "<text x=\"4\" y=\"13\">",
            figure_of(graph->unit, frame.value).text, figure_share(frame.value, graph->total).text,
            graph->hue + (unsigned)(shade % 36), 66 + (unsigned)(shade >> 32) % 12);
    bool is_long = strlen(frame.name) > LABEL_COLUMNS;
    if (is_long)
        escape_write(out, label_fit_function(frame.name, LABEL_COLUMNS).text, SYNTAX_XML);
    else
        escape_write(out, frame.name, SYNTAX_XML);
    fputs("</text></svg>\n", out);
}

static void write_subtree(const struct graph *graph, size_t index, const char *name, uint64_t start)
{
    struct tree_node node = tree_expand(graph->tree, index);
    write_frame(graph, (struct frame){name, start, node.total, graph->first_row + node.depth});
    for (size_t i = node.first_child; i < node.first_child + node.child_count; i++) {
        struct tree_node child = tree_node(graph->tree, i);
        if (child.total < graph->least)
            break;
        write_subtree(graph, i, child.frame->function, start);
        start += child.total;
    }
}

static void write_head(const struct graph *graph, const struct export_job *job)
{
    FILE *out = graph->out;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flamegraph\" width=\"100%%\" "
            "height=\"%zu\">\n<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
            "<text class=\"heading\" x=\"6\" y=\"22\">",
            HEAD_PX + (graph->first_row + graph->depth + 1) * ROW_PX + FOOT_PX);
    escape_write(out, export_title(job).text, SYNTAX_XML);
    struct scope scope = export_scope(job);
    if (*scope.text) {
        fputs("</text>\n<text class=\"scope\" x=\"6\" y=\"37\">", out);
        escape_write(out, scope.text, SYNTAX_XML);
    }
    fputs("</text>\n<text class=\"details\" x=\"6\" y=\"53\">Click a frame to zoom in, and the top "
          "row to zoom out.",
          out);
    if (graph->least > 1)
        fprintf(out, " Frames under %s are left out.", figure_of(graph->unit, graph->least).text);
    fputs("</text>\n<foreignObject y=\"4\" width=\"100%\" height=\"30\">"
          "<div xmlns=\"http://www.w3.org/1999/xhtml\" class=\"search\"><output></output>"
          "<input type=\"search\" placeholder=\"Search\" aria-label=\"Search\"/></div>"
          "</foreignObject>\n",
          out);
}

static void write_graph(const struct export_job *job, size_t max_frames)
{
    enum { WARM_HUE = 8, COOL_HUE = 186 };
    struct flames flames;
    flames_init(&flames, job);
    struct graph graph = {job->out, export_metric(&job->shown)->unit, .hue = WARM_HUE,
                          .first_row = flames.count > 1};
    for (size_t i = 0; i < flames.count; i++)
        graph.total += tree_node(&flames.parts[i].tree, TREE_ROOT).total;
    choose_least(&graph, &flames, max_frames);
    write_head(&graph, job);
    if (graph.first_row)
        write_frame(&graph, (struct frame){"all changes", .value = graph.total});
    uint64_t start = 0;
    for (size_t i = 0; i < flames.count; i++) {
        const char *name = flames.parts[i].name;
        graph.tree = &flames.parts[i].tree;
        graph.hue = i ? COOL_HUE : WARM_HUE;
        uint64_t total = tree_node(graph.tree, TREE_ROOT).total;
        if (total || !name)
            write_subtree(&graph, TREE_ROOT, name ? name : "all", start);
        start += total;
    }
    flames_deinit(&flames);
}

void flamegraph_write(const struct export_job *job, size_t max_frames)
{
    write_graph(job, max_frames);
    fputs("</svg>\n", job->out);
}

void flamegraph_write_assets(FILE *out)
{
    /* Commented, so that the marks that XML needs do no harm in HTML. */
    fprintf(out, "<style>\n%s</style>\n<script>//<![CDATA[\n%s//]]></script>\n", flamegraph_style,
            flamegraph_script);
}

static int write_file(const struct export_job *job, struct error *error)
{
    (void)error;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", job->out);
    write_graph(job, FILE_FRAMES);
    flamegraph_write_assets(job->out);
    fputs("</svg>\n", job->out);
    return 0;
}

const struct export_format flamegraph_format = {"flamegraph", "*.svg", EXPORT_METRIC | EXPORT_BASE,
                                                write_file};
