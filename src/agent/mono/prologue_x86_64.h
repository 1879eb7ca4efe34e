/* Reads the shape of a frame from the code that Mono's compilers put at the start of a method. */
#ifndef AGENT_MONO_PROLOGUE_X86_64_H
#define AGENT_MONO_PROLOGUE_X86_64_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct prologue {
    bool has_frame_pointer; /* then the rest is 0 */
    bool saves_bp;
    uint32_t bp_offset;  /* from rsp */
    uint32_t frame_size; /* without the return address */
};

/* A guess, to be checked: the runtime does not export its unwind tables. */
struct prologue prologue_read(const uint8_t *code, size_t size);

#endif
