/* What the libFuzzer targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "common/cursor.h"
#include "decode/profile/profile.h"
#include "protocol/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Asks it every question, prints its report, and destroys it. Accepts NULL. */
void fuzz_use_profile(struct profile *profile);
/* Loads the bytes in whichever format takes them, and uses each of the first sessions. */
void fuzz_use_file(const uint8_t *data, size_t size);

/* Takes a length and then up to that many bytes. */
struct cursor fuzz_take_piece(struct cursor *input);
/* Appends a frame with the right checksums, which a fuzzer would never hit by itself. */
void fuzz_add_frame(struct array *file, struct frame frame, struct cursor payload);

#endif
