/* Applies one session's blocks in a recording to a profile. One worker decodes ahead of the rest.
 */
#ifndef DECODE_STREAM_REPLAY_H
#define DECODE_STREAM_REPLAY_H

#include "decode/stream/input.h"

struct replay {
    const struct input_request *request;
    struct profile *profile;
    uint64_t until_fork; /* in an ancestor, the fork that leads to the wanted session */

    /* What it has found. */
    uint64_t lost_blocks; /* missing or damaged */
    bool forked;
    bool stacks_unused; /* no block of events has followed the last definition of a stack */
};

/* The stream's frames lie between `offset` and `end`. */
void replay_stream(struct replay *replay, const struct input *input, uint64_t stream, size_t offset,
                   size_t end);

#endif
