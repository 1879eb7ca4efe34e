/* Frames on a blocking stream socket, between a forwarder and the daemon that it feeds. */
#ifndef DAEMON_SOURCES_WIRE_H
#define DAEMON_SOURCES_WIRE_H

#include "common/array.h"
#include "decode/event.h"
#include "protocol/frame.h"

/* Reads and checks a frame, whatever the read boundaries. CODEC_SLACK zeros follow the payload. */
enum frame_status wire_read(int fd, size_t max_size, struct frame *frame, struct array *payload);

/* A frame whose payload is one event, or with NULL none. Both return 0 or a negative errno. */
int wire_write_event(int fd, enum frame_kind kind, uint64_t position, const struct event *event);
int wire_write_text(int fd, enum frame_kind kind, uint64_t position, const char *text);
/* False if the payload does not start with an event. The event borrows from it. */
bool wire_read_event(const uint8_t *payload, size_t size, struct event *out);

#endif
