/* Steps through the frames of a file by their headers alone. */
#ifndef DECODE_STREAM_FRAMES_H
#define DECODE_STREAM_FRAMES_H

#include "protocol/frame.h"

/* All zeros but for the first two members is at the start. */
struct frame_walk {
    const uint8_t *data;
    size_t size;

    size_t offset;
    bool other_version;
    bool skipped; /* some bytes so far were no frame */
    struct frame frame;
    const uint8_t *payload; /* not yet checked */
};

/* Moves to the next frame, past any damage. False at the end. */
bool frame_walk_next(struct frame_walk *walk);

#endif
