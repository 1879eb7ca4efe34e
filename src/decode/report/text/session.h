/* Sessions as text. */
#ifndef DECODE_REPORT_TEXT_SESSION_H
#define DECODE_REPORT_TEXT_SESSION_H

#include "decode/report/text/text.h"

/* Such as "exited 0" or "killed SEGV". */
struct figure text_session_state(const cJSON *session);
/* When the latest figures were taken: "now", "at exit", "at the end", or that of a range. */
const char *text_session_moment(const cJSON *session);
/* Without the folder of the program, which would crowd out its name. */
const char *text_session_command(const cJSON *session);

/* Whether the class was off for a while, or some of its events may have been missed. */
bool text_session_is_partial(const cJSON *session, const char *class_name);

/* Whether the program has waited for the daemon long enough to be worth showing. */
bool text_session_has_stalled(const cJSON *session);

void text_write_warnings(const struct text *text, const cJSON *session);
/* For an answer that has no head: what sets its figures apart, if anything, and the warnings. */
void text_write_scope(const struct text *text, const cJSON *session);
/* The head of a report, with the warnings. */
void text_write_session(const struct text *text, const cJSON *session);

#endif
