#include "fuzz.h"

#include "decode/heap/analysis.h"
#include "decode/query/load.h"
#include "decode/query/query.h"
#include "decode/report/text/text.h"
#include "decode/stream/input.h"

void fuzz_use_profile(struct profile *profile)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    if (!profile)
        return;
    profile_settle(profile);
    analysis_run_pending(profile, NULL);
    cJSON *params =
        json_parse("{\"reports\": \"all\", \"traces\": true, \"limit\": 3, \"subject\": \"a\"}");
    REGISTRY_EACH (query_methods, method) {
        cJSON *answer = cJSON_CreateObject();
        if (query_ask(method, profile, params, &(struct error){0}, answer) == 0 &&
            !strcmp(method->name, "report"))
            text_write_report(&(struct text){nowhere, .width = 80}, answer);
        cJSON_Delete(answer);
    }
    cJSON_Delete(params);
    profile_destroy(profile);
}

void fuzz_use_file(const uint8_t *data, size_t size)
{
    struct error error;
    LIST_EACH (input_formats, format) {
        struct input input = {"the input", data, size, format};
        struct array ids = {0};
        if (size && format->recognizes(&input))
            format->list(&input, &error, &ids);
        for (size_t i = 0; i < ids.count && i < 3; i++) {
            struct input_request request = INPUT_WHOLE;
            struct profile *profile = NULL;
            request.session = *ARRAY_AT(&ids, uint64_t, i);
            if (load_profile(&input, &request, &error, &profile) == 0)
                fuzz_use_profile(profile);
        }
        array_deinit(&ids);
    }
}

struct cursor fuzz_take_piece(struct cursor *input)
{
    size_t size = cursor_fixed(input, 1) * 2;
    size = size < cursor_left(input) ? size : cursor_left(input);
    const uint8_t *start = input->at;
    cursor_take(input, size);
    return (struct cursor){start, start + size, false};
}

void fuzz_add_frame(struct array *file, struct frame frame, struct cursor payload)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame.size = (uint32_t)cursor_left(&payload);
    frame_put_header(&frame, payload.at, header);
    array_append(file, 1, header, sizeof header);
    array_append(file, 1, payload.at, frame.size);
}
