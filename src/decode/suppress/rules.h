/* Suppressions, as read from the files of LeakSanitizer and Valgrind. */
#ifndef DECODE_SUPPRESS_RULES_H
#define DECODE_SUPPRESS_RULES_H

#include "common/array.h"
#include "common/error.h"
#include "decode/symbols/spelling.h"

/* Matches a frame that has a spelling like `glob` of one of `kinds`. With none, any run of frames.
 */
struct rule_step {
    unsigned kinds;
    char *glob;
};

/* Its steps match a stack from the allocating function outwards. More frames may follow. */
struct rule {
    char *name, *source;
    unsigned flags;  /* SUPPRESSES_DIRECT and so on */
    bool is_pattern; /* of LeakSanitizer's, and not an entry of Valgrind's */
    struct array steps;
};

enum { RULES_MAX_FILE = 512 << 10 };

/*
 * Both add to an array of rules. The first takes either format; `source` names the text in errors.
 * Rules before an error are kept.
 */
int rules_parse(const char *text, const char *source, struct error *error, struct array *rules);
bool rules_add_pattern(struct array *rules, const char *pattern, const char *source);
void rules_deinit(struct array *rules);

/* Gives the text of a file of suppressions, to free. `name` stands for it in errors. */
int rules_read_file(const char *path, const char *name, struct error *error, char **out);

#endif
