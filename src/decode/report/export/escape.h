/* Names from the profiled program, made to stay text in a file's syntax. Nothing is cut. */
#ifndef DECODE_REPORT_EXPORT_ESCAPE_H
#define DECODE_REPORT_EXPORT_ESCAPE_H

#include <stdio.h>

/* In each, control characters become '?', and bytes that are not UTF-8 become U+FFFD. */
enum syntax {
    SYNTAX_LINE,
    SYNTAX_FOLDED, /* ';' becomes ':' */
    SYNTAX_QUOTED, /* within the double quotes of JSON or of a Prometheus label */
    SYNTAX_XML,    /* and HTML; in text or an attribute */
};

enum { ESCAPE_MAX_GROWTH = 6 };

/* `out` has room for ESCAPE_MAX_GROWTH times the text, and a NUL. Returns where the NUL is. */
char *escape_copy(char *out, const char *text, enum syntax syntax);
void escape_write(FILE *out, const char *text, enum syntax syntax);

#endif
