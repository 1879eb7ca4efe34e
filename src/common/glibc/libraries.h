/*
 * This folder holds all that Tapline assumes about the insides of glibc, and nothing else does.
 * The tests check the facts on 2.31, 2.36 and 2.41, and imitate the stacks of 2.42. A fact that
 * holds only for some versions says so, and one that can be verified in the running program says
 * how.
 */
#ifndef COMMON_GLIBC_LIBRARIES_H
#define COMMON_GLIBC_LIBRARIES_H

#include <stdbool.h>

#define GLIBC_OLDEST "2.31"
/* Only libc itself defines this, and only the library that has the threads defines the other. */
#define GLIBC_LIBC_SYMBOL "gnu_get_libc_version"
#define GLIBC_THREADS_SYMBOL "__pthread_register_cancel"

enum glibc_library {
    GLIBC_NONE,
    GLIBC_LIBC,
    GLIBC_THREADS, /* libpthread, which from 2.34 on is empty */
    GLIBC_LOADER,
};

/* By the name of a file or of a link to it. The name may go on, since upgrades rename files. */
enum glibc_library glibc_library_of(const char *path);

/* Whether the file has the functions that make a program's system calls. */
static inline bool glibc_makes_calls(const char *path)
{
    enum glibc_library library = glibc_library_of(path);
    return library == GLIBC_LIBC || library == GLIBC_THREADS;
}

/*
 * Whether many of its functions reach the kernel through this one: every wait on a futex does, and
 * from 2.41 on every call that can be cancelled.
 */
bool glibc_is_call_stub(const char *function);

/* Its calls of its own functions go through aliases, which may be the only names left. */
const char *glibc_without_alias(const char *symbol);

/* As strerror in the C locale, but it never allocates. */
const char *glibc_error_text(int number);

#endif
