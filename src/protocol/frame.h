/* The checksummed envelope of everything on an agent's socket, in a recording or in the store. */
#ifndef PROTOCOL_FRAME_H
#define PROTOCOL_FRAME_H

#include "common/hash.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define FRAME_MAGIC "\x89TAP"

enum {
    FRAME_VERSION = 1,
    FRAME_MAGIC_SIZE = 4,
    FRAME_HEADER_SIZE = 56,
    FRAME_MAX_PAYLOAD = 4 << 20,
};

/* Readers skip kinds that they do not know. */
enum frame_kind {
    FRAME_HELLO = 1,    /* agent to daemon: a PROCESS event, with socket, memfd and pidfd */
    FRAME_LANE = 2,     /* agent to daemon: one thread's events, still to be merged */
    FRAME_FILE = 3,     /* agent to daemon: a module's descriptor; `position` is its key */
    FRAME_CONTEXT = 4,  /* merged events of the KIND_CONTEXT kinds */
    FRAME_EVENTS = 5,   /* the other merged events */
    FRAME_FORWARD = 6,  /* opens a forwarded stream; the payload is the token */
    FRAME_COMMAND = 7,  /* to a forwarder: an event to apply, or none; `position` numbers it */
    FRAME_DONE = 8,     /* answers FORWARD, COMMAND and END; the payload is an error text, if any */
    FRAME_SUMMARY = 9,  /* opens a stored session */
    FRAME_TABLE = 10,   /* rows of a stored session */
    FRAME_OPENING = 11, /* opens a recording that ends with a SEAL */
    FRAME_SEAL = 12,    /* `position` counts the blocks before it; `first_time` is their checksum */
    FRAME_REJOIN = 13,  /* a HELLO for a daemon of one version, whose key is in `position` */
    FRAME_PLAN = 14,    /* agent to daemon: a socket to answer on; see hook_plan.h */
};

struct frame {
    uint8_t kind;
    uint32_t stream;     /* the session in a recording; the lane on an agent's socket */
    uint64_t position;   /* of a lane's first byte; elsewhere the frame's sequence number */
    uint64_t first_time; /* of the events inside */
    uint64_t last_time;
    uint32_t size;
    uint32_t raw_size; /* before zstd; 0 if the payload is not compressed */
    uint64_t checksum;
};

enum frame_status { FRAME_OK, FRAME_SHORT, FRAME_FOREIGN, FRAME_OTHER_VERSION, FRAME_DAMAGED };

/* Computes the checksums; `frame->checksum` is ignored. */
void frame_put_header(const struct frame *frame, const void *payload,
                      uint8_t header[FRAME_HEADER_SIZE]);
/* The header has its own checksum, so a reader can step over a payload without touching it. */
enum frame_status frame_get_header(const uint8_t *data, size_t size, struct frame *frame);
bool frame_payload_is_intact(const struct frame *frame, const void *payload);

/* Stands for this version of Tapline. */
#define FRAME_VERSION_KEY hash_text(TAPLINE_VERSION, 0)

/* One message with descriptors. Does not wait. Returns 0 or a negative errno. */
int frame_send(int socket, const struct frame *frame, const void *payload, const int *fds,
               size_t fd_count);
/* Writes to a file or stream socket, and waits. Returns 0 or a negative errno. */
int frame_write(int fd, const struct frame *frame, const void *payload);

/* Ties a module to its file: the agent hashes the head of the mapping, the daemon of the file. */
enum { MODULE_MAX_HEAD = 4096 };
uint64_t module_key(const void *head, size_t head_size, const char *path, size_t path_size);
/*
 * For a module without a build id. The lower half is from the file's time of change, which also
 * moves when it is deleted, so only the upper half is compared with a file.
 */
uint64_t module_key_of_file(uint64_t head_key, const struct stat *file);
bool module_key_matches(uint64_t key, uint64_t head_key, const struct stat *file);

#endif
