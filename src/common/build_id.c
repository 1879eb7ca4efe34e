#include "common/build_id.h"

#include <elf.h>
#include <string.h>

static const char digits[] = "0123456789abcdef";

bool build_id_from_bytes(const uint8_t *bytes, size_t size, struct build_id *out)
{
    if (!size || size > BUILD_ID_MAX_BYTES)
        return false;
    for (size_t i = 0; i < size; i++) {
        out->hex[2 * i] = digits[bytes[i] >> 4];
        out->hex[2 * i + 1] = digits[bytes[i] & 0xf];
    }
    out->hex[2 * size] = '\0';
    return true;
}

bool build_id_from_notes(const uint8_t *notes, size_t size, uint64_t alignment,
                         struct build_id *out)
{
    size_t mask = alignment == 8 ? 7 : 3;
    Elf64_Nhdr note;
    for (size_t at = 0; at < size && size - at > sizeof note;) {
        memcpy(&note, notes + at, sizeof note);
        size_t contents = (at + sizeof note + note.n_namesz + mask) & ~mask;
        if (contents + note.n_descsz <= size && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof "GNU" &&
            memcmp(notes + at + sizeof note, "GNU", sizeof "GNU") == 0)
            return build_id_from_bytes(notes + contents, note.n_descsz, out);
        at = (contents + note.n_descsz + mask) & ~mask;
    }
    return false;
}

bool build_id_parse(const char *text, struct build_id *out)
{
    size_t length = strspn(text, digits);
    if (!length || length % 2 || length >= sizeof out->hex || text[length])
        return false;
    memcpy(out->hex, text, length + 1);
    return true;
}
