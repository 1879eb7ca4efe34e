#include "decode/symbols/package_index.h"

/* What a column may stand for. In version 2, number 8 is another section. */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };

enum { MAX_COLUMNS = 16 };

/* 0 beyond the end. */
static uint64_t item(struct cursor table, uint64_t index, size_t size)
{
    table = sections_from(table, index * size);
    return cursor_fixed(&table, size);
}

/* Rows count from 1, and 0 is none. */
static uint64_t row_of(struct cursor ids, uint64_t slots, uint64_t id)
{
    struct cursor rows = sections_from(ids, slots * 8);
    uint64_t step = id >> 32 | 1;
    for (uint64_t tried = 0; tried < slots; tried++) {
        uint64_t slot = (id + tried * step) & (slots - 1);
        uint64_t row = item(rows, slot, 4);
        if (!row || item(ids, slot, 8) == id)
            return row;
    }
    return 0;
}

/* SECTION_COUNT for one that naming does not read. */
static enum section section_of(uint64_t column, uint64_t version)
{
    switch (column) {
    case COLUMN_INFO:
        return SECTION_INFO;
    case COLUMN_ABBREV:
        return SECTION_ABBREV;
    case COLUMN_STR_OFFSETS:
        return SECTION_STR_OFFSETS;
    case COLUMN_RNGLISTS:
        return version == 5 ? SECTION_RNGLISTS : SECTION_COUNT;
    default:
        return SECTION_COUNT;
    }
}

bool package_index_find(const struct cursor package[SECTION_COUNT], uint64_t id,
                        struct cursor parts[SECTION_COUNT])
{
    struct cursor index = package[SECTION_CU_INDEX];
    uint64_t version = cursor_fixed(&index, 4);
    uint64_t columns = cursor_fixed(&index, 4);
    uint64_t rows = cursor_fixed(&index, 4);
    uint64_t slots = cursor_fixed(&index, 4);
    /* The headings, a row of offsets for each unit, and a row of sizes for each. */
    struct cursor table = sections_from(index, slots * (8 + 4));
    if ((version != 2 && version != 5) || columns > MAX_COLUMNS ||
        cursor_left(&table) < (1 + 2 * rows) * columns * 4)
        return false;
    uint64_t row = row_of(index, slots, id);
    if (!row || row > rows)
        return false;

    memset(parts, 0, SECTION_COUNT * sizeof *parts);
    parts[SECTION_STR] = package[SECTION_STR];
    for (uint64_t column = 0; column < columns; column++) {
        enum section section = section_of(item(table, column, 4), version);
        uint64_t size = item(table, (rows + row) * columns + column, 4);
        if (section == SECTION_COUNT || !size)
            continue;
        struct cursor rest =
            sections_from(package[section], item(table, row * columns + column, 4));
        const uint8_t *start = cursor_take(&rest, size);
        if (!start)
            return false;
        parts[section] = (struct cursor){start, .end = rest.at};
    }
    return true;
}
