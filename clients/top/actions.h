/* What the keys do. Each may count on the abilities that its row in the key table asks for. */
#ifndef CLIENTS_TOP_ACTIONS_H
#define CLIENTS_TOP_ACTIONS_H

#include "clients/top/top.h"

typedef void action(struct top *top, struct press press);

action action_move, action_go_back, action_choose_tab, action_sort, action_filter, action_group,
    action_tree, action_flame, action_pause, action_mark, action_record, action_classes,
    action_heapshot, action_export, action_sessions, action_processes, action_warnings, action_quit;

#endif
