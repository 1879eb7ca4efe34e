/* Looks for the addresses of malloc and free in the host's variables. Calls by those pass the
 * hooks. */
#ifndef CLIENTS_ATTACH_COPIES_H
#define CLIENTS_ATTACH_COPIES_H

#include "clients/attach/host.h"
#include "protocol/attach.h"

/* Once the hooks are in. The host runs meanwhile. If there is one, sets the warning. */
bool copies_find(struct host *host, const struct attach_addresses *addresses,
                 struct error *warning);

#endif
