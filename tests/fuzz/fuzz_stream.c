/* An agent's lanes, in pieces, with cuts between them. */
#include "decode/stream/merger.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct profile *profile = profile_create();
    struct merger *merger = merger_create(0, NULL, profile_sink(profile));
    merger_inject(merger, (struct event){.kind = EVENT_ENABLED, .field = {CLASS_ALL}});
    uint64_t time_ns = 0;
    for (struct cursor input = {data, data + size, false}; cursor_left(&input);) {
        uint64_t choice = cursor_fixed(&input, 1);
        struct cursor piece = fuzz_take_piece(&input);
        merger_add(merger, choice % 4, merger_position(merger, choice % 4), piece.at,
                   cursor_left(&piece));
        if (choice & 4)
            merger_cut(merger, UINT64_C(1) << (choice >> 3),
                       time_ns += UINT64_C(1) << (choice >> 3));
    }
    merger_cut(merger, UINT64_MAX, time_ns + 1000);
    merger_destroy(merger);
    fuzz_use_profile(profile_fork(profile));
    fuzz_use_profile(profile);
    return 0;
}
