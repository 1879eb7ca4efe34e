/* The names that other tools give a frame, and that their users' suppressions therefore match. */
#ifndef DECODE_SYMBOLS_SPELLING_H
#define DECODE_SYMBOLS_SPELLING_H

/* A frame may have several of each kind, as a function with aliases does. */
enum spelling_kind {
    SPELLING_SYMBOL = 1 << 0,   /* as the linker has it */
    SPELLING_FUNCTION = 1 << 1, /* demangled */
    SPELLING_SOURCE = 1 << 2,   /* a path */
    SPELLING_LINE = 1 << 3,     /* the source's base name, a colon and the line */
    SPELLING_MODULE = 1 << 4,   /* a path */
};

/* `depth` counts the frames at one address from the innermost. */
struct spelling_sink {
    void (*take)(void *context, unsigned depth, enum spelling_kind kind, const char *text);
    void *context;
};

#endif
