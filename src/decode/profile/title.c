/* Keeps the latest title of the process in its row. */
#include "decode/profile/labels.h"
#include "decode/profile/process.h"

static void apply(struct profile *profile, void *state, const struct event *event)
{
    (void)state;
    profile->process->row.title = labels_add_event(profile, event);
}

static void keep_labels(struct profile *profile, void *state)
{
    (void)state;
    labels_keep(profile, &profile->process->row.title);
}

static const struct table_info no_tables[] = {{0}};

const struct part title_part = {1,           no_tables,      EVENT_TITLE,
                                EVENT_TITLE, .apply = apply, .keep_labels = keep_labels};
