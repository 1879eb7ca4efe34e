/* The forms of C++'s new and delete. */
#ifndef PROTOCOL_OPERATORS_H
#define PROTOCOL_OPERATORS_H

/* Mangled name, and for new, whether the second argument is an alignment. */
#define NEW_FORMS(X)                                                                               \
    X(_Znwm, false)                                                                                \
    X(_Znam, false)                                                                                \
    X(_ZnwmRKSt9nothrow_t, false)                                                                  \
    X(_ZnamRKSt9nothrow_t, false)                                                                  \
    X(_ZnwmSt11align_val_t, true)                                                                  \
    X(_ZnamSt11align_val_t, true)                                                                  \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, true)                                                    \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define DELETE_FORMS(X)                                                                            \
    X(_ZdlPv, )                                                                                    \
    X(_ZdaPv, )                                                                                    \
    X(_ZdlPvm, )                                                                                   \
    X(_ZdaPvm, )                                                                                   \
    X(_ZdlPvRKSt9nothrow_t, )                                                                      \
    X(_ZdaPvRKSt9nothrow_t, )                                                                      \
    X(_ZdlPvSt11align_val_t, )                                                                     \
    X(_ZdaPvSt11align_val_t, )                                                                     \
    X(_ZdlPvmSt11align_val_t, )                                                                    \
    X(_ZdaPvmSt11align_val_t, )                                                                    \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, )                                                       \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, )

#endif
