/* The commands of `tapline`. Each is a registered row, and so are its options. */
#ifndef CLIENTS_CLI_COMMAND_H
#define CLIENTS_CLI_COMMAND_H

#include "decode/report/text/text.h"
#include "protocol/options.h"

enum { EXIT_USAGE = 2, EXIT_GATE = 23, ANY_OPERANDS = 1 << 20 };

struct invocation {
    cJSON *params; /* the options */
    char **operands;
    int operand_count;
};

struct command {
    const char *name;
    int order; /* in the help */
    const char *operands;
    int min_operands, max_operands;
    const char *summary;
    /* Returns the exit status, or a negative errno with `error` set. */
    int (*run)(struct invocation *call, struct error *error);
    bool runs_program; /* what follows the first operand is that program's */
    bool is_foreign;   /* reads its own options, and is also run by a link of its name */
};

REGISTRY_DECLARE(commands, struct command);

#define COMMAND(symbol, ...)                                                                       \
    static const struct command symbol##_command = {__VA_ARGS__};                                  \
    REGISTER(commands, symbol##_command)

/* NULL if there is none. */
const struct command *command_find(const char *name);

/* Writes "tapline: " and the message on standard error, with names made safe. */
void command_complain(const char *format, ...) PRINTF(1, 2);

void command_pass_on_warnings(const cJSON *session);

/* As wide as the terminal, or 80 columns. */
struct text command_text(FILE *out);

typedef void answer_writer(const struct text *text, const cJSON *answer);
/* Prints `answer` as it is with --json, else through `write`, to --out if given. Frees it. */
int command_print(const struct invocation *call, char *answer, answer_writer *write,
                  struct error *error);

/* Puts the options to a method that only the daemon has, and prints its answer in that way. */
int command_ask_daemon(const struct invocation *call, const char *method, answer_writer *write,
                       struct error *error);

/* Sets the parameter "target" from the first operand, if there is one. */
void command_take_target(struct invocation *call);

#endif
