#include "decode/symbols/split_units.h"

#include "decode/symbols/attributes.h"
#include "decode/symbols/package_index.h"

#include <dwarf.h>
#include <stdlib.h>

struct wanted {
    Dwarf_Die *skeleton;
    const struct sections *whole;
    struct split_unit *unit;
};

/* libdw takes a DWARF 4 unit without children for no split one, and then gives no id. */
static uint64_t id_of(Dwarf_Die *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id ? id : attribute_number(unit, DW_AT_GNU_dwo_id);
}

static struct split_ranges ranges_for(const struct wanted *wanted,
                                      const struct cursor parts[SECTION_COUNT])
{
    Dwarf_Die *skeleton = wanted->skeleton;
    const struct cursor *whole = wanted->whole->bytes;
    struct split_ranges ranges = {.addresses = parts[SECTION_ADDR]};
    dwarf_cu_info(skeleton->cu, &ranges.version, NULL, NULL, NULL, NULL, NULL, &ranges.offset_size);
    dwarf_lowpc(skeleton, &ranges.base_address);
    if (ranges.version < 5) {
        ranges.lists =
            sections_from(whole[SECTION_RANGES], attribute_number(skeleton, DW_AT_GNU_ranges_base));
    } else if (cursor_left(&parts[SECTION_RNGLISTS])) {
        ranges.lists = parts[SECTION_RNGLISTS];
        ranges.offsets_start = ranges.offset_size == 8 ? 20 : 12; /* after the header */
    } else {
        /* gcc 10 leaves them with the skeleton. */
        ranges.lists = whole[SECTION_RNGLISTS];
        ranges.offsets_start = attribute_number(skeleton, DW_AT_rnglists_base);
    }
    return ranges;
}

/* False if the unit is not among these, as when they are of another build. */
static bool open_parts(const struct wanted *wanted, struct cursor parts[SECTION_COUNT])
{
    struct split_unit *unit = wanted->unit;
    parts[SECTION_ADDR] =
        sections_from(wanted->whole->bytes[SECTION_ADDR],
                      attribute_number(wanted->skeleton, DW_AT_addr_base) |
                          attribute_number(wanted->skeleton, DW_AT_GNU_addr_base));
    unit->ranges = ranges_for(wanted, parts);
    unit->dwarf = sections_begin_dwarf(parts);
    uint64_t id = id_of(wanted->skeleton);
    for (Dwarf_CU *cu = NULL;
         unit->dwarf && dwarf_get_units(unit->dwarf, cu, &cu, NULL, NULL, &unit->die, NULL) == 0;) {
        if (id_of(&unit->die) == id)
            return true;
    }
    sections_end_dwarf(unit->dwarf);
    return false;
}

static bool take_object(void *context, int fd)
{
    const struct wanted *wanted = context;
    struct sections *object = &wanted->unit->object;
    sections_load(object, fd, SECTIONS_OBJECT);
    if (open_parts(wanted, object->bytes))
        return true;
    sections_deinit(object);
    return false;
}

static bool take_package(void *context, int fd)
{
    struct packages *packages = context;
    struct sections package;
    sections_load(&package, fd, SECTIONS_PACKAGE);
    if (cursor_left(&package.bytes[SECTION_CU_INDEX]) &&
        array_append(&packages->sections, sizeof package, &package, 1))
        return true;
    sections_deinit(&package);
    return false;
}

static const char *object_name(Dwarf_Die *skeleton)
{
    return attribute_text(skeleton, DW_AT_dwo_name) ?: attribute_text(skeleton, DW_AT_GNU_dwo_name);
}

bool split_unit_is_skeleton(Dwarf_Die *unit)
{
    return object_name(unit) && id_of(unit);
}

struct split_unit *split_unit_create(Dwarf_Die *skeleton, const struct sections *whole,
                                     struct packages *packages, struct dwarf_files *files)
{
    uint64_t id = id_of(skeleton);
    struct wanted wanted = {
        skeleton, whole, split_unit_is_skeleton(skeleton) ? calloc(1, sizeof *wanted.unit) : NULL};
    if (!wanted.unit)
        return NULL;
    if (!packages->has_searched)
        dwarf_files_offer_packages(files, take_package, packages);
    packages->has_searched = true;
    ARRAY_EACH (&packages->sections, const struct sections, package) {
        struct cursor parts[SECTION_COUNT];
        if (package_index_find(package->bytes, id, parts) && open_parts(&wanted, parts))
            return wanted.unit;
    }
    dwarf_files_offer_objects(files, attribute_text(skeleton, DW_AT_comp_dir),
                              object_name(skeleton), take_object, &wanted);
    if (wanted.unit->object.elf)
        return wanted.unit;
    free(wanted.unit);
    return NULL;
}

void split_unit_destroy(struct split_unit *unit)
{
    if (!unit)
        return;
    sections_end_dwarf(unit->dwarf);
    sections_deinit(&unit->object);
    free(unit);
}

void packages_deinit(struct packages *packages)
{
    ARRAY_EACH (&packages->sections, struct sections, package)
        sections_deinit(package);
    array_deinit(&packages->sections);
}
