/*
 * A run's client may have questions for every session. The daemon answers them as each session
 * ends, before the store can evict it, into a file that the client reads after the run.
 */
#ifndef PROTOCOL_ANSWERS_H
#define PROTOCOL_ANSWERS_H

#include <stdint.h>

/* The JSON text follows, with its NUL, compressed by zstd. */
struct answer_header {
    uint64_t session;
    uint64_t question; /* its place in the list */
    uint64_t size;
};

#endif
