#ifndef DECODE_REPORT_EXPORT_ASSET_H
#define DECODE_REPORT_EXPORT_ASSET_H

/*
 * Defines `name` as the text of a file in assets/. The build makes the objects depend on those.
 * The label is global, because link-time optimisation may put it and its users in different
 * objects.
 */
#define ASSET(name, file)                                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name                    \
            ": .incbin \"src/decode/report/export/assets/" file "\"\n"                             \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] __attribute__((visibility("hidden")))

#endif
