/* The seccomp filters of another process's thread. */
#ifndef COMMON_PTRACE_FILTERS_H
#define COMMON_PTRACE_FILTERS_H

#include <linux/filter.h>
#include <stdbool.h>
#include <sys/types.h>

/* Whether it has no filter that we lack, as where both are in one container. */
bool filters_are_like_ours(pid_t tid);
/* Only root outside any container can read them. */
bool filters_can_be_read(void);

typedef void filters_visitor(void *context, const struct sock_filter *steps, size_t count);

/* For a thread that we have stopped. Returns whether all were read. Visits one at a time. */
bool filters_each(pid_t tid, filters_visitor *visit, void *context);

#endif
