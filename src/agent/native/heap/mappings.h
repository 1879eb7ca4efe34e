/* For a program that defines mmap or its like itself, and so does not call the exported hooks. */
#ifndef AGENT_NATIVE_HEAP_MAPPINGS_H
#define AGENT_NATIVE_HEAP_MAPPINGS_H

/* Has the hook of this name call `function` in place of libc's. */
void mappings_pass_on_to(const char *name, void *function);

#endif
