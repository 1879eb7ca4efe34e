/*
 * A thread that does one job in place of a finalizer thread that is held up. It attaches to the
 * runtime, and so must never idle: it would hang the next collection, and the exit.
 */
#ifndef AGENT_MONO_BACKUP_THREAD_H
#define AGENT_MONO_BACKUP_THREAD_H

/* From a tick. Does nothing while the last job is under way. */
void backup_thread_start(void (*job)(void));
/* On the thread that shuts the runtime down, once the ticks have stopped. */
void backup_thread_await(void);

#endif
