#include "common/unwind/instruction_x86_64.h"

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/*
 * What follows each opcode. m: ModRM. M: that and a byte. Z: that and 2 or 4 bytes. t and T: as M
 * and Z for a test, else as m. b, w, d, q: 1, 2, 4 and 8 bytes. z: 2 or 4. v: 2, 4 or 8. Also
 * p: it is a prefix. x: it is invalid, or handled apart.
 */
static const char plain[] = "mmmmbzxxmmmmbzxx"
                            "mmmmbzxxmmmmbzxx"
                            "mmmmbzpxmmmmbzpx"
                            "mmmmbzpxmmmmbzpx"
                            "pppppppppppppppp"
                            "................"
                            "xxxmppppzZbM...."
                            "bbbbbbbbbbbbbbbb"
                            "MZxMmmmmmmmmmmmm"
                            "..........x....."
                            "qqqq....bz......"
                            "bbbbbbbbvvvvvvvv"
                            "MMw.xxMZx.xx.bxx"
                            "mmmmxxx.mmmmmmmm"
                            "bbbbbbbbddxb...."
                            "pxpp..tT......mm";
static const char escaped[] = "mmmmx.xxxxxxxmxx"
                              "mmmmmmmmmmmmmmmm"
                              "xxxxxxxxmmmmmmmm"
                              "x.x.xxxxxxxxxxxx"
                              "mmmmmmmmmmmmmmmm"
                              "mmmmmmmmmmmmmmmm"
                              "mmmmmmmmmmmmmmmm"
                              "MMMMmmm.mmmmmmmm"
                              "dddddddddddddddd"
                              "mmmmmmmmmmmmmmmm"
                              "xx.mMmxxxxxmMmmm"
                              "mmmmmmmmmxMmmmmm"
                              "mmMmMMMm........"
                              "mmmmmmmmmmmmmmmm"
                              "mmmmmmmmmmmmmmmm"
                              "mmmmmmmmmmmmmmmx";

static unsigned read_byte(struct cursor *code)
{
    return (unsigned)cursor_fixed(code, 1);
}

static int64_t read_signed(struct cursor *code, size_t size)
{
    unsigned unused = 64 - 8 * (unsigned)size;
    return size ? (int64_t)(cursor_fixed(code, size) << unused) >> unused : 0;
}

static void read_operands(struct cursor *code, unsigned rex, struct instruction *out)
{
    unsigned modrm = read_byte(code);
    unsigned mode = modrm >> 6;
    unsigned low = modrm & 7;
    unsigned high = rex & REX_B ? 8 : 0;
    out->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
    if (mode == 3) {
        out->other = low | high;
        return;
    }
    bool has_index = false;
    if (low == INSTRUCTION_SP) {
        unsigned sib = read_byte(code);
        has_index = (sib >> 3 & 7) != INSTRUCTION_SP || rex & REX_X;
        low = sib & 7;
    }
    bool has_base = mode || low != INSTRUCTION_BP;
    out->displacement = read_signed(code, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
    out->base = has_base && !has_index ? low | high : INSTRUCTION_NO_REGISTER;
}

/* Reads the rest of an opcode that begins with `first`, and gives its letter from the tables. */
static char read_opcode(struct cursor *code, unsigned first, struct instruction *out)
{
    enum { ESCAPE = 0x0f, EVEX = 0x62, LONG_VEX = 0xc4, SHORT_VEX = 0xc5 };
    out->opcode = first;
    if (first != ESCAPE && first != EVEX && first != LONG_VEX && first != SHORT_VEX)
        return plain[first];
    unsigned second = read_byte(code);
    if (first == ESCAPE && second != 0x38 && second != 0x3a) {
        out->opcode = INSTRUCTION_ESCAPED + second;
        return escaped[second];
    }
    unsigned map = first == ESCAPE ? (second == 0x38 ? 2 : 3) : first == SHORT_VEX ? 1 : second & 7;
    cursor_take(code, first == EVEX ? 2 : first == LONG_VEX);
    unsigned last = read_byte(code);
    out->opcode = INSTRUCTION_VECTOR;
    return (char)(map == 1 ? escaped[last] : map == 3 ? 'M' : 'm');
}

static size_t immediate_size(char form, bool is_short, const struct instruction *instruction)
{
    size_t operand_size = is_short && !instruction->is_wide ? 2 : 4;
    bool is_test = (instruction->reg & 7) < 2;
    switch (form) {
    case 'M':
    case 'b':
        return 1;
    case 'Z':
    case 'z':
        return operand_size;
    case 't':
        return is_test;
    case 'T':
        return is_test ? operand_size : 0;
    case 'v':
        return instruction->is_wide ? 8 : operand_size;
    default:
        return form == 'w' ? 2 : form == 'd' ? 4 : form == 'q' ? 8 : 0;
    }
}

bool instruction_read(struct cursor *code, struct instruction *out)
{
    unsigned rex = 0;
    bool is_short = false;
    unsigned first;
    while (plain[first = read_byte(code)] == 'p') {
        rex = first >> 4 == 4 ? first : 0;
        is_short |= first == 0x66;
    }
    *out = (struct instruction){.is_wide = rex & REX_W,
                                .reg = (first & 7) | (rex & REX_B ? 8 : 0),
                                .other = INSTRUCTION_NO_REGISTER,
                                .base = INSTRUCTION_NO_REGISTER};
    char form = read_opcode(code, first, out);
    if (strchr("mMZtT", form))
        read_operands(code, rex, out);
    out->immediate = read_signed(code, immediate_size(form, is_short, out));
    return form != 'x' && !code->failed;
}
