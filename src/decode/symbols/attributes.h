/* The attributes of an entry itself, without those that it inherits. */
#ifndef DECODE_SYMBOLS_ATTRIBUTES_H
#define DECODE_SYMBOLS_ATTRIBUTES_H

#include <elfutils/libdw.h>

/* NULL if it has none. */
static inline const char *attribute_text(Dwarf_Die *die, unsigned name)
{
    return dwarf_formstring(dwarf_attr(die, name, &(Dwarf_Attribute){0}));
}

/* 0 if it has none. */
static inline Dwarf_Word attribute_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &(Dwarf_Attribute){0}), &value);
    return value;
}

#endif
