/* Events of CPU sampling. Numbers 64-67. */
#ifndef PROTOCOL_KINDS_CPU_H
#define PROTOCOL_KINDS_CPU_H

#define CPU_KINDS(X)

#endif
