/* Reads an agent's lanes, from its socket and its shared memory, into a merger. Not thread-safe. */
#ifndef DAEMON_SOURCES_LANES_H
#define DAEMON_SOURCES_LANES_H

#include "decode/stream/merger.h"
#include "protocol/frame.h"
#include "protocol/shared.h"

struct lanes {
    int socket; /* borrowed; -1 once either end has hung up */
    struct shared_control *control;
    struct merger *merger;
    uint64_t start_ns;
    uint64_t cut_ns; /* the moment of the latest cut */
    uint64_t block_count;
    bool damaged;
    bool lacked_memory;  /* the daemon did, and that is the cause of the damage */
    uint32_t offers;     /* of handover.h, that a cut has served */
    uint64_t offered_ns; /* when it last served one, or 0 */
    /* Gets the frames that are not lanes, and owns `fd` unless it is -1. */
    void (*take_other)(void *context, const struct frame *frame, int fd);
    void *context;

    struct packed_sink sink;
    uint64_t beats;
    bool uses_counter;
    char *memory; /* from the control page on */
    size_t mapped_size, file_size;
    uint8_t *buffer; /* only during a cut, so that an idle session has none */
};

/* Borrows both descriptors. False if `memfd` is not a sealed memfd; deinit is still due. */
bool lanes_init(struct lanes *lanes, int socket, int memfd, struct workers *workers,
                struct packed_sink sink);
void lanes_deinit(struct lanes *lanes);
/* Tells the agent that nothing reads its socket any more. */
void lanes_hang_up(struct lanes *lanes);

/* The bytes that wait in the socket. */
size_t lanes_backlog(const struct lanes *lanes);
/* Yields every event that was committed before the call. */
void lanes_cut(struct lanes *lanes);

#endif
