/* The program's own commands, for every language binding. */
#ifndef AGENT_API_API_H
#define AGENT_API_API_H

void api_enable(const char *classes);
void api_disable(const char *classes);

#endif
