/* Looks for the addresses of malloc and its like in the host. Calls through those pass the hooks.
 */
#ifndef CLIENTS_ATTACH_COPIES_H
#define CLIENTS_ATTACH_COPIES_H

#include "clients/attach/host.h"
#include "protocol/attach.h"

struct copies {
    struct attach_addresses addresses;
    /* The allocator's own functions, sorted. Each search reads them. */
    uint64_t own[ATTACH_MAX_OWN_FUNCTIONS];
    size_t own_count;
    const struct array *mappings;
    uint64_t found;    /* one of those, or 0 */
    uint64_t found_at; /* 0 for a register */
};

/* In its registers and frames. */
void copies_search_stopped(struct host *host, const struct tracee *tracee, struct copies *copies);
/* Once the hooks are in. The host runs meanwhile. If calls may be missed, sets the warning. */
bool copies_find(struct host *host, struct copies *copies, struct error *warning);

#endif
