/* Events about mappings and resident memory. Numbers 35-43. */
#ifndef PROTOCOL_KINDS_MEMORY_H
#define PROTOCOL_KINDS_MEMORY_H

#define MEMORY_KINDS(X)

#endif
