#include "decode/query/wrappers.h"

#include "common/macros.h"
#include "common/strings.h"

#include <fnmatch.h>
#include <string.h>

/* Listed, not guessed from "alloc" in a name: that would hide the program's own functions. */
/* clang-format off */
static const char *const patterns[] = {
    /* C libraries and the usual checked forms */
    "malloc", "calloc", "realloc", "reallocarray", "strdup", "strndup", "wcsdup", "__strdup",
    "__strndup", "__GI___strdup", "__GI___strndup", "*asprintf", "__*asprintf_*", "_obstack_*",
    "x[mc]alloc", "xzalloc", "xrealloc", "xreallocarray", "xmallocarray", "xn[mr]*alloc",
    "x2*realloc", "xstrdup", "xstrndup", "xmemdup", "e[mc]alloc", "erealloc", "safe_[mc]alloc",
    "safe_realloc", "checked_[mc]alloc", "checked_realloc",
    /* C++ */
    "operator new*", "std::*", "__gnu_cxx::*", "__cxa_allocate_exception", "__gthread_*",
    /* Rust */
    "alloc::*", "<alloc::*", "core::*", "<core::*", "<std::*", "<* as alloc::*", "hashbrown::*",
    "__rust_*alloc*", "__rdl_*", "__rg_*", "__rustc::*",
    /* GLib, OpenSSL, CPython, SQLite, Redis, nginx, Perl, Ruby */
    "g_malloc*", "g_realloc*", "g_try_*alloc*", "g_slice_alloc*", "g_strdup*", "g_strndup",
    "g_memdup*", "monoeg_*alloc*", "CRYPTO_*alloc", "PyMem_*alloc", "_PyMem_*alloc",
    "PyObject_*alloc", "_PyObject_*alloc", "sqlite3Malloc*", "sqlite3Mem*alloc", "sqlite3Realloc",
    "sqlite3_*alloc", "sqlite3_*alloc64", "sqlite3DbMalloc*", "sqlite3DbRealloc*", "z[mc]alloc*",
    "zrealloc*", "ztry*alloc*", "zstrdup", "ngx_alloc", "ngx_calloc", "ngx_memalign",
    "Perl_safesys*alloc", "ruby_x*alloc*",
};
/* clang-format on */

bool wrappers_has_function(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
        bool may_match = patterns[i][0] == function[0] || patterns[i][0] == '*';
        if (may_match && fnmatch(patterns[i], function, 0) == 0)
            return true;
    }
    return false;
}

bool wrappers_has_file(const char *file)
{
    return strstr(file, "/include/c++/") || string_starts_with(file, "/rustc/");
}
