tapline-symbols(7)

# NAME

tapline-symbols - getting function names, lines and inlined frames

# DESCRIPTION

A _module_ is a program or a shared library. A frame is recorded as a module and
an offset in it, and shows as _module_*+0x*_offset_ until symbols give it a
name. A symbol table gives the names of functions. Debug information (DWARF,
from the compiler's *-g*) also gives files, lines and inlined frames.

Recordings and stored sessions keep the symbols that were found while the
program ran. They also keep each module's path and its _build id_, the hash by
which the linker names a build. *readelf -n* _FILE_ shows it.

# WHERE TAPLINE LOOKS

Without any option, Tapline reads symbols from:

- the module's own file;
- _/usr/lib/debug/.build-id_, where a distribution's debug packages put them;
- the file that the module's *.gnu_debuglink* names: beside the module, in the
  folder _.debug_ there, or under _/usr/lib/debug_.

# SEE ALSO

*tapline*(1), *taplined*(1), *tapline-file*(5), *objcopy*(1)
