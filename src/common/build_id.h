/* The note by which the linker names a build of an ELF file. Nothing here allocates. */
#ifndef COMMON_BUILD_ID_H
#define COMMON_BUILD_ID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BUILD_ID_MAX_BYTES = 64 };

/* Empty if there is none. */
struct build_id {
    char hex[2 * BUILD_ID_MAX_BYTES + 1];
};

/* False unless there are from 1 to BUILD_ID_MAX_BYTES. */
bool build_id_from_bytes(const uint8_t *bytes, size_t size, struct build_id *out);
/* Looks in the contents of one segment or section of notes, which has this alignment. */
bool build_id_from_notes(const uint8_t *notes, size_t size, uint64_t alignment,
                         struct build_id *out);
/* Takes only lowercase hexadecimal bytes, so the result is safe in a path or a URL. */
bool build_id_parse(const char *text, struct build_id *out);

#endif
