/* The user's terminal, through curses. There is one, and it is given back however we end. */
#ifndef CLIENTS_TOP_TERMINAL_H
#define CLIENTS_TOP_TERMINAL_H

#include "clients/top/canvas.h"
#include "common/error.h"

#include <poll.h>

/* The keys that are not characters. */
enum {
    PRESS_UP = -1,
    PRESS_DOWN = -2,
    PRESS_LEFT = -3,
    PRESS_RIGHT = -4,
    PRESS_PAGE_UP = -5,
    PRESS_PAGE_DOWN = -6,
    PRESS_HOME = -7,
    PRESS_END = -8,
    PRESS_BACK_TAB = -9,
    PRESS_ERASE = -10,
    PRESS_F1 = -11,
    PRESS_WHEEL_UP = -12,
    PRESS_WHEEL_DOWN = -13,
    /* Clicks, which come with an index. */
    PRESS_ROW = -14,
    PRESS_COLUMN = -15,
    PRESS_TAB = -16,
    PRESS_ESCAPE = 27,
};

/* Whether the user's locale says so. */
bool terminal_takes_unicode(void);
/* Whether `fd` is a terminal that can show the dashboard. */
bool terminal_is_usable(int fd);

/* Draws on `fd`. */
int terminal_open(int fd, struct error *error);
/* A signal that was put off, and that nobody else handles, ends the process now. */
void terminal_close(void);

void terminal_size(int *width, int *height);
void terminal_show(const struct canvas *canvas);
/* Waits for a key or for `fds`, and fills in the first itself. False once it is time to leave. */
bool terminal_wait(struct pollfd *fds, size_t count, int timeout_ms);
/* False if no key is waiting. `shown` tells what a click means. */
bool terminal_read(const struct canvas *shown, struct press *out);

#endif
