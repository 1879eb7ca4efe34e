/* Asks the feed for what the page and the header show, and hands them the answers. */
#ifndef CLIENTS_TOP_REQUEST_H
#define CLIENTS_TOP_REQUEST_H

#include "clients/top/top.h"

enum { REQUEST_RETRY_MS = 200 };

/* The latest request. Another goes out when what is needed differs from it. */
struct request {
    uint64_t choice; /* as in struct top, when it was sent */
    char *text;
    char *question; /* of a view that asks once, if this has it */
    uint64_t page;  /* the serial of the page that it has questions for, or 0 */
    bool lists_sessions;
    uint64_t sent_ns;
};

void request_deinit(struct request *request);
uint64_t request_age_ms(const struct request *request);
/* Whether no update would come by itself. */
bool request_needs_polling(const struct top *top, const struct request *request);

/* Unless `last` still serves. */
void request_send(struct top *top, struct request *last);
/* Returns whether anything came. */
bool request_take_answer(struct top *top, const struct request *request);
/* Both, and waits in between. */
int request_fetch(struct top *top, struct request *request, struct error *error);

#endif
