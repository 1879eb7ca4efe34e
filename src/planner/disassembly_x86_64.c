#include "planner/disassembly.h"

#include "common/macros.h"

#include <capstone/capstone.h>
#include <string.h>

enum { FILTER_BITS = 1 << 16, SHORT_REACH = 129, RESULT_REGISTER = 7 };

/* Those that a call may change: the six of the arguments, that of the result, and two more. */
static const x86_reg registers[][5] = {
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
};

static csh disassembler;

/* From 1, or 0 for another. */
static uint8_t number_of(unsigned name)
{
    for (size_t i = 0; name != X86_REG_INVALID && i < ARRAY_SIZE(registers); i++) {
        for (size_t part = 0; part < ARRAY_SIZE(*registers); part++) {
            if (registers[i][part] == name)
                return (uint8_t)(i + 1);
        }
    }
    return 0;
}

static unsigned bits_of(const cs_regs names, size_t count)
{
    unsigned bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= 1U << number_of(names[i]) >> 1;
    return bits;
}

static enum flow flow_of(const cs_insn *code)
{
    if (code->id == X86_INS_JMP)
        return FLOW_JUMP;
    if (cs_insn_group(disassembler, code, CS_GRP_CALL))
        return FLOW_CALL;
    if (cs_insn_group(disassembler, code, CS_GRP_RET))
        return FLOW_RETURN;
    if (cs_insn_group(disassembler, code, CS_GRP_JUMP) ||
        cs_insn_group(disassembler, code, CS_GRP_BRANCH_RELATIVE))
        return FLOW_BRANCH;
    bool traps = code->id == X86_INS_UD2 || code->id == X86_INS_INT3 || code->id == X86_INS_HLT;
    return traps ? FLOW_TRAP : FLOW_ON;
}

/* By the operand's position, since Capstone 4 takes some stores for loads. */
static void read_memory_operand(const cs_insn *code, size_t index, struct instruction *out)
{
    const cs_x86 *detail = &code->detail->x86;
    const x86_op_mem *memory = &detail->operands[index].mem;
    if (memory->base == X86_REG_RIP) {
        out->data = out->end + (uint64_t)memory->disp;
        out->relative_at = detail->encoding.disp_offset;
    } else if (memory->base == X86_REG_INVALID &&
               (memory->segment != X86_REG_FS || memory->disp < 0)) {
        out->data = (uint64_t)memory->disp;
    }
    if (code->id == X86_INS_LEA || out->is_padding)
        return;
    bool only_reads = out->flow != FLOW_ON || code->id == X86_INS_CMP || code->id == X86_INS_TEST ||
                      code->id == X86_INS_PUSH || code->id == X86_INS_BT ||
                      (detail->op_count == 1 && !(detail->operands[0].access & CS_AC_WRITE));
    out->writes = (index == 0 && !only_reads) || code->id == X86_INS_XCHG;
    out->reads = !out->writes || !strstr(code->mnemonic, "mov");
    out->writes_by_pointer =
        out->writes && !out->data && memory->base != X86_REG_RSP && memory->base != X86_REG_RBP;
}

static void read_registers(const cs_insn *code, struct instruction *out)
{
    const cs_x86 *detail = &code->detail->x86;
    const cs_x86_op *operands = detail->operands;
    cs_regs read;
    cs_regs written;
    uint8_t read_count;
    uint8_t written_count;
    require(cs_regs_access(disassembler, code, read, &read_count, written, &written_count) ==
            CS_ERR_OK);
    bool sets_register = detail->op_count == 2 && operands[0].type == X86_OP_REG;
    bool has_two = sets_register && operands[1].type == X86_OP_REG;
    bool zeroes = has_two && code->id == X86_INS_XOR && operands[0].reg == operands[1].reg;
    unsigned all_arguments = (1U << ARGUMENT_COUNT) - 1;
    unsigned written_bits = bits_of(written, written_count);
    out->arguments_read = zeroes ? 0 : (uint8_t)(bits_of(read, read_count) & all_arguments);
    out->arguments_written = (uint8_t)(written_bits & all_arguments);
    if (out->flow == FLOW_CALL || written_bits >> (RESULT_REGISTER - 1) & 1)
        out->result = zeroes ? RESULT_ZEROED : RESULT_SET;
    if (sets_register && (zeroes || code->id == X86_INS_MOV || code->id == X86_INS_LEA))
        out->set_register = number_of(operands[0].reg);
    if (has_two && code->id == X86_INS_MOV && operands[0].size == sizeof(uint64_t))
        out->copy_from = number_of(operands[1].reg);
    out->only_sets_registers = out->set_register || out->is_landing_pad || code->id == X86_INS_NOP;
}

static bool decode(const struct executable *executable, uint64_t address, struct instruction *out)
{
    static cs_insn *code;
    if (!code)
        require(cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler) == CS_ERR_OK &&
                cs_option(disassembler, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK &&
                (code = cs_malloc(disassembler)));
    size_t size;
    const uint8_t *bytes = executable_bytes(executable, address, &size);
    *out = (struct instruction){address, .end = address};
    if (!bytes || !code || !cs_disasm_iter(disassembler, &bytes, &size, &out->end, code))
        return false;
    out->flow = flow_of(code);
    out->is_padding = code->id == X86_INS_NOP || code->id == X86_INS_INT3;
    out->is_landing_pad = code->id == X86_INS_ENDBR64;
    const cs_x86 *detail = &code->detail->x86;
    for (size_t i = 0; i < detail->op_count; i++) {
        const cs_x86_op *operand = &detail->operands[i];
        if (operand->type == X86_OP_MEM)
            read_memory_operand(code, i, out);
        else if (operand->type == X86_OP_IMM && out->flow >= FLOW_BRANCH && out->flow <= FLOW_JUMP)
            out->target = (uint64_t)operand->imm;
        else if (operand->type == X86_OP_IMM && code->id == X86_INS_MOV && !out->data &&
                 elf64_getehdr(executable->elf)->e_type == ET_EXEC &&
                 executable_rights(executable, (uint64_t)operand->imm))
            out->data = (uint64_t)operand->imm;
    }
    read_registers(code, out);
    return true;
}

/* Capstone takes about a microsecond, and most instructions are looked at several times. */
bool disassembly_read(const struct executable *executable, uint64_t address,
                      struct instruction *out)
{
    static struct array decoded;
    static struct map numbers; /* by address: the index in that, plus one */
    uint64_t number = map_get(&numbers, address);
    if (number)
        *out = *ARRAY_AT(&decoded, struct instruction, number - 1);
    else if (decode(executable, address, out))
        require(array_append(&decoded, sizeof *out, out, 1) &&
                map_put(&numbers, address, decoded.count));
    else
        return false;
    return true;
}

static bool is_short_branch(uint8_t opcode)
{
    return opcode == 0xeb || (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0;
}

bool disassembly_may_branch(const struct executable *executable, uint64_t place, uint64_t named)
{
    size_t size;
    const uint8_t *bytes = executable_bytes(executable, place - 2, &size);
    if (size < 3)
        return false;
    if (is_short_branch(bytes[1]) && place + 1 + (uint64_t)(int8_t)bytes[2] == named)
        return true;
    int32_t distance = 0;
    memcpy(&distance, bytes + 2, MIN(size - 2, sizeof distance));
    return place + sizeof distance + (uint64_t)distance == named &&
           (bytes[1] == 0xe8 || bytes[1] == 0xe9 ||
            (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80));
}

enum { MODRM_ADDRESSING = 0xc7, MODRM_RIP_RELATIVE = 0x05 };

/* A distance counts from the instruction's end, and an immediate may lie in between. */
static const unsigned immediates[] = {0, 1, 2, 4};

struct mention_search {
    const struct map *watched;
    mention_taker *take;
    void *context;
    uint8_t filter[FILTER_BITS]; /* spares nearly all places a look at the map */
};

static void try_mention(struct mention_search *search, uint64_t place, uint64_t named)
{
    if (named && map_get(search->watched, named))
        search->take(search->context, place, named);
}

static void find_short_branches(const struct executable *executable, struct code_range code,
                                uint64_t named, struct mention_search *search)
{
    uint64_t end = MIN(named + SHORT_REACH, code.end);
    for (uint64_t place = MAX(named - SHORT_REACH, code.start + 1); place < end; place++) {
        size_t size;
        const uint8_t *bytes = executable_bytes(executable, place - 1, &size);
        if (size >= 2 && is_short_branch(bytes[0]) &&
            place + 1 + (uint64_t)(int8_t)bytes[1] == named)
            search->take(search->context, place, named);
    }
}

static void find_fields(const struct executable *executable, struct code_range code,
                        struct mention_search *search)
{
    size_t size;
    const uint8_t *bytes = executable_bytes(executable, code.start, &size);
    for (size_t at = 0; at + sizeof(int32_t) <= size; at++) {
        int32_t field;
        memcpy(&field, bytes + at, sizeof field);
        uint64_t place = code.start + at;
        uint64_t named = place + sizeof field + (uint64_t)field;
        if (UNLIKELY(search->filter[(uint64_t)field % FILTER_BITS]))
            try_mention(search, place, (uint64_t)field);
        if (LIKELY(!search->filter[named % FILTER_BITS]))
            continue;
        /* Else each call of a function would seem to mention the bytes after its first. */
        bool is_operand = at && (bytes[at - 1] & MODRM_ADDRESSING) == MODRM_RIP_RELATIVE;
        for (size_t i = 0; i < (is_operand ? ARRAY_SIZE(immediates) : 1); i++)
            try_mention(search, place, named + immediates[i]);
    }
}

void disassembly_find_mentions(const struct executable *executable, const struct map *watched,
                               mention_taker *take, void *context)
{
    static struct mention_search search;
    search = (struct mention_search){watched, take, .context = context};
    ENTRY_EACH (watched, entry) {
        for (size_t i = 0; i < ARRAY_SIZE(immediates); i++)
            search.filter[(entry->key - immediates[i]) % FILTER_BITS] = true;
    }
    for (size_t i = 0; watched->count && i < executable->segment_count; i++) {
        const Elf64_Phdr *segment = &executable->segments[i];
        struct code_range code = {segment->p_vaddr, .end = segment->p_vaddr + segment->p_filesz};
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        ENTRY_EACH (watched, entry)
            find_short_branches(executable, code, entry->key, &search);
        find_fields(executable, code, &search);
    }
}
