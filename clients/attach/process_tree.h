/*
 * The descendants that `attach --tree` takes. A process that has joined follows its new children by
 * itself, so the walk is over when a fresh list of the processes shows no other to take.
 */
#ifndef CLIENTS_ATTACH_PROCESS_TREE_H
#define CLIENTS_ATTACH_PROCESS_TREE_H

#include "clients/cli/launch.h"
#include "common/array.h"

struct process_tree {
    struct array members; /* the root first, and each other after its parent */
};

/* Before the root joins, since a child is no longer found once its parent has ended. */
int process_tree_init(struct process_tree *tree, pid_t root, struct error *error);
void process_tree_deinit(struct process_tree *tree);

/* Once the root has joined. `findings` is as for join_run. A refusal is no error. */
int process_tree_take(struct process_tree *tree, const struct launch *launch, struct error *error,
                      cJSON *findings);

/* Adds the lists "taken" and "not_taken". `running` has the sessions that run.running gives. */
void process_tree_describe(const struct process_tree *tree, const cJSON *running, cJSON *out);

#endif
