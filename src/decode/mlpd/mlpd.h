/*
 * Reads the output of Mono's log profiler, plain or gzipped, in pieces of any size, and yields the
 * events of kinds/mono.h. Each thread's events are in order, but only a collection orders those of
 * different threads, so times may fall. Damage gives WARNING events.
 */
#ifndef DECODE_MLPD_MLPD_H
#define DECODE_MLPD_MLPD_H

#include "common/error.h"
#include "decode/mlpd/chunk.h"
#include "decode/stream/input.h"

enum { MLPD_OLDEST_VERSION = 13, MLPD_NEWEST_VERSION = 17, MLPD_BUFFER_HEADER_SIZE = 48 };

/* Of a lock's identity, these are the address where it was first seen. */
enum { MLPD_ADDRESS_BITS = 48 };

/* The module of sampled addresses outside managed code. */
#define MLPD_NATIVE_MODULE_PATH "[native]"

struct mlpd_header {
    uint8_t major, minor, version, pointer_size;
    uint64_t started_unix_ms, timer_overhead_ns, pid, port;
    char arguments[4096], architecture[64], system[64];
};

struct mlpd_record_stats {
    uint64_t count, bytes, min, max;
};

/* What a file tells beyond its events. */
struct mlpd_facts {
    struct mlpd_header header;
    uint64_t buffers;
    struct mlpd_record_stats records[UINT8_MAX + 1]; /* by their first byte */
};

struct mlpd;

/* Gets each chunk when it is full or the input pauses, and must leave an empty one. */
struct chunk_sink {
    void (*take)(void *context, struct chunk *chunk);
    void *context;
    bool takes_steps; /* its consumer has `take_calls` */
};

/* Whether a file that starts so is one, of any version. */
bool mlpd_recognizes(const uint8_t *data, size_t size);

/* Borrows `name`, which is for messages. NULL when out of memory. */
struct mlpd *mlpd_create(const char *name, struct chunk_sink sink);
void mlpd_destroy(struct mlpd *mlpd);

/* Fails if the stream is of another kind or version, and must then not be fed again. */
int mlpd_feed(struct mlpd *mlpd, const uint8_t *data, size_t size, struct error *error);
/* Yields the last events, which end with END. */
int mlpd_finish(struct mlpd *mlpd, struct error *error);

const struct mlpd_facts *mlpd_facts(const struct mlpd *mlpd);

extern const struct input_format mlpd_format;

/*
 * Delivers the events of a whole file that lie in the request's time. `take_calls` is used only if
 * that is all of them.
 */
int mlpd_read(const struct input *input, const struct input_request *request,
              struct mlpd_consumer consumer, struct error *error, struct mlpd_facts *facts);

#endif
