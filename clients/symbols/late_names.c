#include "clients/symbols/late_names.h"

#include "decode/names/module_symbols.h"
#include "decode/profile/process.h"
#include "decode/profile/texts.h"
#include "decode/query/renaming.h"

#include <stdlib.h>

/* A heapshot of this size is analysed in some 20 ms. */
enum { MAX_HURRIED_OBJECTS = 200000 };

void late_names_deinit(struct late_names *names)
{
    symbol_reader_stop(&names->reader);
    MAP_EACH (&names->files, entry) {
        if (entry->value)
            debug_files_close((struct debug_files *)entry->value);
        free((void *)entry->value);
    }
    map_deinit(&names->files);
    map_deinit(&names->asked);
    added_symbols_deinit(&names->added);
}

static struct debug_module describe(const struct profile *profile, const struct module_row *module)
{
    return (struct debug_module){module->key, module->head_size, texts_get(profile, module->path),
                                 texts_get(profile, module->build_id), .fd = -1};
}

/* NULL if there are none. For a module that has lines, only the user's files may have more. */
static struct debug_files *files_of(struct late_names *names, const struct debug_module *module,
                                    bool has_lines)
{
    struct debug_files *files = (struct debug_files *)map_get(&names->files, module->key);
    if (has_lines && !debug_search_meet(names->search, module))
        return NULL;
    if (!files && (files = malloc(sizeof *files))) {
        if (!map_put(&names->files, module->key, (uintptr_t)files)) {
            free(files);
            return NULL;
        }
        debug_search_find(names->search, module, files);
    }
    return files && files->fd >= 0 ? files : NULL;
}

/* The answer is empty if the files cannot be read. They are then closed. */
static struct symbol_answer ask(struct late_names *names, struct debug_files *files,
                                struct symbol_query query)
{
    struct symbol_source source = {(uintptr_t)files, files->fd, files->path, .near_path = true,
                                   .given = files};
    struct symbol_answer answer;
    if (symbol_reader_ask(&names->reader, &source, &query, &answer))
        return answer;
    source.names_only = true;
    bool has_names = symbol_reader_ask(&names->reader, &source, &query, &answer);
    debug_search_note_trouble(names->search,
                              "cannot read the %s in %.700s: it is damaged, or memory is short",
                              has_names ? "lines" : "symbols", files->path);
    debug_files_close(files);
    return answer;
}

/* What is to be asked about one module. */
struct question {
    struct debug_files *files;
    bool has_lines;
    struct array offsets;
};

static bool add_frames(struct late_names *names, const struct question *question, uint64_t key)
{
    struct debug_files *files = question->files;
    const struct array *offsets = &question->offsets;
    const uint64_t *addresses = offsets->items;
    struct symbol_answer answer =
        ask(names, files, (struct symbol_query){SYMBOLS_FRAMES, addresses, offsets->count});
    /* A session with lines may have had the file that is missing now. If not, it has warned. */
    if (answer.loss == DEBUG_LOSS_DAMAGE ||
        (answer.loss && (!question->has_lines || files->shared_fd >= 0)))
        debug_search_note_trouble(names->search, "some frames of %.500s %s", files->path,
                                  debug_loss_text(answer.loss));
    bool fits = true;
    for (struct symbol frame; symbol_answer_next(&answer, &frame) && frame.index < offsets->count;)
        fits &= added_symbols_put(&names->added,
                                  (struct added_frame){stacks_place(key, addresses[frame.index]),
                                                       (char *)frame.name, (char *)frame.file,
                                                       frame.line, frame.inlined});
    array_deinit(&answer.bytes);
    return fits;
}

static bool add_offsets(struct late_names *names, const struct stacks *stacks,
                        struct question *questions)
{
    bool fits = true;
    ARRAY_EACH (&stacks->locations, const struct location_row, location) {
        const struct module_row *module =
            TABLE_ROW(&stacks->modules, struct module_row, location->module - 1);
        struct question *question = module ? &questions[location->module] : NULL;
        if (!question || !question->files)
            continue;
        uint64_t place = stacks_place(module->key, location->offset);
        if (!map_get(&names->asked, place))
            fits &= map_put(&names->asked, place, 1) &&
                    array_append(&question->offsets, sizeof(uint64_t), &location->offset, 1);
    }
    return fits;
}

static bool look_up(struct late_names *names, const struct profile *profile)
{
    const struct stacks *stacks = profile->stacks;
    enum symbols_level *levels = module_symbols_levels(profile);
    struct question *questions =
        levels ? calloc(stacks->modules.count + 1, sizeof *questions) : NULL;
    for (size_t id = 1; questions && id <= stacks->modules.count; id++) {
        const struct module_row *row = ARRAY_AT(&stacks->modules, struct module_row, id - 1);
        struct debug_module module = describe(profile, row);
        if (!module_symbols_has_file(profile, row))
            continue;
        questions[id].has_lines = levels[id] == LEVEL_LINES;
        if (levels[id] == LEVEL_NO_FRAMES)
            debug_search_meet(names->search, &module);
        else
            questions[id].files = files_of(names, &module, questions[id].has_lines);
    }
    bool fits = questions && add_offsets(names, stacks, questions);
    for (size_t id = 1; questions && id <= stacks->modules.count; id++) {
        struct question *question = &questions[id];
        if (question->offsets.count && question->files->fd >= 0)
            fits &= add_frames(names, question,
                               ARRAY_AT(&stacks->modules, struct module_row, id - 1)->key);
        array_deinit(&question->offsets);
    }
    free(questions);
    free(levels);
    return fits;
}

static void find_variables(void *context, const struct profile *profile,
                           const struct module_row *row, const struct array *offsets,
                           variable_taker *take, void *taker)
{
    struct late_names *names = context;
    struct debug_module module = describe(profile, row);
    struct debug_files *files = (struct debug_files *)map_get(&names->files, row->key);
    /* A variable's name alone is not worth a download. */
    files = files ?: files_of(names, &module, true);
    if (!files || files->fd < 0)
        return;
    struct symbol_answer answer =
        ask(names, files, (struct symbol_query){SYMBOLS_VARIABLES, offsets->items, offsets->count});
    struct symbol last = {.name = ""};
    for (bool has_more = true; has_more;) {
        struct symbol next = {0};
        has_more = symbol_answer_next(&answer, &next) && next.index < offsets->count;
        if (*last.name)
            take(taker, last.index, has_more ? next.index : offsets->count, last.name, last.start);
        last = next;
    }
    array_deinit(&answer.bytes);
}

void late_names_apply(struct late_names *names, struct profile *profile)
{
    if (!names)
        return;
    profile->process->row.out_of_memory |= !look_up(names, profile);
    bool is_hurried = names->is_hurried && profile->process->row.state == STATE_RUNNING;
    renaming_apply(&names->added, is_hurried ? MAX_HURRIED_OBJECTS : UINT64_MAX, profile);
    profile->variable_finder = (struct variable_finder){find_variables, names};
}

static void name_input(void *names, struct profile *profile)
{
    late_names_apply(names, profile);
}

struct input_namer late_names_for_input(struct late_names *names)
{
    return (struct input_namer){names ? name_input : NULL, names};
}

bool late_names_may_help(struct late_names *names, const cJSON *modules)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, modules) {
        struct debug_module module = {.path = json_text(item, "path", ""),
                                      .build_id = json_text(item, "build_id", ""),
                                      .fd = -1};
        if (!json_text(item, "symbols", NULL) || json_is(item, "symbols", "lines"))
            continue;
        /* An earlier version stored the session, and only its tables can tell the build. */
        if (!*module.build_id)
            return true;
        struct debug_files files;
        bool is_found = debug_search_find(names->search, &module, &files);
        debug_files_close(&files);
        if (is_found)
            return true;
    }
    return false;
}
