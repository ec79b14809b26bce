/* Visits the copies under a path: first those whose name is in memory, which includes all that are
 * not recorded yet, and then the catalog's. A copy loses its name only after its row was submitted,
 * so none is missed. */
#include "internal.h"

#include "base/path.h"

struct named {
        struct copy *copy; /* A reference. */
        char *path;
};

struct walk {
        struct copies *copies;
        const char *tree;
        int (*review)(void *context, struct copy_review *review);
        void *context;
        int verdict; /* What review() ended the walk with. */
        uint64_t evicted_bytes;
        struct named *named; /* By the copy's address. */
        size_t named_count;
        char *last_path; /* With last_id, where the next page begins. */
        uint64_t last_id;
        bool advanced;
};

/* Waits. recorded is what the catalog says, or NULL if that is not known. */
static void visit(struct walk *walk, struct copy *copy, const char *path,
                  const struct treatment *recorded)
{
        struct eviction_account account = eviction_account(copy->group);
        struct copy_review review = {.path = path,
                                     .version = copy->version,
                                     .user = account.user,
                                     .cached_bytes = copy_stored_bytes(copy),
                                     .treatment = account.treatment};

        if (copy->retired)
                return;
        copies_unlock(walk->copies);
        walk->verdict = walk->review(walk->context, &review);
        copies_lock(walk->copies);
        if (review.unchanged)
                return;
        /* It may have been pinned or unpinned meanwhile, which this outcome knows nothing of. */
        if (walk->verdict || copy->retired || account.treatment.pinned != treat_is_pinned(copy))
                return;
        if (!review.treatment.pinned && (review.evict || review.treatment.bypass)) {
                walk->evicted_bytes += treat_drop(copy);
                return;
        }
        walk->verdict = treat_assign(copy, &review.treatment, account.user);
        if (review.release && !treat_is_pinned(copy))
                order_release(copy);
        if (!recorded || !treat_same_terms(recorded, &review.treatment) ||
            !treat_same_terms(&account.treatment, &review.treatment))
                record_update(copy);
}

static int compare_named(const void *left, const void *right)
{
        uintptr_t a = (uintptr_t)((const struct named *)left)->copy;
        uintptr_t b = (uintptr_t)((const struct named *)right)->copy;

        return (a > b) - (a < b);
}

/* There are about as many names as open files. */
static int gather_named(struct walk *walk)
{
        AUTO_LOCK(&walk->copies->mutex);
        struct copy_name *name;
        size_t count = 1;

        LIST_FOREACH (name, &walk->copies->names, link)
                count++;
        walk->named = calloc(count, sizeof(*walk->named));
        if (!walk->named)
                return -ENOMEM;
        LIST_FOREACH (name, &walk->copies->names, link) {
                if (!path_is_within(name->path, walk->tree))
                        continue;

                char *path = strdup(name->path);

                if (!path)
                        return -ENOMEM;
                walk->named[walk->named_count++] = (struct named){copy_hold(name->copy), path};
        }
        return 0;
}

static int visit_row(void *context, const struct extents_row *row)
{
        struct walk *walk = context;

        free(walk->last_path);
        walk->last_path = strdup(row->path);
        walk->last_id = row->id;
        walk->advanced = true;
        if (!walk->last_path)
                return -ENOMEM;
        if (!path_is_valid(row->path) || !path_is_within(row->path, walk->tree))
                return 0;
        load_inode(walk->copies, row->version.inode);

        AUTO_LOCK(&walk->copies->mutex);
        struct named key = {.copy = index_find(walk->copies, row->version.inode)};

        if (!key.copy || key.copy->id != row->id ||
            bsearch(&key, walk->named, walk->named_count, sizeof(key), compare_named))
                return 0;
        visit(walk, copy_hold(key.copy), row->path, &row->treatment);
        copy_release(key.copy);
        /* The catalog would take some of review()'s own errors for damage. */
        return walk->verdict ? -ECANCELED : 0;
}

static int walk_catalog(struct walk *walk, unsigned disk)
{
        struct catalog *catalog = walk->copies->catalog;
        int error = 0;

        free(take_pointer(&walk->last_path));
        walk->last_id = 0;
        do {
                AUTO_FREE char *after = take_pointer(&walk->last_path);

                /* Also keeps this walk's own changes from overflowing the catalog's queue. */
                (void)catalog_wait(catalog, disk, CATALOG_COMMITTED,
                                   clock_monotonic_ns() + PATIENCE_NS);
                walk->advanced = false;
                error = extents_page_tree(catalog, disk, walk->tree, after ? after : walk->tree,
                                          walk->last_id, visit_row, walk);
        } while (!error && walk->advanced);
        return error == -ENODEV || shelf_has_failed(&walk->copies->shelves[disk]) ? 0 : error;
}

int copies_reclassify(struct copies *copies, const char *tree,
                      int (*review)(void *context, struct copy_review *review), void *context,
                      uint64_t *evicted_bytes)
{
        struct walk walk = {.copies = copies, .tree = tree, .review = review, .context = context};
        int error = gather_named(&walk);

        if (!error)
                qsort(walk.named, walk.named_count, sizeof(*walk.named), compare_named);
        for (size_t i = 0; i < walk.named_count && !error && !walk.verdict; i++) {
                AUTO_LOCK(&copies->mutex);
                visit(&walk, walk.named[i].copy, walk.named[i].path, NULL);
        }
        for (unsigned disk = 0; disk < copies->shelf_count && !error && !walk.verdict; disk++)
                error = walk_catalog(&walk, disk);
        for (size_t i = 0; i < walk.named_count; i++) {
                copy_unref(walk.named[i].copy);
                free(walk.named[i].path);
        }
        free(walk.named);
        free(walk.last_path);
        if (evicted_bytes)
                *evicted_bytes += walk.evicted_bytes;
        return walk.verdict ? walk.verdict : error;
}
