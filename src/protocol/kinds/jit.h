/*
 * Events about generated code, which a JIT compiler names in /tmp/perf-PID.map. Numbers 104-106.
 * They tell the daemon which line of that file belongs to which location. It answers with SYMBOL
 * events, so a reader of a recording needs neither them nor the file.
 */
#ifndef PROTOCOL_KINDS_JIT_H
#define PROTOCOL_KINDS_JIT_H

#include <stdint.h>

/* clang-format off */
#define JIT_KINDS(X)                                                                               \
    X(PERF_MAP, 104, "perf_map", 0, 7, 0, KIND_CONTEXT)                                            \
    X(JIT_CODE, 105, "jit_code", 0, 5, 0, KIND_CONTEXT)                                            \
    X(JIT_GONE, 106, "jit_gone", 0, 1, 0, KIND_CONTEXT)
/* clang-format on */

/* The path of the modules that stand for generated code. */
#define JIT_MODULE_PATH "[jit]"
/* In such a module, an offset is the address. Where that has been used, it has this bit instead. */
#define JIT_OFFSET_IS_NUMBER (UINT64_C(1) << 47)
/* In place of a module's key in a FRAME_FILE: the descriptor is the process's /tmp. */
#define JIT_FOLDER_KEY UINT64_C(0x706d742f)

enum {
    PERF_MAP_PID, /* these two as the process knows them */
    PERF_MAP_UID,
    PERF_MAP_STALE_BYTES, /* what an earlier program has left in the file */
    PERF_MAP_STALE_TAIL,  /* its perf_map_tail */
    PERF_MAP_MODULE_KEY,
    PERF_MAP_BLOCKED_MODULE, /* the id and key of a second module, for the stacks of CPU_BLOCKED */
    PERF_MAP_BLOCKED_KEY,
};

/*
 * A new location. Its name is in the last line for its address between FIRST_BYTE and BYTES, the
 * size of the file at that moment. If there is none, it is in the next such line to be written.
 */
enum { JIT_CODE_OFFSET, JIT_CODE_ADDRESS, JIT_CODE_FIRST_BYTE, JIT_CODE_BYTES, JIT_CODE_TAIL };
/* The location's code has been overwritten, so no later line names it. */
enum { JIT_GONE_OFFSET };

#endif
