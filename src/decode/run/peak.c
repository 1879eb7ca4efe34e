/*
 * The run's heap over time, and its peak. Each session's timeline says how high its heap was in
 * each interval. The sum of those highs is a function of time in steps, and its top is the peak.
 */
#include "decode/profile/memory/timeline.h"
#include "decode/run/state.h"

enum { MAX_STEPS = 16384 };

struct share {
    uint64_t site, count, bytes;
};

/* A session that may have been alive at the run's peak. */
struct holder {
    uint64_t session;
    bool counts_fractions;
    struct array steps;
    struct array shares[2]; /* at its own peak: of its own sites, and of inherited ones */
};

/* What parents hold is in their children too. If a child has more, its parent has let that go. */
static uint64_t height_of(struct step_row step)
{
    return step.own_bytes + step.inherited_bytes - MIN(step.inherited_bytes, step.parent_bytes);
}

static struct step_row step_at(const struct array *steps, uint64_t unix_ns)
{
    size_t count = ARRAY_COUNT_UP_TO(steps, struct step_row, unix_ns, unix_ns);
    return count ? *ARRAY_AT(steps, struct step_row, count - 1) : (struct step_row){0};
}

/* Leaves out a step that changes nothing. */
static bool append(struct array *steps, struct step_row step)
{
    const struct step_row *last = TABLE_ROW(steps, struct step_row, steps->count - 1);
    return (last && last->own_bytes == step.own_bytes && last->parent_bytes == step.parent_bytes &&
            last->inherited_bytes == step.inherited_bytes &&
            last->unshared_bytes == step.unshared_bytes) ||
           array_append(steps, sizeof step, &step, 1);
}

static uint64_t inherited_at_peak(const struct allocs *allocs)
{
    uint64_t bytes = 0;
    for (size_t id = 1; id < allocs->sites.count && id < allocs->site_keys.count; id++) {
        const struct site_key *key = ARRAY_AT(&allocs->site_keys, struct site_key, id);
        if (key->inherited && !key->heap)
            bytes += site_peak(allocs, *ARRAY_AT(&allocs->sites, struct site_row, id)).peak_bytes;
    }
    return bytes;
}

/* The daemon learns of an end only a little later, when the next process may have begun. */
static uint64_t end_of(const struct profile *profile)
{
    const struct process_row *row = &profile->process->row;
    uint64_t end_ns = row->ending_ns ? MIN(row->ending_ns, row->time_ns) : row->time_ns;
    return MAX(end_ns, profile->allocs->totals.peak_time_ns) + 1;
}

static bool list_steps(const struct profile *profile, struct array *steps)
{
    const struct array *snapshots = &profile->timeline->snapshots;
    uint64_t start_ns = addend_start_unix_ns(profile);
    uint64_t interval_ns = timeline_interval_ns(profile->timeline);
    uint64_t end_ns = end_of(profile);
    uint64_t inherited = profile->process->row.parent_key ? inherited_at_peak(profile->allocs) : 0;
    bool is_parent = profile->process->kinds[EVENT_FORK].count;
    bool fits = true;
    /* Snapshot n has the high of the interval that ends with it. */
    for (size_t n = 1; n <= MAX(snapshots->count, 1) && (n - 1) * interval_ns < end_ns; n++) {
        uint64_t high = n < snapshots->count
                            ? ARRAY_AT(snapshots, struct timeline_snapshot, n)->high_bytes
                            : timeline_now(profile).high_bytes;
        if (n == 1 && snapshots->count)
            high = MAX(high, ARRAY_AT(snapshots, struct timeline_snapshot, 0)->high_bytes);
        uint64_t own = high - MIN(high, inherited);
        fits &= append(steps, (struct step_row){start_ns + (n - 1) * interval_ns, own,
                                                is_parent ? own : 0, high - own, high});
    }
    return fits && (profile->process->row.state == STATE_RUNNING ||
                    append(steps, (struct step_row){.unix_ns = start_ns + end_ns}));
}

/* Only the steps from the first new one on are rewritten, and those are mostly few. */
static bool add_steps(struct array *sum, const struct array *added)
{
    if (!added->count)
        return true;
    const struct step_row *news = added->items;
    size_t first = ARRAY_COUNT_UP_TO(sum, struct step_row, unix_ns, news->unix_ns - 1);
    struct step_row old = first ? *ARRAY_AT(sum, struct step_row, first - 1) : (struct step_row){0};
    struct step_row new = {0};
    struct array later = {0};
    if (!array_append(&later, sizeof old, table_row(sum, sizeof old, first), sum->count - first))
        return false;
    const struct step_row *olds = later.items;
    sum->count = first;
    bool fits = true;
    for (size_t i = 0, j = 0; i < later.count || j < added->count;) {
        uint64_t unix_ns = MIN(i < later.count ? olds[i].unix_ns : UINT64_MAX,
                               j < added->count ? news[j].unix_ns : UINT64_MAX);
        old = i < later.count && olds[i].unix_ns == unix_ns ? olds[i++] : old;
        new = j < added->count &&news[j].unix_ns == unix_ns ? news[j++] : new;
        fits &= append(sum, (struct step_row){unix_ns, old.own_bytes + new.own_bytes,
                                              old.parent_bytes + new.parent_bytes,
                                              MAX(old.inherited_bytes, new.inherited_bytes),
                                              old.unshared_bytes + new.unshared_bytes});
    }
    array_deinit(&later);
    return fits;
}

static size_t find_top(const struct array *steps)
{
    const struct step_row *rows = steps->items;
    size_t top = 0;
    for (size_t i = 1; i < steps->count; i++)
        top = height_of(rows[i]) > height_of(rows[top]) ? i : top;
    return top;
}

/*
 * Joins the steps that lie in one slice of time, and gives each slice the height of its highest.
 * The newest stay, since sessions that are still running begin there. So does the top.
 */
static void thin(struct array *steps)
{
    struct step_row *rows = steps->items;
    size_t older = steps->count - MAX_STEPS / 4;
    size_t top = find_top(steps);
    uint64_t slice_ns = (rows[older].unix_ns - rows->unix_ns) / (MAX_STEPS / 4) + 1;
    size_t kept = 1;
    for (size_t i = 1; i < steps->count; i++) {
        struct step_row *last = &rows[kept - 1];
        /* A slice's last step may reach far beyond the slice. */
        bool joins = i < older && i != top && i != top + 1 &&
                     rows[i + 1].unix_ns - last->unix_ns <= slice_ns;
        uint64_t unix_ns = last->unix_ns;
        uint64_t unshared_bytes = MAX(last->unshared_bytes, rows[i].unshared_bytes);
        if (!joins) {
            rows[kept++] = rows[i];
            continue;
        }
        *last = height_of(rows[i]) > height_of(*last) ? rows[i] : *last;
        last->unix_ns = unix_ns;
        last->unshared_bytes = unshared_bytes;
    }
    steps->count = kept;
}

void merge_steps(const struct addend *addend)
{
    const struct profile *profile = addend->profile;
    struct profile *sum = addend->merge->sum;
    struct array own = {0};
    bool fits =
        profile_is_run(profile) || !addend_start_unix_ns(profile) || list_steps(profile, &own);
    struct array *steps = &members_of(sum)->steps;
    fits &= add_steps(steps, profile_is_run(profile) ? &members_of(profile)->steps : &own);
    sum->process->row.out_of_memory |= !fits;
    array_deinit(&own);
    if (steps->count > MAX_STEPS)
        thin(steps);
}

void merge_keep_peak(const struct addend *addend)
{
    struct merge *merge = addend->merge;
    const struct allocs *allocs = addend->profile->allocs;
    struct holder *holder = PROFILE_ADD(merge->sum, &merge->holders_at_peak, struct holder);
    if (!holder)
        return;
    holder->session = addend->profile->process->row.id;
    holder->counts_fractions = !allocs_are_exact(addend->profile);
    bool fits = list_steps(addend->profile, &holder->steps);
    for (size_t id = 1; id < allocs->sites.count && id < allocs->site_keys.count; id++) {
        const struct site_key *key = ARRAY_AT(&allocs->site_keys, struct site_key, id);
        struct site_row site = site_peak(allocs, *ARRAY_AT(&allocs->sites, struct site_row, id));
        struct share share = {addend_id(&addend->sites, id), site.peak_count, site.peak_bytes};
        if (share.site && share.bytes && !key->heap)
            fits &= array_append(&holder->shares[key->inherited != 0], sizeof share, &share, 1);
    }
    merge->sum->process->row.out_of_memory |= !fits;
}

void merge_drop_peaks(struct merge *merge)
{
    ARRAY_EACH (&merge->holders_at_peak, struct holder, holder) {
        array_deinit(&holder->steps);
        array_deinit(&holder->shares[0]);
        array_deinit(&holder->shares[1]);
    }
    array_deinit(&merge->holders_at_peak);
}

static struct step_row top_of(const struct array *steps)
{
    return steps->count ? *ARRAY_AT(steps, struct step_row, find_top(steps)) : (struct step_row){0};
}

static bool is_kept(const struct merge *merge, uint64_t session)
{
    ARRAY_EACH (&merge->holders_at_peak, const struct holder, holder) {
        if (holder->session == session)
            return true;
    }
    return false;
}

void merge_reload_peak(struct merge *merge, struct merge_reloader reloader)
{
    const struct members *members = members_of(merge->sum);
    struct step_row top = top_of(&members->steps);
    ARRAY_EACH (&members->rows, const struct member_row, member) {
        bool was_alive = member->start_unix_ns <= top.unix_ns && top.unix_ns <= member->end_unix_ns;
        struct profile *profile =
            was_alive && member->figures.peak_bytes && !is_kept(merge, member->session)
                ? reloader.load(reloader.context, member->session)
                : NULL;
        if (!profile)
            continue;
        struct addend addend = addend_open(merge, profile);
        merge_keep_peak(&addend);
        addend_close(&addend);
        profile_destroy(profile);
    }
    /* For what is left when a session has been evicted. */
    allocs_site(merge->sum, (struct site_key){0});
}

static uint64_t scale(uint64_t figure, uint64_t part, uint64_t whole)
{
    return (uint64_t)((__uint128_t)figure * part / whole);
}

/* Shares up to `bytes` out among the sites, as they stood at the holder's own peak. */
static uint64_t share_out(struct profile *view, const struct holder *holder, bool inherited,
                          uint64_t bytes)
{
    uint64_t whole = 0;
    ARRAY_EACH (&holder->shares[inherited], const struct share, share)
        whole += share->bytes;
    unsigned shift = holder->counts_fractions || allocs_are_exact(view) ? 0 : ALLOCS_FRACTION_BITS;
    uint64_t seen = 0;
    uint64_t given = 0;
    ARRAY_EACH (&holder->shares[inherited], const struct share, share) {
        struct site_row *site = TABLE_ROW(&view->allocs->sites, struct site_row, share->site);
        /* By the running sum, so that rounding loses nothing. */
        uint64_t own =
            bytes == whole ? share->bytes : scale(seen += share->bytes, bytes, whole) - given;
        given += own;
        if (site && own) {
            site->peak_bytes += own;
            site->peak_count += MAX(scale(share->count << shift, own, share->bytes), 1);
        }
    }
    return given;
}

static void share_out_top(struct merge *merge, struct profile *view, struct step_row top)
{
    uint64_t left = height_of(top);
    const struct holder *heir = NULL;
    uint64_t most_inherited = 0;
    ARRAY_EACH (&merge->holders_at_peak, const struct holder, holder) {
        struct step_row step = step_at(&holder->steps, top.unix_ns);
        left -= share_out(view, holder, false, MIN(step.own_bytes, left));
        if (step.inherited_bytes > most_inherited) {
            most_inherited = step.inherited_bytes;
            heir = holder;
        }
    }
    if (heir)
        left -= share_out(view, heir, true, MIN(height_of(top) - top.own_bytes, left));
    struct site_row *unknown = TABLE_ROW(&view->allocs->sites, struct site_row,
                                         allocs_site(merge->sum, (struct site_key){0}));
    if (unknown)
        unknown->peak_bytes += left;
}

static void draw_timeline(struct profile *view)
{
    const struct members *members = members_of(view);
    struct timeline *timeline = view->timeline;
    uint64_t duration_ns = view->process->row.time_ns;
    while (duration_ns / timeline_interval_ns(timeline) >= TIMELINE_SNAPSHOTS &&
           timeline->row.doublings < TIMELINE_MAX_DOUBLINGS)
        timeline->row.doublings++;
    uint64_t interval_ns = timeline_interval_ns(timeline);
    uint64_t height = 0;
    const struct step_row *steps = members->steps.items;
    for (size_t n = 0, next = 0; n <= duration_ns / interval_ns + 1; n++) {
        uint64_t high = height;
        for (; next < members->steps.count &&
               steps[next].unix_ns <= members->run.start_unix_ns + n * interval_ns;
             next++) {
            height = height_of(steps[next]);
            high = MAX(high, height);
        }
        struct timeline_snapshot *snapshot =
            n <= duration_ns / interval_ns
                ? PROFILE_ADD(view, &timeline->snapshots, struct timeline_snapshot)
                : NULL;
        if (snapshot)
            *snapshot =
                (struct timeline_snapshot){height, .high_bytes = high, .allocations = UINT64_MAX};
        view->allocs->totals.high_bytes = high;
    }
}

void merge_finish_peak(struct merge *merge, struct profile *view)
{
    struct members *members = members_of(view);
    struct alloc_totals *totals = &view->allocs->totals;
    struct step_row top = top_of(&members->steps);
    draw_timeline(view);
    /* With a new number, each site's share is what it holds now: see site_peak. */
    if (members->run.running_count && totals->live_bytes >= height_of(top)) {
        totals->peak_number = 1;
        totals->peak_bytes = totals->live_bytes;
    } else {
        totals->peak_bytes = height_of(top);
        share_out_top(merge, view, top);
    }
    totals->peak_time_ns = totals->live_bytes > height_of(top) && totals->peak_number
                               ? view->process->row.time_ns
                               : top.unix_ns - MIN(top.unix_ns, members->run.start_unix_ns);
    if (members->run.running_count)
        members->run.least_peak_bytes = MAX(members->run.least_peak_bytes, totals->live_bytes);
    members->run.most_peak_bytes = totals->peak_bytes;
    ARRAY_EACH (&members->steps, const struct step_row, step)
        members->run.most_peak_bytes = MAX(members->run.most_peak_bytes, step->unshared_bytes);
    array_deinit(&members->steps);
}
