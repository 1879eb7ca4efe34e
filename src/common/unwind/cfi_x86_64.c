#include "common/unwind/cfi_x86_64.h"

#include "common/cursor.h"
#include "common/macros.h"

#include <dwarf.h>

enum {
    REG_BP = 6,
    REG_SP = 7,
    REG_R10 = 10,
    REG_RETURN = 16,
    REG_REALIGNED = 100,
    REG_PLT,
    REG_UNKNOWN
};
enum place { UNCHANGED, AT_CFA, AT_BP, UNDEFINED, ELSEWHERE };

struct saved {
    enum place place;
    int32_t offset;
};

struct row {
    uint64_t cfa_register;
    int64_t cfa_offset;
    struct saved bp;
    struct saved return_address;
};

struct machine {
    uint64_t code_scale;
    int64_t data_scale;
    unsigned address_encoding;
    bool is_signal;
    uint64_t location;
    struct row row;
    struct row initial;
    struct row remembered[4];
    size_t remembered_count;
};

static struct cursor image_at(const struct unwind_image *image, uint64_t offset)
{
    struct cursor cursor = {image->start, image->start + image->size, false};
    cursor_take(&cursor, offset);
    return cursor;
}

static struct cursor take_part(struct cursor *cursor, uint64_t size)
{
    struct cursor part = *cursor;
    part.failed = !cursor_take(cursor, size);
    part.end = cursor->at;
    return part;
}

/* The stored number alone, without whatever it is relative to. */
static int64_t read_encoded(struct cursor *cursor, unsigned encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_fixed(cursor, 4);
    case DW_EH_PE_udata4:
        return (int64_t)cursor_fixed(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return (int64_t)cursor_fixed(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

static int64_t scaled(const struct machine *machine, uint64_t factored)
{
    return (int64_t)(factored * (uint64_t)machine->data_scale);
}

static void save(struct machine *machine, uint64_t reg, enum place place, uint64_t factored)
{
    struct saved saved = {place, (int32_t)scaled(machine, factored)};
    if (reg == REG_BP)
        machine->row.bp = saved;
    else if (reg == REG_RETURN)
        machine->row.return_address = saved;
}

static void restore(struct machine *machine, uint64_t reg)
{
    if (reg == REG_BP)
        machine->row.bp = machine->initial.bp;
    else if (reg == REG_RETURN)
        machine->row.return_address = machine->initial.return_address;
}

/* The linker's expression: each stub of 16 bytes has pushed a word from some offset on. */
static unsigned plt_push_offset(struct cursor expression)
{
    static const uint8_t start[] = {DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
    bool is_plt =
        cursor_left(&expression) > sizeof start && memcmp(expression.at, start, sizeof start) == 0;
    return is_plt ? expression.at[sizeof start] - (unsigned)DW_OP_lit0 : 0;
}

/* The only expressions that compilers emit are those of a realigned stack, based on rbp. */
static void run_expression(struct machine *machine, struct cursor *code, unsigned opcode)
{
    uint64_t reg = opcode == DW_CFA_def_cfa_expression ? 0 : cursor_uleb(code);
    struct cursor expression = take_part(code, cursor_uleb(code));
    if (opcode == DW_CFA_def_cfa_expression && plt_push_offset(expression)) {
        machine->row.cfa_register = REG_PLT;
        machine->row.cfa_offset = plt_push_offset(expression);
        return;
    }
    bool from_bp = cursor_fixed(&expression, 1) == DW_OP_breg6;
    int64_t offset = cursor_sleb(&expression);
    if (opcode == DW_CFA_def_cfa_expression) {
        from_bp &= cursor_fixed(&expression, 1) == DW_OP_deref && !cursor_left(&expression);
        machine->row.cfa_register = from_bp ? REG_REALIGNED : REG_UNKNOWN;
        machine->row.cfa_offset = offset;
    } else {
        from_bp &= opcode == DW_CFA_expression && offset == 0 && !cursor_left(&expression);
        save(machine, reg, from_bp ? AT_BP : ELSEWHERE, 0);
    }
}

static void run_register_opcode(struct machine *machine, struct cursor *code, unsigned opcode)
{
    uint64_t reg = cursor_uleb(code);
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        save(machine, reg, AT_CFA, cursor_leb128(code, opcode == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_restore_extended:
        restore(machine, reg);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        save(machine, reg, opcode == DW_CFA_undefined ? UNDEFINED : UNCHANGED, 0);
        break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        save(machine, reg, ELSEWHERE, cursor_uleb(code));
        break;
    case DW_CFA_def_cfa:
        machine->row.cfa_offset = (int64_t)cursor_uleb(code);
        machine->row.cfa_register = reg;
        break;
    case DW_CFA_def_cfa_sf:
        machine->row.cfa_offset = scaled(machine, cursor_leb128(code, true));
        machine->row.cfa_register = reg;
        break;
    case DW_CFA_def_cfa_register:
        machine->row.cfa_register = reg;
        break;
    default:
        code->failed = true;
    }
}

static void run_opcode(struct machine *machine, struct cursor *code, unsigned opcode)
{
    switch (opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            machine->code_scale * cursor_fixed(code, (size_t)1 << (opcode - DW_CFA_advance_loc1));
        break;
    case DW_CFA_remember_state:
        code->failed |= machine->remembered_count == ARRAY_SIZE(machine->remembered);
        if (!code->failed)
            machine->remembered[machine->remembered_count++] = machine->row;
        break;
    case DW_CFA_restore_state:
        code->failed |= machine->remembered_count == 0;
        if (!code->failed)
            machine->row = machine->remembered[--machine->remembered_count];
        break;
    case DW_CFA_def_cfa_offset:
        machine->row.cfa_offset = (int64_t)cursor_uleb(code);
        break;
    case DW_CFA_def_cfa_offset_sf:
        machine->row.cfa_offset = scaled(machine, cursor_leb128(code, true));
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        break;
    case DW_CFA_def_cfa_expression:
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        run_expression(machine, code, opcode);
        break;
    default:
        run_register_opcode(machine, code, opcode);
    }
}

static bool run_until(struct machine *machine, struct cursor *code, uint64_t pc)
{
    while (cursor_left(code) && machine->location <= pc) {
        unsigned opcode = (unsigned)cursor_fixed(code, 1);
        unsigned operand = opcode & 0x3f;
        if ((opcode & 0xc0) == DW_CFA_advance_loc)
            machine->location += machine->code_scale * operand;
        else if ((opcode & 0xc0) == DW_CFA_offset)
            save(machine, operand, AT_CFA, cursor_uleb(code));
        else if ((opcode & 0xc0) == DW_CFA_restore)
            restore(machine, operand);
        else
            run_opcode(machine, code, opcode);
    }
    return !code->failed;
}

static bool read_cie(struct machine *machine, struct cursor cursor)
{
    struct cursor cie = take_part(&cursor, cursor_fixed(&cursor, 4));
    cursor_take(&cie, 5); /* id and version */
    const char *augmentation = cursor_string(&cie);
    machine->code_scale = cursor_uleb(&cie);
    machine->data_scale = cursor_sleb(&cie);
    if (cursor_uleb(&cie) != REG_RETURN || augmentation[0] != 'z')
        return false;

    struct cursor data = take_part(&cie, cursor_uleb(&cie));
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            machine->address_encoding = (unsigned)cursor_fixed(&data, 1);
        else if (*letter == 'P')
            read_encoded(&data, (unsigned)cursor_fixed(&data, 1));
        else if (*letter == 'L')
            cursor_take(&data, 1);
        else if (*letter == 'S')
            machine->is_signal = true;
    }
    bool valid = !data.failed && run_until(machine, &cie, UINT64_MAX);
    machine->initial = machine->row;
    return valid && (machine->address_encoding & 0x70) == DW_EH_PE_pcrel;
}

/* The image offset of the last FDE that starts at or before `pc`; 0 if there is none. */
static uint64_t find_fde(const struct unwind_image *image, uint64_t pc, uint64_t *function)
{
    struct cursor header = image_at(image, image->header_offset + 1);
    unsigned frame_encoding = (unsigned)cursor_fixed(&header, 1);
    unsigned count_encoding = (unsigned)cursor_fixed(&header, 1);
    if (cursor_fixed(&header, 1) != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return 0;
    read_encoded(&header, frame_encoding);
    uint64_t count = (uint64_t)read_encoded(&header, count_encoding);
    int32_t entry[2]; /* function and FDE, both from the header */
    if (count > cursor_left(&header) / sizeof entry)
        return 0;

    uint64_t found = 0;
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        memcpy(entry, header.at + middle * sizeof entry, sizeof entry);
        if (entry[0] > (int64_t)(pc - image->header_offset)) {
            high = middle;
        } else {
            found = image->header_offset + (uint64_t)entry[1];
            *function = image->header_offset + (uint64_t)entry[0];
            low = middle + 1;
        }
    }
    return found;
}

static struct unwind_rule rule_of(const struct row *row)
{
    struct unwind_rule rule = {(int32_t)row->cfa_offset, 0, UNWIND_OTHER};
    if (row->return_address.place == UNDEFINED)
        return (struct unwind_rule){UNWIND_OUTERMOST, .kind = UNWIND_END};
    if (row->return_address.place != AT_CFA || row->return_address.offset != -8 ||
        rule.cfa_offset != row->cfa_offset)
        return rule;

    if (row->bp.place == AT_CFA)
        rule.bp_offset = (int16_t)row->bp.offset;
    bool plain_bp =
        row->bp.place == UNCHANGED || (row->bp.place == AT_CFA && rule.bp_offset == row->bp.offset);
    /* gcc does not say that the end of a realigned frame has restored rbp. */
    if (row->cfa_register == REG_SP &&
        (plain_bp || (row->bp.place == AT_BP && rule.cfa_offset == 8)))
        rule.kind = UNWIND_FROM_SP;
    else if (row->cfa_register == REG_R10)
        rule.kind = UNWIND_FROM_R10;
    else if (row->cfa_register == REG_BP && plain_bp)
        rule.kind = UNWIND_FROM_BP;
    else if (row->cfa_register == REG_REALIGNED && row->bp.place == AT_BP)
        rule.kind = UNWIND_REALIGNED;
    return rule;
}

/* Leaves the machine at the function's start and returns 0, or says why there is no rule. */
static enum unwind_kind open_fde(const struct unwind_image *image, uint64_t fde_offset, uint64_t pc,
                                 struct machine *machine, struct cursor *fde)
{
    if (!fde_offset)
        return UNWIND_END;
    struct cursor cursor = image_at(image, fde_offset);
    *fde = take_part(&cursor, cursor_fixed(&cursor, 4));
    *machine = (struct machine){.row.cfa_register = REG_UNKNOWN};
    if (!read_cie(machine, image_at(image, fde_offset + 4 - cursor_fixed(fde, 4))))
        return UNWIND_OTHER;
    machine->location = fde_offset + 8 + (uint64_t)read_encoded(fde, machine->address_encoding);
    bool covers = pc - machine->location < (uint64_t)read_encoded(fde, machine->address_encoding);
    return covers ? 0 : UNWIND_END;
}

uint64_t cfi_find_entry(const struct unwind_image *image, uint64_t pc, uint64_t *function)
{
    struct machine machine;
    struct cursor fde;
    uint64_t fde_offset = find_fde(image, pc, function);
    return open_fde(image, fde_offset, pc, &machine, &fde) == UNWIND_END ? 0 : fde_offset;
}

struct unwind_rule cfi_rule(const struct unwind_image *image, uint64_t pc)
{
    struct machine machine;
    struct cursor fde;
    enum unwind_kind failure =
        open_fde(image, find_fde(image, pc, &(uint64_t){0}), pc, &machine, &fde);
    if (failure == UNWIND_END && image->is_glibc)
        return (struct unwind_rule){UNWIND_NO_DATA_IN_GLIBC, .kind = UNWIND_END};
    if (failure)
        return (struct unwind_rule){.kind = (uint16_t)failure};
    if (machine.is_signal)
        return (struct unwind_rule){.kind = UNWIND_SIGNAL};
    cursor_take(&fde, cursor_uleb(&fde));
    if (!run_until(&machine, &fde, pc))
        return (struct unwind_rule){.kind = UNWIND_OTHER};
    if (machine.row.cfa_register == REG_PLT) {
        machine.row.cfa_register = REG_SP;
        machine.row.cfa_offset = (int64_t)(pc % 16) >= machine.row.cfa_offset ? 16 : 8;
    }
    return rule_of(&machine.row);
}

/* In .debug_frame, a CIE has no augmentation data. */
static bool read_debug_cie(struct machine *machine, struct cursor cie)
{
    uint64_t version = cursor_fixed(&cie, 1);
    const char *augmentation = cursor_string(&cie);
    if (version >= 4)
        cursor_take(&cie, 2); /* the sizes of an address and of a segment selector */
    machine->code_scale = cursor_uleb(&cie);
    machine->data_scale = cursor_sleb(&cie);
    bool valid =
        cursor_uleb(&cie) == REG_RETURN && !*augmentation && run_until(machine, &cie, UINT64_MAX);
    machine->initial = machine->row;
    return valid;
}

struct unwind_rule cfi_debug_rule(const struct debug_frame *frames, uint64_t address)
{
    struct unwind_rule none = {UNWIND_NO_DATA, .kind = UNWIND_END};
    struct debug_frame_entry entry;
    struct machine machine = {.row.cfa_register = REG_UNKNOWN};
    if (!debug_frame_find(frames, address, &entry) || !read_debug_cie(&machine, entry.cie))
        return none;
    machine.location = entry.start;
    if (!run_until(&machine, &entry.instructions, address))
        return none;
    struct unwind_rule rule = rule_of(&machine.row);
    return rule.kind == UNWIND_OTHER ? none : rule;
}
