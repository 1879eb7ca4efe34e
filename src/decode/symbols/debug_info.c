#include "decode/symbols/debug_info.h"

#include "decode/symbols/attributes.h"
#include "decode/symbols/functions.h"
#include "decode/symbols/ranges.h"
#include "decode/symbols/scoped_names.h"

#include <dwarf.h>
#include <errno.h>

struct unit {
    Dwarf_Die die;
    Dwarf_CU *previous;
    bool is_open;
    enum debug_loss loss;
    struct split_unit *split; /* NULL if the entries are all under `die` */
    struct functions functions;
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t line_count;
};

/* libdw's own search needs .debug_aranges, which clang and rustc do not always write. */
static void index_units(struct debug_info *info)
{
    struct unit unit = {0};
    int rc;
    for (Dwarf_CU *cu; (rc = dwarf_get_units(info->dwarf, unit.previous, &cu, NULL, NULL, &unit.die,
                                             NULL)) == 0 &&
                       array_reserve(&info->units, sizeof unit, 1);
         unit.previous = cu) {
        /* libdw clears the entry of a unit whose header it does not understand. */
        if (!unit.die.addr || dwarf_tag(&unit.die) <= 0)
            info->loss = DEBUG_LOSS_DAMAGE;
        else if (ranges_add_entry(&info->unit_ranges, &unit.die, info->units.count))
            array_append(&info->units, sizeof unit, &unit, 1);
    }
    if (rc < 0 || !unit.previous)
        info->loss = DEBUG_LOSS_DAMAGE;
    ranges_sort(&info->unit_ranges);
}

static Dwarf *open_dwarf(struct sections *sections, int fd)
{
    if (fd < 0)
        return NULL;
    sections_load(sections, fd, SECTIONS_WHOLE);
    return sections_begin_dwarf(sections->bytes);
}

void debug_info_init(struct debug_info *info, struct dwarf_files *files)
{
    info->files = files;
    info->dwarf = open_dwarf(&info->sections, dwarf_files_with_dwarf(files));
    if (!info->dwarf || !sections_has_dwarf(info->sections.elf)) {
        if (files->met_cut_file || sections_has_dwarf(info->sections.elf))
            info->loss = DEBUG_LOSS_DAMAGE;
        return;
    }
    /* The search for the shared file overwrites errno. */
    files->ran_short |= errno == ENOMEM;
    info->shared_dwarf =
        open_dwarf(&info->shared_sections, dwarf_files_shared(files, info->sections.elf));
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    else if (sections_raw(info->sections.elf, ".gnu_debugaltlink").at)
        info->loss = DEBUG_LOSS_SHARED;
    index_units(info);
}

void debug_info_deinit(struct debug_info *info)
{
    ARRAY_EACH (&info->units, struct unit, unit) {
        split_unit_destroy(unit->split);
        functions_deinit(&unit->functions);
    }
    array_deinit(&info->units);
    array_deinit(&info->unit_ranges);
    scoped_names_deinit(&info->scoped_names);
    packages_deinit(&info->packages);
    sections_end_dwarf(info->dwarf);
    sections_end_dwarf(info->shared_dwarf);
    sections_deinit(&info->sections);
    sections_deinit(&info->shared_sections);
}

/* Not dwarf_getsrclines, which refuses a DWARF 4 skeleton that has children. */
static void read_lines(const struct debug_info *info, struct unit *unit)
{
    Dwarf_CU *hint = unit->previous;
    if (dwarf_hasattr(&unit->die, DW_AT_stmt_list) &&
        dwarf_next_lines(info->dwarf, attribute_number(&unit->die, DW_AT_stmt_list),
                         &(Dwarf_Off){0}, &hint, &unit->files, NULL, &unit->lines,
                         &unit->line_count) != 0) {
        unit->line_count = 0;
        unit->loss = DEBUG_LOSS_DAMAGE;
    }
}

static void open_unit(struct debug_info *info, struct unit *unit)
{
    unit->split = split_unit_create(&unit->die, &info->sections, &info->packages, info->files);
    unit->functions = unit->split
                          ? (struct functions){unit->split->die, .split = &unit->split->ranges}
                          : (struct functions){.unit = unit->die};
    if (!unit->split && split_unit_is_skeleton(&unit->die))
        unit->loss = DEBUG_LOSS_SPLIT;
    read_lines(info, unit);
    unit->is_open = true;
}

/* NULL if no row covers the address. */
static Dwarf_Line *line_at(const struct unit *unit, uint64_t address)
{
    size_t low = 0;
    for (size_t high = unit->line_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        Dwarf_Addr start = 0;
        dwarf_lineaddr(dwarf_onesrcline(unit->lines, middle), &start);
        if (start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    Dwarf_Line *line = low ? dwarf_onesrcline(unit->lines, low - 1) : NULL;
    bool is_end = true;
    dwarf_lineendsequence(line, &is_end);
    return is_end ? NULL : line;
}

static const char *inherited_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static void set_name(struct debug_frame *frame, Dwarf_Die *die)
{
    const char *linkage = inherited_text(die, DW_AT_linkage_name);
    linkage = linkage ? linkage : inherited_text(die, DW_AT_MIPS_linkage_name);
    /* In C a linkage name is only an alias, such as glibc's __GI_ ones. */
    frame->is_mangled = linkage && linkage[0] == '_' && (linkage[1] == 'Z' || linkage[1] == 'R');
    frame->declared_name = inherited_text(die, DW_AT_name);
    frame->name = frame->is_mangled ? linkage : frame->declared_name;
}

static void set_call_site(struct debug_frame *caller, const struct unit *unit, Dwarf_Die *call)
{
    if (dwarf_hasattr(call, DW_AT_call_file))
        caller->file =
            dwarf_filesrc(unit->files, attribute_number(call, DW_AT_call_file), NULL, NULL);
    caller->line = (uint32_t)attribute_number(call, DW_AT_call_line);
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct debug_frame out[DEBUG_MAX_INLINED])
{
    const struct range *range = ranges_find(&info->unit_ranges, address);
    if (!range)
        return 0;
    struct unit *unit = ARRAY_AT(&info->units, struct unit, range->value);
    if (!unit->is_open)
        open_unit(info, unit);

    Dwarf_Die chain[DEBUG_MAX_INLINED];
    size_t depth = functions_find(&unit->functions, address, chain, DEBUG_MAX_INLINED);

    const char *folder = attribute_text(&unit->die, DW_AT_comp_dir);
    Dwarf_Line *line = depth < DEBUG_MAX_INLINED ? line_at(unit, address) : NULL;
    int number = 0;
    dwarf_lineno(line, &number);
    out[0] = (struct debug_frame){
        .folder = folder, .file = dwarf_linesrc(line, NULL, NULL), .line = (uint32_t)number};
    for (size_t i = 0; i < depth; i++) {
        if (i) {
            out[i] = (struct debug_frame){.folder = folder};
            set_call_site(&out[i], unit, &chain[depth - i]);
        }
        set_name(&out[i], &chain[depth - 1 - i]);
        if (!out[i].is_mangled && out[i].name && i + 1 < depth)
            out[i].name = scoped_names_get(&info->scoped_names, chain[depth - 1 - i], out[i].name);
    }
    return depth ? depth : 1;
}

enum debug_loss debug_info_loss(const struct debug_info *info, uint64_t address)
{
    const struct range *range = ranges_find(&info->unit_ranges, address);
    if (!range)
        return info->loss;
    /* A unit that was found has not suffered from the damage to others. */
    enum debug_loss loss = ARRAY_AT(&info->units, struct unit, range->value)->loss;
    return loss == DEBUG_LOSS_NONE && info->loss == DEBUG_LOSS_SHARED ? info->loss : loss;
}
