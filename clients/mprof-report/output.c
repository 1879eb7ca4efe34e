#include "clients/mprof-report/mprof.h"
#include "decode/profile/threads.h"
#include "decode/report/label.h"

#include <inttypes.h>
#include <stdarg.h>

void mprof_print_text(FILE *out, const char *indent, const char *text)
{
    fputs_unlocked(indent, out);
    for (const char *at = text;;) {
        while (*at >= ' ' && *at <= '~')
            at++;
        size_t length = 0;
        if (*at && label_is_safe(at, &length)) {
            at += length;
            continue;
        }
        fwrite_unlocked(text, 1, (size_t)(at - text), out);
        putc_unlocked(*at ? '?' : '\n', out);
        if (!*at)
            return;
        text = at += length;
    }
}

void mprof_print(FILE *out, const char *indent, const char *format, ...)
{
    char line[2 * EVENT_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    mprof_print_text(out, indent, line);
}

void mprof_heading(FILE *out, const char *title)
{
    fprintf(out, "\n%s\n", title);
}

struct pointer_text mprof_pointer(uint64_t address)
{
    struct pointer_text pointer = {"(nil)"};
    if (address)
        snprintf(pointer.text, sizeof pointer.text, "0x%" PRIx64, address);
    return pointer;
}

bool mprof_wants_thread(const struct mprof *mprof, uint64_t thread_row)
{
    const struct thread_row *row =
        TABLE_ROW(&mprof->query.profile->threads->rows, struct thread_row, thread_row);
    return !mprof->options->thread || (row && row->tid == mprof->options->thread);
}
