#ifndef AGENT_NATIVE_PROCESS_H
#define AGENT_NATIVE_PROCESS_H

/* Finds the functions behind the hooks of exec, spawn and exit. */
void process_find(void);

#endif
