#include "decode/symbols/spellings.h"

#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

static void put(struct spelling_sink sink, unsigned depth, enum spelling_kind kind,
                const char *text)
{
    if (text && *text)
        sink.take(sink.context, depth, kind, text);
}

void spell_inlined(struct spelling_sink sink, unsigned depth, const char *declared_name)
{
    put(sink, depth, SPELLING_SYMBOL, declared_name);
}

void spell_function(struct spelling_sink sink, unsigned depth, const char *symbol)
{
    char *unversioned = symbol ? strndup(symbol, strcspn(symbol, "@")) : NULL;
    if (!unversioned)
        return;
    put(sink, depth, SPELLING_SYMBOL, symbol);
    if (strcmp(symbol, unversioned) != 0)
        put(sink, depth, SPELLING_SYMBOL, unversioned);
    char *whole = cplus_demangle(unversioned, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    put(sink, depth, SPELLING_FUNCTION, whole ? whole : unversioned);
    free(whole);
    free(unversioned);
}

void spell_source(struct spelling_sink sink, unsigned depth, const char *path, unsigned line)
{
    if (!path)
        return;
    char place[NAME_MAX + 16];
    snprintf(place, sizeof place, "%.*s:%u", NAME_MAX, basename(path), line);
    put(sink, depth, SPELLING_SOURCE, path);
    put(sink, depth, SPELLING_LINE, place);
}

static const char *soname_of(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        GElf_Dyn entry;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            if (entry.d_tag == DT_SONAME)
                return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
        }
    }
    return NULL;
}

void spell_module(struct spelling_sink sink, unsigned depth, const char *path, int fd, Elf *elf)
{
    put(sink, depth, SPELLING_MODULE, path);
    char link[32];
    char other[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, other, sizeof other - 1) > 0 && strcmp(other, path) != 0)
        put(sink, depth, SPELLING_MODULE, other);
    const char *soname = soname_of(elf);
    if (soname && strcmp(soname, basename(path)) != 0) {
        snprintf(other, sizeof other, "%.*s%s", (int)(basename(path) - path), path, soname);
        put(sink, depth, SPELLING_MODULE, other);
    }
}
