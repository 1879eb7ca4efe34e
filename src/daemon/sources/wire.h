/* Frames on a stream socket, between a forwarder and the daemon that it feeds. */
#ifndef DAEMON_SOURCES_WIRE_H
#define DAEMON_SOURCES_WIRE_H

#include "common/array.h"
#include "decode/event.h"
#include "protocol/frame.h"

/* All zeros is a new one. The caller frees `payload`. */
struct wire_reader {
    struct frame frame;
    struct array payload; /* CODEC_SLACK zeros follow it */
    uint8_t header[FRAME_HEADER_SIZE];
    size_t received; /* bytes of the frame that is on its way */
};

enum wire_status { WIRE_FRAME, WIRE_WAITING, WIRE_CLOSED, WIRE_DAMAGED };

/* Reads what has come of the next frame, without waiting, and checks it once it is whole. */
enum wire_status wire_read(struct wire_reader *reader, int fd, size_t max_size);

/* A frame whose payload is one event, or with NULL none. Both return 0 or a negative errno. */
int wire_write_event(int fd, enum frame_kind kind, uint64_t position, const struct event *event);
int wire_write_text(int fd, enum frame_kind kind, uint64_t position, const char *text);
/* False if the payload does not start with an event. The event borrows from it. */
bool wire_read_event(const uint8_t *payload, size_t size, struct event *out);

#endif
