#include "decode/stream/recorder.h"

#include "common/hash.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* A pipe's reader may pause, but not for ever: the end of the run waits for it. */
static int write_patiently(const struct recorder *recorder, const uint8_t *data, size_t size)
{
    int fd = recorder->fd;
    while (size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, data, size));
        struct pollfd room = {fd, POLLOUT, 0};
        if (written < 0 && errno != EAGAIN)
            return -errno;
        if (written < 0 && poll(&room, 1, recorder->patience_ms) == 0)
            return -ETIMEDOUT;
        data += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
    return 0;
}

static int write_frame(struct recorder *recorder, const struct frame *frame, const void *payload)
{
    /* Room is kept for the seal. */
    recorder->bytes += FRAME_HEADER_SIZE + frame->size;
    if (recorder->bytes + (frame->kind == FRAME_SEAL ? 0 : FRAME_HEADER_SIZE) > recorder->max_bytes)
        return -EMSGSIZE;
    uint8_t header[FRAME_HEADER_SIZE];
    frame_put_header(frame, payload, header);
    if (frame->kind == FRAME_CONTEXT || frame->kind == FRAME_EVENTS) {
        struct frame written;
        frame_get_header(header, sizeof header, &written);
        seal_add(&recorder->seal, &written);
    }
    int rc = write_patiently(recorder, header, sizeof header);
    return rc < 0 ? rc : write_patiently(recorder, payload, frame->size);
}

static int write_seal(struct recorder *recorder)
{
    struct frame seal = {FRAME_SEAL, .position = recorder->seal.blocks,
                         .first_time = recorder->seal.checksum};
    return write_frame(recorder, &seal, "");
}

/* The next block goes over the seal, or a file cut there would look whole. A pipe keeps it. */
static void step_back(struct recorder *recorder)
{
    if (lseek(recorder->fd, -FRAME_HEADER_SIZE, SEEK_CUR) > 0)
        recorder->bytes -= FRAME_HEADER_SIZE;
}

int recorder_open(struct recorder *recorder)
{
    if (recorder->bytes || recorder->stopped)
        return 0;
    /* EINVAL: it is no regular file. */
    int rc = ftruncate(recorder->fd, 0) < 0 && errno != EINVAL
                 ? -errno
                 : write_frame(recorder, &(struct frame){.kind = FRAME_OPENING}, "");
    recorder->stopped = rc < 0;
    return rc;
}

int recorder_write(struct recorder *recorder, const struct frame *frame, const void *payload)
{
    if (recorder->stopped)
        return 0;
    bool reseals = recorder->sealed && recorder->seal.blocks;
    if (reseals)
        step_back(recorder);
    int rc = write_frame(recorder, frame, payload);
    if (rc == 0 && recorder->sealed)
        rc = write_seal(recorder);
    if (rc < 0 && reseals)
        (void)!ftruncate(recorder->fd, lseek(recorder->fd, 0, SEEK_CUR));
    recorder->stopped = rc < 0;
    return rc;
}

int recorder_seal(struct recorder *recorder)
{
    bool is_due = !recorder->sealed && !recorder->stopped && recorder->seal.blocks;
    int rc = is_due ? write_seal(recorder) : 0;
    recorder->sealed = true;
    recorder->stopped |= rc < 0;
    return rc;
}

void seal_add(struct seal *seal, const struct frame *frame)
{
    uint64_t identity[] = {frame->stream, frame->position, frame->checksum};
    seal->blocks++;
    seal->checksum += hash_bytes(identity, sizeof identity, 0);
}
