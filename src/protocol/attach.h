/* What `tapline attach` and `detach` put in a process's memory, and call the agent with. */
#ifndef PROTOCOL_ATTACH_H
#define PROTOCOL_ATTACH_H

#include "protocol/settings.h"

#define ATTACH_ENTRY "tapline_attach"
/* Ends the name under which the injected agent is mapped. */
#define ATTACH_IMAGE "libtapline-attached.so"

enum { ATTACH_MAX_OWN_FUNCTIONS = 512 };

enum attach_action { ATTACH_JOIN, ATTACH_LEAVE };

/* Where the functions lie that the agent's hooks stand in for, and the agent itself. */
struct attach_addresses {
    uint64_t malloc, calloc, realloc, free;
    uint64_t own_functions, own_count; /* an array of the addresses of mallocx and its like */
    uint64_t agent_start, agent_end;
};

struct attach_request {
    /* These four keep their places, since an agent of any version may be in the process. */
    int32_t result; /* 0 or a negative errno; -EAGAIN asks for another try */
    uint32_t size;
    char version[32];
    /*
     * Or -1. The agent sends a byte when it has finished, and waits to be stopped. For JOIN,
     * a message there has the hello socket and a second socket. Each message on that has an address
     * in a module, and the module's file.
     */
    int32_t socket;

    uint32_t action;
    uint32_t hooks_are_out; /* set by the agent, even if it could not free its memory yet */
    struct attach_addresses addresses; /* set by JOIN, if it records native allocations */
    struct settings settings;
    struct error error;
};

#endif
