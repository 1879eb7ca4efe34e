/* Events of Mono's coverage, ahead-of-time profile and iomap. Numbers 114-119. */
#ifndef PROTOCOL_KINDS_MONO_TOOLS_H
#define PROTOCOL_KINDS_MONO_TOOLS_H

/* clang-format off */
#define MONO_TOOL_KINDS(X)                                                                         \
    X(SOURCE_METHOD, 114, "source_method", 0,           1, 0, KIND_CONTEXT | KIND_TEXT)            \
    X(STATEMENT,     115, "statement",     0,           4, 0, KIND_CONTEXT | KIND_TEXT)            \
    X(RUNS,          116, "runs",          0,           3, 0, 0)                                   \
    X(AOT_RECORD,    117, "aot_record",    0,           5, 0, KIND_CONTEXT | KIND_TEXT)            \
    X(PATH_MISS,     118, "path_miss",     CLASS_IOMAP, 2, 0, KIND_TEXT)
/* clang-format on */

/*
 * A method as it was written, so one for all instances of a generic one. The key is any number that
 * stands for it. The text is assembly, NUL, name.
 */
enum { SOURCE_METHOD_KEY };

/*
 * A place in a method's IL, which may be repeated. The text is the source file, if known. Until a
 * method is compiled its statements are those of its symbols; the counted ones then replace them.
 */
enum { STATEMENT_METHOD, STATEMENT_OFFSET, STATEMENT_LINE, STATEMENT_IS_COUNTED };
/* The offset of what is no statement, but counts the calls of a method that has none. */
#define STATEMENT_ENTRY UINT32_MAX

/* A counted statement has run so many more times. */
enum { RUNS_METHOD, RUNS_OFFSET, RUNS_COUNT };

/*
 * A compiled method, or a part of its name. It refers to earlier records by their keys; 0 is none.
 *
 *   WHAT           OWNER          ARGUMENTS                COUNT        text
 *   AOT_TYPE       0              its generic arguments    0            assembly, NUL, name
 *   AOT_ARGUMENTS  the last type  the list before it       0
 *   AOT_METHOD     its type       its generic arguments    parameters   name, NUL, signature
 */
enum { AOT_RECORD_WHAT, AOT_RECORD_KEY, AOT_RECORD_OWNER, AOT_RECORD_ARGUMENTS, AOT_RECORD_COUNT };
enum aot_what { AOT_TYPE, AOT_ARGUMENTS, AOT_METHOD };

/*
 * A system call, known by any number, that failed on a path that Windows would accept. The text is
 * that path, NUL, its match.
 */
enum { PATH_MISS_STACK, PATH_MISS_CALL };

#endif
