/* The gate `diff --fail-over`. Its judges return 0, EXIT_GATE or an error. */
#ifndef CLIENTS_CLI_DIFF_GATE_H
#define CLIENTS_CLI_DIFF_GATE_H

#include "common/error.h"
#include "decode/stream/input.h"
#include "protocol/json.h"

enum { DIFF_BEFORE, DIFF_AFTER, DIFF_SIDES };

/* How much a heap may grow. */
struct diff_limit {
    uint64_t amount; /* in bytes, or in millionths of the earlier heap */
    bool is_share;
};

int diff_gate_read_limit(const char *text, struct error *error, struct diff_limit *out);

/* `answer` is diff_answer's for the two operands. */
int diff_gate_judge(const cJSON *answer, char *const operands[DIFF_SIDES], struct diff_limit limit,
                    struct error *error);

/* For a run whose heap has failed as a whole: writes its largest processes. */
void diff_gate_name_processes(struct profile *run, const char *shot);

/* An error if the session or run started a program that the agent could not enter. */
int diff_gate_check_profiled(const struct profile *profile, const char *name, struct error *error);

struct diff_run {
    const struct input *recording;
    const struct profile *main;
    const char *shot;
    struct input_namer namer;
};

/* Judges all sessions of two recordings but the main ones. */
int diff_gate_judge_descendants(const struct diff_run runs[DIFF_SIDES], struct diff_limit limit,
                                struct error *error);

#endif
