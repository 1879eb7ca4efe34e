/* The session of this process image. A forked child gets its own, which starts from nothing. */
#ifndef AGENT_CORE_SESSION_H
#define AGENT_CORE_SESSION_H

#include <stdbool.h>

/* From inside the agent. Opens the session unless that has been tried, and says if there is one. */
bool session_ensure(void);
/* Turns every hook into a plain call, here and in forked children. */
void session_decline(void);
bool session_is_open(void);
/* False in a child of vfork, which shares our memory but is another process. */
bool session_is_this_process(void);

/* The handlers for pthread_atfork. */
void session_before_fork(void);
void session_after_fork_in_parent(void);
void session_after_fork_in_child(void);

/* Safe in a signal handler. */
void session_note_exit(int status);

#endif
