#include "protocol/frame.h"

#include "common/cursor.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/macros.h"

#include <errno.h>

enum { CHECKED_SIZE = FRAME_HEADER_SIZE - 4 };

static uint8_t *put(uint8_t *out, uint64_t value, size_t size)
{
    return mempcpy(out, &value, size);
}

void frame_put_header(const struct frame *frame, const void *payload,
                      uint8_t header[FRAME_HEADER_SIZE])
{
    uint8_t *out = mempcpy(header, FRAME_MAGIC, FRAME_MAGIC_SIZE);
    out = put(out, FRAME_VERSION, 2);
    out = put(out, frame->kind, 2);
    out = put(out, frame->position, 8);
    out = put(out, frame->first_time, 8);
    out = put(out, frame->last_time, 8);
    out = put(out, hash_bytes(payload, frame->size, 0), 8);
    out = put(out, frame->stream, 4);
    out = put(out, frame->size, 4);
    out = put(out, frame->raw_size, 4);
    put(out, hash_bytes(header, CHECKED_SIZE, 0), 4);
}

enum frame_status frame_get_header(const uint8_t *data, size_t size, struct frame *frame)
{
    if (size && memcmp(data, FRAME_MAGIC, MIN(size, FRAME_MAGIC_SIZE)) != 0)
        return FRAME_FOREIGN;
    if (size < FRAME_HEADER_SIZE)
        return FRAME_SHORT;

    struct cursor cursor = {data + FRAME_MAGIC_SIZE, data + FRAME_HEADER_SIZE, false};
    uint64_t version = cursor_fixed(&cursor, 2);
    frame->kind = (uint8_t)cursor_fixed(&cursor, 2);
    frame->position = cursor_fixed(&cursor, 8);
    frame->first_time = cursor_fixed(&cursor, 8);
    frame->last_time = cursor_fixed(&cursor, 8);
    frame->checksum = cursor_fixed(&cursor, 8);
    frame->stream = (uint32_t)cursor_fixed(&cursor, 4);
    frame->size = (uint32_t)cursor_fixed(&cursor, 4);
    frame->raw_size = (uint32_t)cursor_fixed(&cursor, 4);
    if (cursor_fixed(&cursor, 4) != (uint32_t)hash_bytes(data, CHECKED_SIZE, 0))
        return FRAME_DAMAGED;
    if (version != FRAME_VERSION)
        return FRAME_OTHER_VERSION;
    bool too_large = frame->size > FRAME_MAX_PAYLOAD || frame->raw_size > FRAME_MAX_PAYLOAD;
    return too_large ? FRAME_DAMAGED : FRAME_OK;
}

bool frame_payload_is_intact(const struct frame *frame, const void *payload)
{
    return hash_bytes(payload, frame->size, 0) == frame->checksum;
}

int frame_send(int socket, const struct frame *frame, const void *payload, const int *fds,
               size_t fd_count)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_put_header(frame, payload, header);
    struct iovec parts[] = {{header, sizeof header}, {(void *)payload, frame->size}};
    ssize_t sent = io_send(socket, parts, 2, fds, fd_count, MSG_DONTWAIT);
    return sent < 0 ? (int)sent : (size_t)sent == sizeof header + frame->size ? 0 : -EMSGSIZE;
}

int frame_write(int fd, const struct frame *frame, const void *payload)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_put_header(frame, payload, header);
    int rc = io_write_all(fd, header, sizeof header);
    return rc < 0 ? rc : io_write_all(fd, payload, frame->size);
}

uint64_t module_key(const void *head, size_t head_size, const char *path, size_t path_size)
{
    return hash_bytes(path, path_size, hash_bytes(head, head_size, 0)) | 1;
}

uint64_t module_key_of_file(uint64_t head_key, const struct stat *file)
{
    uint64_t facts[] = {file->st_ino, (uint64_t)file->st_size, (uint64_t)file->st_mtim.tv_sec,
                        (uint64_t)file->st_mtim.tv_nsec};
    uint64_t lasting = hash_bytes(facts, sizeof facts, head_key);
    return lasting << 32 | (uint32_t)hash_bytes(&file->st_ctim, sizeof file->st_ctim, lasting) | 1;
}

bool module_key_matches(uint64_t key, uint64_t head_key, const struct stat *file)
{
    return key == head_key || key >> 32 == module_key_of_file(head_key, file) >> 32;
}
