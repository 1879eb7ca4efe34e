/*
 * Looks symbols up in a child process, since libdw ends its process when memory runs out, when a
 * file that it has mapped is cut short, and on some damaged DWARF. Not thread-safe.
 */
#ifndef PROTOCOL_SYMBOL_READER_H
#define PROTOCOL_SYMBOL_READER_H

#include "common/array.h"
#include "common/debug_files.h"
#include "common/debug_loss.h"

#include <sys/types.h>

/* With this option, taplined is the reader. */
#define SYMBOL_READER_OPTION "read-symbols"

/* All zeros is one whose process has not started. */
struct symbol_reader {
    pid_t pid;
    int socket;
    const char *program; /* the path of taplined; NULL in taplined itself */
};

enum symbol_question {
    /* A symbol for each frame at each address, innermost first; none rather than a guess. */
    SYMBOLS_FRAMES,
    /* A symbol wherever an address is not in the variable of the one before, or in none again. */
    SYMBOLS_VARIABLES,
    /* A symbol for each spelling at each address: `start` is its depth, and `line` its kind. */
    SYMBOLS_SPELLINGS,
    /* The addresses are values of enum lsan_callback. A symbol's `start` is where that one is. */
    SYMBOLS_CALLBACKS,
    SYMBOLS_FORGET,
};

struct symbol_query {
    enum symbol_question question;
    const uint64_t *addresses; /* at link time */
    size_t count;
};

struct symbol_source {
    uint64_t id; /* what was found under it is kept until it is forgotten */
    int fd;
    const char *path;
    bool near_path, names_only;      /* as for symbol_file_create */
    const struct debug_files *given; /* optional */
};

struct symbol {
    size_t index;     /* of its address */
    const char *name; /* demangled; empty between variables */
    const char *file; /* empty if unknown */
    uint64_t start;   /* of a variable */
    uint32_t line;
    bool inlined;
};

/* The caller frees `bytes`. */
struct symbol_answer {
    struct array bytes;
    size_t at;
    enum debug_loss loss; /* the worst among the frames that were asked for */
};

/* False if the process failed. The answer is then empty, and the next call starts another. */
bool symbol_reader_ask(struct symbol_reader *reader, const struct symbol_source *source,
                       const struct symbol_query *query, struct symbol_answer *out);
/* The strings are in the answer. */
bool symbol_answer_next(struct symbol_answer *answer, struct symbol *out);
void symbol_reader_forget(struct symbol_reader *reader, uint64_t id);
void symbol_reader_stop(struct symbol_reader *reader);

#endif
