/* Why a module's frames have less than its debug information should give. */
#ifndef COMMON_DEBUG_LOSS_H
#define COMMON_DEBUG_LOSS_H

/* From the mildest to the worst. */
enum debug_loss { DEBUG_LOSS_NONE, DEBUG_LOSS_SPLIT, DEBUG_LOSS_SHARED, DEBUG_LOSS_DAMAGE };

/* For the user, to follow "some frames of MODULE ". */
static inline const char *debug_loss_text(enum debug_loss loss)
{
    if (loss == DEBUG_LOSS_SPLIT)
        return "were named without their inlined calls: its .dwo or .dwp files were missing, "
               "damaged or of another build";
    if (loss == DEBUG_LOSS_SHARED)
        return "were named without some inlined calls: the file that its .gnu_debugaltlink names "
               "was missing, damaged or of another build";
    return "got no lines: its debug information was cut short or could not be read";
}

#endif
