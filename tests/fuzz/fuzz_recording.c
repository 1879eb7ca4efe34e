/* Recordings whose frames are intact, and hold anything. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct array file = {0};
    uint64_t sequences[4] = {0};
    for (struct cursor input = {data, data + size, false}; cursor_left(&input);) {
        uint64_t choice = cursor_fixed(&input, 1);
        struct frame frame = {.kind = choice & 4 ? FRAME_CONTEXT : FRAME_EVENTS,
                              .stream = choice % 4,
                              .position = (sequences[choice % 4] += 1 + (choice > 250)) - 1,
                              .raw_size = choice == 8 ? 100 : 0};
        fuzz_add_frame(&file, frame, fuzz_take_piece(&input));
    }
    fuzz_use_file(file.items, file.count - (size % 16 == 5 ? 3 : 0));
    array_deinit(&file);
    return 0;
}
