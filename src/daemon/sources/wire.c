#include "daemon/sources/wire.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Receives the frame's bytes from `start` to `end` into `part`. */
static enum wire_status fill(struct wire_reader *reader, int fd, uint8_t *part, size_t start,
                             size_t end)
{
    while (reader->received < end) {
        ssize_t size = TEMP_FAILURE_RETRY(
            recv(fd, part + (reader->received - start), end - reader->received, MSG_DONTWAIT));
        if (size <= 0)
            return size < 0 && errno == EAGAIN ? WIRE_WAITING : WIRE_CLOSED;
        reader->received += (size_t)size;
    }
    return WIRE_FRAME;
}

enum wire_status wire_read(struct wire_reader *reader, int fd, size_t max_size)
{
    struct frame *frame = &reader->frame;
    enum wire_status status = fill(reader, fd, reader->header, 0, FRAME_HEADER_SIZE);
    if (status != WIRE_FRAME)
        return status;
    if (frame_get_header(reader->header, FRAME_HEADER_SIZE, frame) != FRAME_OK ||
        frame->size > max_size || !array_reserve(&reader->payload, 1, frame->size + CODEC_SLACK))
        return WIRE_DAMAGED;
    uint8_t *payload = reader->payload.items;
    status = fill(reader, fd, payload, FRAME_HEADER_SIZE, FRAME_HEADER_SIZE + frame->size);
    if (status != WIRE_FRAME)
        return status;
    reader->received = 0;
    memset(payload + frame->size, 0, CODEC_SLACK);
    return frame_payload_is_intact(frame, payload) ? WIRE_FRAME : WIRE_DAMAGED;
}

int wire_write_event(int fd, enum frame_kind kind, uint64_t position, const struct event *event)
{
    uint8_t bytes[EVENT_MAX_TEXT + 3 * CODEC_SLACK];
    const uint8_t *end = event ? codec_put_event(&(struct codec){0}, bytes, event) : bytes;
    return frame_write(
        fd, &(struct frame){(uint8_t)kind, .position = position, .size = (uint32_t)(end - bytes)},
        bytes);
}

int wire_write_text(int fd, enum frame_kind kind, uint64_t position, const char *text)
{
    return frame_write(
        fd, &(struct frame){(uint8_t)kind, .position = position, .size = (uint32_t)strlen(text)},
        text);
}

bool wire_read_event(const uint8_t *payload, size_t size, struct event *out)
{
    *out = (struct event){0};
    return size && codec_get(&(struct codec){0}, payload, payload + size, out);
}
