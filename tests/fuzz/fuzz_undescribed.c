/* What stands in for .eh_frame: the input as a .debug_frame, and as code and a stack. */
#include "common/unwind/cfi_x86_64.h"
#include "common/unwind/frame_exit.h"
#include "fuzz.h"

enum { START = 0x10000 };

static bool read_input(void *context, uint64_t address, void *out, size_t size)
{
    struct cursor input = *(const struct cursor *)context;
    cursor_take(&input, address - START);
    const uint8_t *bytes = cursor_take(&input, size);
    return bytes && memcpy(out, bytes, size);
}

static struct code_place place_of(void *input, uint64_t address, bool is_expected)
{
    (void)is_expected;
    return (struct code_place){address - START < cursor_left(input) ? CODE_WITHOUT_DATA : CODE_NONE,
                               1};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = {data, data + size, false};
    struct frame_question question = {START + cursor_fixed(&input, 1), START,
                                      .is_interrupted = size % 2};
    question.fp = START + cursor_fixed(&input, 1);
    question.return_by_size = START + cursor_fixed(&input, 1);
    question.return_by_pointer = START + cursor_fixed(&input, 1);

    struct debug_frame frames = {0};
    if (cursor_left(&input) && array_append(&frames.bytes, 1, input.at, cursor_left(&input)))
        debug_frame_index(&frames);
    cfi_debug_rule(&frames, question.pc - START);
    debug_frame_deinit(&frames);

    struct code_reader reader = {read_input, place_of, &input};
    question.shape = frame_shape_find(&reader, question.pc, question.is_interrupted);
    frame_exit_choose(&reader, &question);
    return 0;
}
