/*
 * Writes a recording: an OPENING frame, the sessions' blocks, and a SEAL frame by which a reader
 * knows that it has them all. Not thread-safe.
 */
#ifndef DECODE_STREAM_RECORDER_H
#define DECODE_STREAM_RECORDER_H

#include "protocol/frame.h"

/* What a SEAL says of the blocks before it. */
struct seal {
    uint64_t blocks;
    uint64_t checksum; /* a sum, since the order across sessions means nothing */
};

void seal_add(struct seal *seal, const struct frame *frame);

/* All zeros but for the first three members is a new one. */
struct recorder {
    int fd; /* borrowed; may be non-blocking */
    uint64_t max_bytes;
    int patience_ms; /* with a pipe that is full */

    uint64_t bytes;
    struct seal seal;
    bool sealed, stopped;
};

/*
 * The call that stops the recording returns a negative errno: -EMSGSIZE at `max_bytes`, -ETIMEDOUT
 * if nothing read the pipe. Later calls do nothing, and return 0.
 */

/* Empties the file, unless it has done so before. Due before the first block. */
int recorder_open(struct recorder *recorder);
int recorder_write(struct recorder *recorder, const struct frame *frame, const void *payload);
/* Processes may outlive their run, so blocks may follow. Each then gets a new seal. */
int recorder_seal(struct recorder *recorder);

#endif
