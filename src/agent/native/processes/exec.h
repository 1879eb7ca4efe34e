/* For a program that makes the system call itself, through syscall(3). */
#ifndef AGENT_NATIVE_PROCESSES_EXEC_H
#define AGENT_NATIVE_PROCESSES_EXEC_H

/* `number` is that of execve or execveat, and the rest are its arguments. */
long exec_by_system_call(long number, long a, long b, long c, long d, long e);

#endif
