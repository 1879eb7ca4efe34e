/* speedscope's JSON: a sampled profile for each part. Written directly, as it can be very large. */
#include "decode/report/export/escape.h"
#include "decode/report/export/weights.h"

#include <inttypes.h>

struct writer {
    FILE *out;
    struct array frames; /* pointers to frame names */
    struct map frame_numbers;

    struct tree *tree;
    struct array weights;
    char path[(NAMES_MAX_FRAMES + 1) * sizeof ",4294967295"];
};

static uint32_t number_of(struct writer *writer, const struct frame_name *frame)
{
    uint64_t known = map_get(&writer->frame_numbers, frame->function_key);
    if (known)
        return (uint32_t)known - 1;
    writer->tree->query->out_of_memory |=
        !array_append(&writer->frames, sizeof(void *), &frame, 1) ||
        !map_put(&writer->frame_numbers, frame->function_key, writer->frames.count);
    return (uint32_t)writer->frames.count - 1;
}

static void write_samples(struct writer *writer, struct tree_node caller, size_t start)
{
    for (size_t i = 0; i < caller.child_count; i++) {
        struct tree_node node = tree_expand(writer->tree, caller.first_child + i);
        size_t size = start + (size_t)sprintf(writer->path + start, start ? ",%u" : "[%u",
                                              number_of(writer, node.frame));
        if (node.self) {
            fputs(writer->weights.count ? ",\n" : "\n", writer->out);
            fwrite(writer->path, 1, size, writer->out);
            fputc(']', writer->out);
            writer->tree->query->out_of_memory |=
                !array_append(&writer->weights, sizeof node.self, &node.self, 1);
        }
        write_samples(writer, node, size);
    }
}

static void write_profile(struct writer *writer, const struct export_job *job, struct flame *part)
{
    FILE *out = writer->out;
    enum unit unit = export_metric(&job->shown)->unit;
    struct tree_node root = tree_expand(&part->tree, TREE_ROOT);
    fprintf(out, "{\"type\":\"sampled\",\"name\":\"%s",
            part->name ? part->name : export_metric(&job->shown)->title);
    /* Of a file with one profile, speedscope shows this name and not the file's. */
    struct scope scope = export_scope(job);
    if (!part->name && *scope.text) {
        fputs("; ", out);
        escape_write(out, scope.text, SYNTAX_QUOTED);
    }
    fprintf(out, "\",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
            unit == UNIT_BYTES ? "bytes"
            : unit == UNIT_NS  ? "nanoseconds"
                               : "none",
            root.total);
    writer->tree = &part->tree;
    writer->weights.count = 0;
    write_samples(writer, root, 0);
    fputs("],\n\"weights\":[", out);
    ARRAY_EACH (&writer->weights, const uint64_t, weight)
        fprintf(out, "%s%" PRIu64, weight == writer->weights.items ? "" : ",", *weight);
    fputs("]}", out);
}

static void write_frame(FILE *out, const struct frame_name *frame)
{
    fputs("{\"name\":\"", out);
    escape_write(out, frame->function, SYNTAX_QUOTED);
    fputs("\",\"file\":\"", out);
    escape_write(out, *frame->file ? frame->file : frame->module, SYNTAX_QUOTED);
    fputs("\"}", out);
}

static int write_speedscope(const struct export_job *job, struct error *error)
{
    (void)error;
    FILE *out = job->out;
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"tapline@" TAPLINE_VERSION "\",\"name\":\"",
          out);
    escape_write(out, export_full_title(job).text, SYNTAX_QUOTED);
    fputs("\",\"profiles\":[", out);
    struct writer writer = {.out = out};
    struct flames flames;
    flames_init(&flames, job);
    for (size_t i = 0; i < flames.count; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_profile(&writer, job, &flames.parts[i]);
    }
    fputs("],\n\"shared\":{\"frames\":[", out);
    for (size_t i = 0; i < writer.frames.count; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_frame(out, *ARRAY_AT(&writer.frames, const struct frame_name *, i));
    }
    fputs("]}}\n", out);
    flames_deinit(&flames);
    array_deinit(&writer.frames);
    array_deinit(&writer.weights);
    map_deinit(&writer.frame_numbers);
    return 0;
}

const struct export_format speedscope_format = {"speedscope", "*.speedscope *.json",
                                                EXPORT_METRIC | EXPORT_BASE, write_speedscope};
