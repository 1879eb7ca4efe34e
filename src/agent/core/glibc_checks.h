/* Verifies, in the running program, the facts of common/glibc that a feature rests on. */
#ifndef AGENT_CORE_GLIBC_CHECKS_H
#define AGENT_CORE_GLIBC_CHECKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For a part's `find`: whether mutexes and rwlocks have their owners where we read them. */
bool glibc_check_locks(void);
/* Whether the sampling signal is one that glibc keeps from programs. */
bool glibc_check_signal(void);
/* For a part's `find`: the size of a thread's control block, or 0 if that is not as we know it. */
size_t glibc_check_control_block(void);

/* Says that `subject` failed its check. The classes are not measured; with none, all is in doubt.
 */
void glibc_warn_of(uint32_t classes, const char *subject, const char *consequence);

#endif
