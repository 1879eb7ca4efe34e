#include "daemon/sources/wire.h"

#include "common/io.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum frame_status wire_read(int fd, size_t max_size, struct frame *frame, struct array *payload)
{
    uint8_t header[FRAME_HEADER_SIZE];
    enum frame_status status = io_receive_all(fd, header, sizeof header)
                                   ? frame_get_header(header, sizeof header, frame)
                                   : FRAME_SHORT;
    if (status != FRAME_OK)
        return status;
    if (frame->size > max_size || !array_reserve(payload, 1, frame->size + CODEC_SLACK))
        return FRAME_DAMAGED;
    if (!io_receive_all(fd, payload->items, frame->size))
        return FRAME_SHORT;
    memset(ARRAY_AT(payload, uint8_t, frame->size), 0, CODEC_SLACK);
    return frame_payload_is_intact(frame, payload->items) ? FRAME_OK : FRAME_DAMAGED;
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
