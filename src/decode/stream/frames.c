#include "decode/stream/frames.h"

#include <string.h>

bool frame_walk_next(struct frame_walk *walk)
{
    while (walk->offset < walk->size) {
        const uint8_t *at = walk->data + walk->offset;
        size_t left = walk->size - walk->offset;
        enum frame_status status = frame_get_header(at, left, &walk->frame);
        if (status == FRAME_OK && walk->frame.size <= left - FRAME_HEADER_SIZE) {
            walk->payload = at + FRAME_HEADER_SIZE;
            walk->offset += FRAME_HEADER_SIZE + walk->frame.size;
            return true;
        }
        walk->skipped = true;
        walk->other_version |= status == FRAME_OTHER_VERSION;
        const uint8_t *next = memmem(at + 1, left - 1, FRAME_MAGIC, FRAME_MAGIC_SIZE);
        walk->offset += next ? (size_t)(next - at) : left;
    }
    return false;
}
