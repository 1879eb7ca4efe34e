/* Finds a thread of the host at a safe point, lends it out, and gives it back as it was. */
#ifndef CLIENTS_ATTACH_BORROW_H
#define CLIENTS_ATTACH_BORROW_H

#include "clients/attach/host.h"

enum { BORROW_DATA_SIZE = 4096 };

struct borrowed_thread {
    struct host *host;
    struct tracee tracee;
    struct diversion diversion;
    uint64_t stack_bottom;
    uint64_t data; /* BORROW_DATA_SIZE bytes in the host */
};

/* -EAGAIN asks to be called again, perhaps with another thread. */
typedef int borrow_function(struct borrowed_thread *borrowed, void *context, struct error *error);

/*
 * One thread is stopped at a time. After -ETIMEDOUT the process must exit soon, since only that
 * lets go of a thread that would not stop.
 */
int borrow_thread(struct host *host, borrow_function *use, void *context, struct error *error);

#define BORROW_ARGUMENTS(...) ((const uint64_t[DIVERSION_ARGUMENTS]){__VA_ARGS__})
/* The result, or a negative errno. */
#define BORROW_SYSCALL(borrowed, name, ...)                                                        \
    diversion_syscall(&(borrowed)->diversion, SYS_##name, BORROW_ARGUMENTS(__VA_ARGS__))

/* Words a failed result as "it cannot WHAT: ...". */
int borrow_explain(long result, const char *what, struct error *error);

/* `word_fd` is -1, or as for diversion_call_freely. */
int borrow_call(struct borrowed_thread *borrowed, uint64_t function, uint64_t first,
                uint64_t second, int word_fd, struct error *error);
/* What dlerror would say after a call; `text` is empty if nothing failed. */
void borrow_take_loader_error(struct borrowed_thread *borrowed, char *text, size_t size);

#endif
