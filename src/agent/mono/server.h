/*
 * The agent's thread in a Mono process, which serves the daemon's requests. It never attaches to
 * the runtime, since an attached thread that blocks would hang the next collection. What needs an
 * attached thread is left to the finalizer's, as deferred work.
 */
#ifndef AGENT_MONO_SERVER_H
#define AGENT_MONO_SERVER_H

/* The thread ends with the session. */
void server_start(void);
/* Once it returns, the thread calls the runtime no more. */
void server_stop(void);
/* On a thread that the runtime knows. */
void server_run_deferred(void);
/* Starts a detached thread with all signals blocked. Returns 0 or an error number. */
int server_spawn(void *(*run)(void *argument), void *argument);

#endif
