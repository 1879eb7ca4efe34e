#include "clients/rpc/progress.h"

#include "common/clock.h"
#include "decode/report/figures.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIRST_DRAW_MS = 300, REDRAW_MS = 100, BAR_COLUMNS = 20 };

/* There is one terminal, so there is one bar. */
static struct {
    uint64_t due_ns; /* 0 between reads */
    bool drawn;
} bar;

static bool is_watched(void)
{
    const char *terminal = getenv("TERM");
    return terminal && strcmp(terminal, "dumb") != 0 && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void progress_show(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
    (void)context;
    if (done_bytes >= total_bytes) {
        if (bar.drawn)
            fputs("\r\033[K", stderr);
        bar.drawn = false;
        bar.due_ns = 0;
        return;
    }
    uint64_t now_ns = clock_now_ns();
    bar.due_ns = bar.due_ns ? bar.due_ns : now_ns + FIRST_DRAW_MS * NS_PER_MS;
    if (now_ns < bar.due_ns)
        return;
    bar.due_ns = now_ns + REDRAW_MS * NS_PER_MS;
    if (!is_watched())
        return;
    char cells[BAR_COLUMNS + 1] = "";
    memset(cells, '#', done_bytes * BAR_COLUMNS / total_bytes);
    fprintf(stderr, "\rReading [%-*s] %s of %s\033[K", BAR_COLUMNS, cells,
            figure_share(done_bytes, total_bytes).text, figure_bytes(total_bytes).text);
    bar.drawn = true;
}
