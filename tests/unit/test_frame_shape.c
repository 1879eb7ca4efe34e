/* What is read from machine code alone, against the unwind data of the compiler that built libc. */
#include "common/unwind/cfi_x86_64.h"
#include "common/unwind/frame_exit.h"
#include "common/unwind/instruction_x86_64.h"
#include "unit.h"

#include <link.h>

static struct unwind_image libc;
static uint64_t text_start, text_end; /* from the image's start */

static int find_libc(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!strstr(module->dlpi_name, "/libc.so"))
        return 0;
    libc.start = (const uint8_t *)module->dlpi_addr;
    for (const Elf64_Phdr *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++) {
        if (part->p_type == PT_GNU_EH_FRAME)
            libc.header_offset = part->p_vaddr;
        if (part->p_type == PT_LOAD)
            libc.size = part->p_vaddr + part->p_memsz;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            text_start = part->p_vaddr, text_end = libc.size;
    }
    return 1;
}

static bool read_text(void *unused, uint64_t address, void *out, size_t size)
{
    (void)unused;
    bool is_inside = address >= text_start && address < text_end && size <= text_end - address;
    return is_inside && memcpy(out, libc.start + address, size);
}

static struct code_place place_of(void *unused, uint64_t address, bool is_expected)
{
    (void)unused, (void)is_expected;
    return (struct code_place){
        address >= text_start && address < text_end ? CODE_WITHOUT_DATA : CODE_NONE, 1};
}

static const struct code_reader reader = {read_text, place_of, NULL};

struct tally {
    size_t all, right, wrong;
};

static void compare(struct tally *tally, uint64_t pc, bool is_interrupted)
{
    struct unwind_rule rule = cfi_rule(&libc, pc - !is_interrupted);
    if (rule.kind != UNWIND_FROM_SP)
        return;
    union frame_shape shape = frame_shape_find(&reader, pc, is_interrupted);
    tally->all++;
    if (shape.kind == SHAPE_UNKNOWN)
        return;
    /* Between a push and the first change, or after the pop, either place has rbp. */
    bool is_right = shape.size == rule.cfa_offset &&
                    (shape.fp_offset == rule.bp_offset || (is_interrupted && !shape.fp_offset));
    tally->right += is_right;
    tally->wrong += !is_right;
}

static void check(struct tally tally)
{
    /* The rest never returns, or leaves by an indirect jump. */
    assert_in_range(tally.right, tally.all * 3 / 4 + 1, tally.all);
    /* Some of libc's assembly has wrong tables, and some of its calls never return. */
    assert_in_range(tally.wrong, 0, tally.all / 500);
}

TEST(shapes_agree_with_unwind_data)
{
    assert_int_equal(dl_iterate_phdr(find_libc, NULL), 1);
    struct tally returns = {0};
    struct tally interruptions = {0};
    size_t count = 0;
    uint64_t function;
    for (uint64_t pc = text_start; pc < text_end; pc++) {
        if (!cfi_find_entry(&libc, pc, &function) || function != pc)
            continue;
        struct cursor code = {libc.start + pc, libc.start + text_end, false};
        for (struct instruction one;
             cfi_find_entry(&libc, pc, &function) && instruction_read(&code, &one);) {
            if (count++ % 7 == 0 && one.opcode != 0x90 && one.opcode != INSTRUCTION_ESCAPED + 0x1f)
                compare(&interruptions, pc, true);
            pc = (uint64_t)(code.at - libc.start);
            if (one.opcode == 0xe8 || (one.opcode == 0xff && one.reg == 2)) {
                assert_int_not_equal(code_call_target(&reader, pc), 0);
                compare(&returns, pc, false);
            }
        }
    }
    check(returns);
    check(interruptions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shapes_agree_with_unwind_data)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
