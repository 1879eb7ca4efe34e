#ifndef CLIENTS_TOP_TABS_H
#define CLIENTS_TOP_TABS_H

#include "clients/top/top.h"

/* Ended by an empty one. */
extern const struct tab tabs_table[];

/* The first of that name, in any case; NULL if there is none. */
const struct tab *tabs_find(const char *name);

/* Accepts NULL. */
int tabs_check_name(const char *name, struct error *error);
/* The name of the class that fills the tab; NULL if there is none. */
const char *tabs_class_name(const struct tab *tab);

#endif
