/* Stored sessions whose tables hold anything. Each byte makes a column, so that ids are likely. */
#include "common/hash.h"
#include "decode/stream/stored.h"
#include "fuzz.h"

static const struct table_info *pick_table(uint64_t number)
{
    for (;;) {
        LIST_EACH_INDEXED (profile_parts, part) {
            for (const struct table_info *table = part->tables; table->name; table++) {
                if (!number--)
                    return table;
            }
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct array file = {0};
    uint64_t sequence = 0;
    for (struct cursor input = {data, data + size, false}; cursor_left(&input);) {
        const struct table_info *table = pick_table(cursor_fixed(&input, 1));
        uint64_t columns[2048] = {0};
        size_t count = 0;
        for (struct cursor piece = fuzz_take_piece(&input); cursor_left(&piece); count++) {
            uint64_t byte = cursor_fixed(&piece, 1);
            columns[count] = byte < 128   ? byte
                             : byte < 192 ? UINT64_C(1) << (byte - 128)
                                          : byte - 256;
        }
        size_t bytes = count * 8 > table->row_size ? count * 8 : table->row_size;
        struct frame frame = {FRAME_TABLE, (uint32_t)table->row_size, sequence++,
                              .first_time = hash_bytes(table->name, strlen(table->name), 0)};
        const uint8_t *start = (const uint8_t *)columns;
        fuzz_add_frame(&file, frame,
                       (struct cursor){start,
                                       start + (bytes < sizeof columns ? bytes : sizeof columns),
                                       false});
    }
    fuzz_add_frame(&file, (struct frame){FRAME_TABLE, .position = sequence},
                   (struct cursor){data, data, false});
    struct profile *profile = NULL;
    stored_read(file.items, file.count, &(struct error){0}, &profile);
    fuzz_use_profile(profile);
    array_deinit(&file);
    return 0;
}
