#include "daemon/sessions/run_options.h"

#include <stdlib.h>
#include <string.h>

bool run_options_init(struct run_options *options, const cJSON *params)
{
    const cJSON *questions = json_get(params, "questions");
    *options = (struct run_options){
        .key = json_hex(params, "key"),
        .pid = (pid_t)json_u64(params, "pid", 0),
        .is_gated = json_flag(params, "gated"),
        .max_rss_bytes = json_u64(params, "max_rss", 0),
        .duration_ns = json_u64(params, "duration", 0),
        .heapshot_period_ns = json_u64(params, "heapshot_every", 0),
        .heapshot_rss_bytes = json_u64(params, "heapshot_at_rss", 0),
        .max_recording_bytes = json_u64(params, "max_size", UINT64_MAX),
        .questions = cJSON_Duplicate(questions, true),
    };
    const cJSON *given;
    cJSON_ArrayForEach (given, json_get(params, "suppression_files")) {
        struct suppression_file *file =
            ARRAY_PUSH(&options->suppression_files, struct suppression_file);
        if (!file || !(file->name = strdup(json_text(given, "name", ""))) ||
            !(file->text = strdup(json_text(given, "text", ""))))
            return false;
    }
    return options->questions || !questions;
}

void run_options_deinit(struct run_options *options)
{
    ARRAY_EACH (&options->suppression_files, struct suppression_file, file) {
        free(file->name);
        free(file->text);
    }
    array_deinit(&options->suppression_files);
    cJSON_Delete(options->questions);
}
