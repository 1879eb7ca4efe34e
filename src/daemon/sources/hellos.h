/*
 * Admits hellos in the order in which they came. In a forwarder each waits for an answer from
 * upstream, so there the pool does it in place of the loop.
 */
#ifndef DAEMON_SOURCES_HELLOS_H
#define DAEMON_SOURCES_HELLOS_H

#include "common/io.h"
#include "daemon/sessions/runs.h"
#include "protocol/codec.h"

enum { HELLO_MAX_SIZE = 8192 };

struct hello {
    struct run *run; /* NULL unless it came through a hello socket */
    struct io_extras extras;
    size_t size;
    uint8_t message[HELLO_MAX_SIZE + CODEC_SLACK];
};

/* On the loop's thread. Takes the descriptors that it will use. */
void hellos_admit(struct daemon *daemon, struct hello *hello);
/* On any other. Returns once those given so far have their sessions, or have been refused. */
void hellos_await(struct daemon *daemon);

extern const struct service hellos_service;

#endif
