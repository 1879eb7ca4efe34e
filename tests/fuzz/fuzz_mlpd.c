/* .mlpd files of each version whose buffers are framed well, and hold anything. */
#include "fuzz.h"

#include "decode/mlpd/mlpd.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { VERSIONS = MLPD_NEWEST_VERSION - MLPD_OLDEST_VERSION + 1, HEADER_SIZE = 50 };
    struct cursor input = {data, data + size, false};
    uint8_t version = (uint8_t)(MLPD_OLDEST_VERSION + cursor_fixed(&input, 1) % VERSIONS);
    uint8_t header[HEADER_SIZE] = {1, 'Z', 'P', 'M', 3, 0, version, 8};
    struct array file = {0};
    array_append(&file, 1, header, sizeof header);
    while (cursor_left(&input)) {
        enum { THREAD_OFFSET = 32 };
        uint8_t start[MLPD_BUFFER_HEADER_SIZE] = {1, 'L', 'P', 'M'};
        start[THREAD_OFFSET] = cursor_fixed(&input, 1) % 4;
        struct cursor piece = fuzz_take_piece(&input);
        uint32_t length = (uint32_t)cursor_left(&piece);
        memcpy(start + 4, &length, sizeof length);
        array_append(&file, 1, start, sizeof start);
        array_append(&file, 1, piece.at, length);
    }
    fuzz_use_file(file.items, file.count);
    array_deinit(&file);
    return 0;
}
