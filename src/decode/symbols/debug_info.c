#include "decode/symbols/debug_info.h"

#include "decode/symbols/ranges.h"
#include "decode/symbols/scoped_names.h"

#include <dwarf.h>

enum { MAX_NESTING = 64 };

struct unit {
    Dwarf_Die die;
    bool indexed;
    struct array functions; /* Dwarf_Die */
    struct array function_ranges;
};

static bool add_ranges(struct array *ranges, Dwarf_Die *die, uint64_t value)
{
    size_t before = ranges->count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(ranges, start, end, value, 0);
    return ranges->count > before;
}

/* libdw's own search needs .debug_aranges, which clang and rustc do not always write. */
void debug_info_init(struct debug_info *info, Dwarf *dwarf)
{
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;) {
        if (!array_reserve(&info->units, sizeof(struct unit), 1))
            break;
        if (add_ranges(&info->unit_ranges, &die, info->units.count))
            ARRAY_PUSH(&info->units, struct unit)->die = die;
    }
    ranges_sort(&info->unit_ranges);
}

void debug_info_deinit(struct debug_info *info)
{
    ARRAY_EACH (&info->units, struct unit, unit) {
        array_deinit(&unit->functions);
        array_deinit(&unit->function_ranges);
    }
    array_deinit(&info->units);
    array_deinit(&info->unit_ranges);
    scoped_names_deinit(&info->scoped_names);
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    for (int rc = dwarf_child(parent, &die); rc == 0; rc = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && array_reserve(&unit->functions, sizeof die, 1) &&
            add_ranges(&unit->function_ranges, &die, unit->functions.count))
            array_append(&unit->functions, sizeof die, &die, 1);
        bool may_hold_functions = tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
                                  tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
                                  tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
                                  tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
        if (may_hold_functions && depth < MAX_NESTING)
            index_functions(unit, &die, depth + 1);
    }
}

static void index_unit(struct unit *unit)
{
    uint8_t type;
    Dwarf_Die split;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    index_functions(unit, type == DW_UT_skeleton && split.addr ? &split : &unit->die, 0);
    ranges_sort(&unit->function_ranges);
    unit->indexed = true;
}

/* Moves `scope` to the inlined call directly inside it that covers the address, if there is one. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address, unsigned depth)
{
    Dwarf_Die die;
    for (int rc = dwarf_child(scope, &die); rc == 0; rc = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        Dwarf_Die inner = die;
        if (tag == DW_TAG_inlined_subroutine ? dwarf_haspc(&die, address) > 0
                                             : tag == DW_TAG_lexical_block && depth < MAX_NESTING &&
                                                   enter_inlined(&inner, address, depth + 1)) {
            *scope = inner;
            return true;
        }
    }
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

static void set_name(struct debug_frame *frame, Dwarf_Die *die)
{
    const char *linkage = text_of(die, DW_AT_linkage_name);
    linkage = linkage ? linkage : text_of(die, DW_AT_MIPS_linkage_name);
    /* In C a linkage name is only an alias, such as glibc's __GI_ ones. */
    frame->is_mangled = linkage && linkage[0] == '_' && (linkage[1] == 'Z' || linkage[1] == 'R');
    frame->declared_name = text_of(die, DW_AT_name);
    frame->name = frame->is_mangled ? linkage : frame->declared_name;
}

static void set_call_site(struct debug_frame *caller, Dwarf_Die *call)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_diecu(call, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, &count) == 0 &&
        dwarf_hasattr(call, DW_AT_call_file))
        caller->file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
    caller->line = (uint32_t)number_of(call, DW_AT_call_line);
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct debug_frame out[DEBUG_MAX_INLINED])
{
    const struct range *range = ranges_find(&info->unit_ranges, address);
    if (!range)
        return 0;
    struct unit *unit = ARRAY_AT(&info->units, struct unit, range->value);
    if (!unit->indexed)
        index_unit(unit);

    Dwarf_Die chain[DEBUG_MAX_INLINED];
    size_t depth = 0;
    if ((range = ranges_find(&unit->function_ranges, address))) {
        Dwarf_Die scope = *ARRAY_AT(&unit->functions, Dwarf_Die, range->value);
        do
            chain[depth++] = scope;
        while (depth < DEBUG_MAX_INLINED && enter_inlined(&scope, address, 0));
    }

    const char *folder = text_of(&unit->die, DW_AT_comp_dir);
    Dwarf_Line *line = depth < DEBUG_MAX_INLINED ? dwarf_getsrc_die(&unit->die, address) : NULL;
    int number = 0;
    dwarf_lineno(line, &number);
    out[0] = (struct debug_frame){
        .folder = folder, .file = dwarf_linesrc(line, NULL, NULL), .line = (uint32_t)number};
    for (size_t i = 0; i < depth; i++) {
        if (i) {
            out[i] = (struct debug_frame){.folder = folder};
            set_call_site(&out[i], &chain[depth - i]);
        }
        set_name(&out[i], &chain[depth - 1 - i]);
        if (!out[i].is_mangled && out[i].name && i + 1 < depth)
            out[i].name = scoped_names_get(&info->scoped_names, chain[depth - 1 - i], out[i].name);
    }
    return depth ? depth : 1;
}
