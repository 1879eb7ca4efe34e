/* SIGINT, SIGTERM and SIGHUP, which must not cut the work on a process short. */
#ifndef CLIENTS_ATTACH_INTERRUPTION_H
#define CLIENTS_ATTACH_INTERRUPTION_H

#include <stdbool.h>

/* The first such signal lets us leave the process tidily. It also survives a second, which kills.
 */
void interruption_catch(void);
bool interruption_came(void);

#endif
