#ifndef AGENT_NATIVE_NEW_H
#define AGENT_NATIVE_NEW_H

/* Finds the C++ operators behind the hooks. After allocator_find. */
void new_find(void);

#endif
