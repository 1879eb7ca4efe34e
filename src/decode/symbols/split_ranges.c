#include "decode/symbols/split_ranges.h"

#include "decode/symbols/ranges.h"
#include "decode/symbols/sections.h"

#include <dwarf.h>

enum { ADDRESS_BYTES = 8 };

static void add_pairs(const struct split_ranges *unit, struct cursor list, struct array *ranges,
                      uint64_t value)
{
    for (uint64_t base = unit->base_address;;) {
        uint64_t start = cursor_fixed(&list, ADDRESS_BYTES);
        uint64_t end = cursor_fixed(&list, ADDRESS_BYTES);
        if (list.failed || (!start && !end))
            return;
        if (start == UINT64_MAX)
            base = end;
        else
            ranges_add(ranges, base + start, base + end, value, 0);
    }
}

static uint64_t read_address(const struct split_ranges *unit, struct cursor *list, bool is_index)
{
    if (!is_index)
        return cursor_fixed(list, ADDRESS_BYTES);
    struct cursor slot = sections_from(unit->addresses, cursor_uleb(list) * ADDRESS_BYTES);
    return cursor_fixed(&slot, ADDRESS_BYTES);
}

static void add_entries(const struct split_ranges *unit, struct cursor list, struct array *ranges,
                        uint64_t value)
{
    for (uint64_t base = unit->base_address, start, end;;) {
        uint64_t kind = cursor_fixed(&list, 1);
        switch (kind) {
        case DW_RLE_base_address:
        case DW_RLE_base_addressx:
            base = read_address(unit, &list, kind == DW_RLE_base_addressx);
            continue;
        case DW_RLE_offset_pair:
            start = base + cursor_uleb(&list);
            end = base + cursor_uleb(&list);
            break;
        case DW_RLE_start_end:
        case DW_RLE_startx_endx:
            start = read_address(unit, &list, kind == DW_RLE_startx_endx);
            end = read_address(unit, &list, kind == DW_RLE_startx_endx);
            break;
        case DW_RLE_start_length:
        case DW_RLE_startx_length:
            start = read_address(unit, &list, kind == DW_RLE_startx_length);
            end = start + cursor_uleb(&list);
            break;
        default:
            return;
        }
        if (!list.failed)
            ranges_add(ranges, start, end, value, 0);
    }
}

void split_ranges_add(const struct split_ranges *unit, Dwarf_Attribute *list, struct array *ranges,
                      uint64_t value)
{
    Dwarf_Word offset = 0;
    if (dwarf_whatform(list) == DW_FORM_sec_offset) {
        /* libdw would check it against the split unit's own section, which may not exist. */
        Dwarf_Attribute plain = *list;
        plain.form = unit->offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
        plain.code = DW_AT_const_value;
        if (dwarf_formudata(&plain, &offset) != 0)
            return;
    } else {
        if (dwarf_whatform(list) != DW_FORM_rnglistx || dwarf_formudata(list, &offset) != 0)
            return;
        struct cursor slot =
            sections_from(unit->lists, unit->offsets_start + offset * unit->offset_size);
        offset = unit->offsets_start + cursor_fixed(&slot, unit->offset_size);
        if (slot.failed)
            return;
    }
    (unit->version < 5 ? add_pairs : add_entries)(unit, sections_from(unit->lists, offset), ranges,
                                                  value);
}
