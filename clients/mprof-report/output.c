#include "clients/mprof-report/mprof.h"
#include "decode/profile/threads.h"
#include "decode/report/label.h"

#include <inttypes.h>
#include <stdarg.h>

void mprof_print(FILE *out, const char *indent, const char *format, ...)
{
    char line[2 * EVENT_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    char *end = line;
    size_t length;
    for (const char *at = line; *at; at += length) {
        if ((*at >= ' ' && *at <= '~' && (length = 1)) || label_is_safe(at, &length))
            end = (char *)memmove(end, at, length) + length;
        else
            *end++ = '?';
    }
    fprintf(out, "%s%.*s\n", indent, (int)(end - line), line);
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
