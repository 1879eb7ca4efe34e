/* Events of locks. Numbers 56-63. */
#ifndef PROTOCOL_KINDS_LOCKS_H
#define PROTOCOL_KINDS_LOCKS_H

#define LOCK_KINDS(X)

#endif
