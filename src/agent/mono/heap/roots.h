/* The roots of a heapshot, told apart by the ranges that the runtime registers. */
#ifndef AGENT_MONO_HEAP_ROOTS_H
#define AGENT_MONO_HEAP_ROOTS_H

#include <stdbool.h>

/* All are for the collecting thread. */

/* For this pause: whether to keep the roots for a heapshot, and to report pinned young objects. */
void roots_listen(bool for_shot, bool for_pins);
void roots_clear(void);
/* False if a stopped thread was in the middle of a change, or memory ran out. */
bool roots_send(void);

#endif
