/* The functions that a program defines for LeakSanitizer to call. */
#ifndef AGENT_NATIVE_SCAN_SCAN_CALLBACKS_H
#define AGENT_NATIVE_SCAN_SCAN_CALLBACKS_H

#include "protocol/scan.h"

/* Calls those that there are. Slow, since the first call reads the program's file. */
struct hold_extras scan_callbacks_ask(void);

#endif
