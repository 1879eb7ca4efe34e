/* A module's unwind data. The first four bytes choose the address and where the header lies. */
#include "common/unwind/cfi_x86_64.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = {data, data + size, false};
    uint64_t address = cursor_fixed(&input, 3);
    uint64_t header_offset = cursor_fixed(&input, 1);
    if (header_offset < cursor_left(&input))
        cfi_rule(&(struct unwind_image){.start = input.at,
                                        .size = cursor_left(&input),
                                        .header_offset = header_offset},
                 address);
    return 0;
}
