/* The symbol reader's own side. Whatever goes wrong, it leaves, and its parent starts another. */
#ifndef DAEMON_SYMBOLS_READER_PROCESS_H
#define DAEMON_SYMBOLS_READER_PROCESS_H

_Noreturn void symbol_reader_serve(void);

#endif
