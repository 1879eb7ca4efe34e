/* Source lines and inlined calls from DWARF. Units are indexed when first needed. */
#ifndef DECODE_SYMBOLS_DEBUG_INFO_H
#define DECODE_SYMBOLS_DEBUG_INFO_H

#include "common/array.h"
#include "common/debug_loss.h"
#include "common/map.h"
#include "decode/symbols/split_units.h"

enum { DEBUG_MAX_INLINED = 250 };

/* The strings belong to libdw or to the debug_info, and any may be NULL. */
struct debug_frame {
    const char *name;
    const char *declared_name; /* without scopes or parameters */
    const char *folder;        /* that `file` is relative to */
    const char *file;
    uint32_t line;
    bool is_mangled;
};

/* All zeros is one that knows nothing. */
struct debug_info {
    struct dwarf_files *files;
    struct sections sections, shared_sections;
    Dwarf *dwarf, *shared_dwarf;
    enum debug_loss loss; /* that may touch any address */
    struct packages packages;
    struct array units;
    struct array unit_ranges;
    struct map scoped_names; /* as scoped_names.h has them */
};

void debug_info_init(struct debug_info *info, struct dwarf_files *files);
void debug_info_deinit(struct debug_info *info);
/* Innermost first; the last is the function that was not inlined. */
size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct debug_frame out[DEBUG_MAX_INLINED]);
/* For an address that debug_info_find has been given. */
enum debug_loss debug_info_loss(const struct debug_info *info, uint64_t address);

#endif
