/* W1: a walk ends when no folder has names left and no thread is visiting, or when cancelled.
 * W2: memory grows with the depth of the tree and the size of its folders, not with its files. */
#include "walk.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/pool.h"

#define MAX_THREADS 128
/* Some sources look up one name at a time in each folder, so this many folders take turns. Beyond
 * it the walk goes depth first (W2). */
#define SPREAD_FOLDERS 64

struct folder {
        TAILQ_ENTRY(folder) link;
        struct listing listing;
        size_t position;
        char path[];
};

struct walk {
        struct cache *cache;
        const struct tree_request *request;
        const struct walk_plan *plan;
        struct tree_figures *figures;
        pthread_mutex_t callback_lock;

        pthread_mutex_t lock; /* for all that follows */
        pthread_cond_t changed;
        TAILQ_HEAD(, folder) folders;
        size_t folder_count;
        size_t begun_items;
        unsigned visiting;
        unsigned thread_count; /* besides the one that began the walk */
        pthread_t threads[MAX_THREADS];
};

bool walk_is_cancelled(const struct walk *walk)
{
        return walk->request->cancelled && *walk->request->cancelled;
}

void visit_fail(struct visit *visit, int error)
{
        struct walk *walk = visit->walk;
        AUTO_LOCK(&walk->callback_lock);

        walk->figures->failures++;
        if (walk->request->failed)
                walk->request->failed(walk->request->context, visit->path, error);
}

int visit_check_readable(struct visit *visit)
{
        int result = metadata_access(visit->cache->metadata, visit->caller, visit->path, R_OK,
                                     &visit->attributes);

        return result == 0 && !S_ISREG(visit->attributes.status.st_mode) ? -ESTALE : result;
}

void visit_count_file(struct visit *visit)
{
        visit->figures->files++;
        visit->figures->bytes += (uint64_t)visit->attributes.status.st_size;
}

struct treatment visit_treatment(const struct visit *visit)
{
        return governor_decide(visit->cache->governor, visit->caller, visit->path,
                               &visit->attributes.status);
}

void visit_count_cached(struct visit *visit)
{
        const struct tree_request *request = visit->walk->request;
        struct version version = version_of(&visit->attributes.status);
        AUTO_COPY struct copy *copy = copies_find(visit->cache->copies, &version);
        uint64_t cached_bytes = copy ? copy_cached_bytes(copy) : 0;
        bool whole = cached_bytes == version.size_bytes;

        visit->figures->cached_bytes += cached_bytes;
        visit->figures->cached_files += whole;
        if (cached_bytes > 0 && visit_treatment(visit).pinned)
                visit->figures->pinned_bytes += cached_bytes;
        if (request->cached && (whole || cached_bytes > 0)) {
                AUTO_LOCK(&visit->walk->callback_lock);

                request->cached(request->context, visit->path, version.size_bytes, cached_bytes);
        }
}

static int visit_folder(struct visit *visit)
{
        struct walk *walk = visit->walk;
        size_t path_bytes = strlen(visit->path) + 1;
        AUTO_FREE struct folder *folder = calloc(1, sizeof(*folder) + path_bytes);

        if (!folder)
                return -ENOMEM;
        memcpy(folder->path, visit->path, path_bytes);

        int result = metadata_list(visit->cache->metadata, visit->caller, visit->path,
                                   walk->plan->metadata_flags, &folder->listing, NULL);
        if (result < 0) {
                listing_clear(&folder->listing);
                return result;
        }

        AUTO_LOCK(&walk->lock);
        struct folder *queued = take_pointer(&folder);
        TAILQ_INSERT_HEAD(&walk->folders, queued, link);
        walk->folder_count++;
        pthread_cond_broadcast(&walk->changed);
        return 0;
}

static int look_up(struct visit *visit)
{
        return metadata_stat(visit->cache->metadata, visit->caller, visit->path,
                             visit->walk->plan->metadata_flags, &visit->attributes);
}

int visit_by_type(struct visit *visit)
{
        const struct walk_plan *plan = visit->walk->plan;
        mode_t mode = visit->attributes.status.st_mode;
        char text[PATH_BYTES];

        if (S_ISDIR(mode)) {
                int wanted = plan->enter_folder ? plan->enter_folder(visit) : 1;

                return wanted > 0 ? visit_folder(visit) : wanted;
        }
        if (S_ISLNK(mode) && plan->visit_link)
                return plan->visit_link(visit);
        if (S_ISREG(mode))
                return plan->visit_file(visit);
        /* The text is wanted only to have it recorded or corrected. */
        if (S_ISLNK(mode) && plan->metadata_flags)
                return metadata_readlink(visit->cache->metadata, visit->caller, visit->path,
                                         plan->metadata_flags, text, sizeof(text));
        return 0;
}

static void conclude(struct visit *visit, int result)
{
        /* A name that has gone since it was listed is no longer part of the tree. */
        if (result < 0 && result != -ENOENT && result != -ECANCELED)
                visit_fail(visit, result);
}

static void drop_first_folder(struct walk *walk)
{
        struct folder *folder = TAILQ_FIRST(&walk->folders);

        TAILQ_REMOVE(&walk->folders, folder, link);
        walk->folder_count--;
        listing_clear(&folder->listing);
        free(folder);
}

/* Under the lock. Where *result is an error, the path is that of the name's folder. */
static bool take_name(struct walk *walk, char path[PATH_BYTES], int *result)
{
        struct listing_entry entry;

        for (struct folder *folder; (folder = TAILQ_FIRST(&walk->folders));) {
                if (!listing_next(&folder->listing, &folder->position, &entry)) {
                        drop_first_folder(walk);
                        continue;
                }
                *result = path_join(path, folder->path, entry.name);
                if (*result < 0)
                        memcpy(path, folder->path, strlen(folder->path) + 1);
                if (walk->folder_count <= SPREAD_FOLDERS) {
                        TAILQ_REMOVE(&walk->folders, folder, link);
                        TAILQ_INSERT_TAIL(&walk->folders, folder, link);
                }
                return true;
        }
        return false;
}

static void *run_visitor(void *argument);

/* Under the lock. With fewer threads the walk is only slower. */
static void add_thread_if_all_busy(struct walk *walk)
{
        unsigned count = walk->thread_count;

        if (walk->visiting > count && count + 1 < MIN(walk->plan->max_threads, MAX_THREADS) &&
            thread_start(&walk->threads[count], "tree-walk", run_visitor, walk) == 0)
                walk->thread_count++;
}

/* Ends this thread's visit, if it made one, and waits for the next (W1). An empty path stands
 * for *item. */
static bool next_visit(struct walk *walk, bool visited, char path[PATH_BYTES], size_t *item,
                       int *result)
{
        AUTO_LOCK(&walk->lock);

        walk->visiting -= visited;
        while (!walk_is_cancelled(walk)) {
                bool found = take_name(walk, path, result);

                if (!found && walk->begun_items < walk->plan->item_count) {
                        path[0] = '\0';
                        *item = walk->begun_items++;
                        found = true;
                }
                if (found) {
                        walk->visiting++;
                        add_thread_if_all_busy(walk);
                        return true;
                }
                if (walk->visiting == 0)
                        break;
                pthread_cond_wait(&walk->changed, &walk->lock);
        }
        pthread_cond_broadcast(&walk->changed);
        return false;
}

static struct visit visit_for(struct walk *walk, struct caller *caller, const char *path)
{
        return (struct visit){.walk = walk,
                              .cache = walk->cache,
                              .caller = caller,
                              .figures = walk->figures,
                              .context = walk->plan->context,
                              .path = path};
}

static void *run_visitor(void *argument)
{
        struct walk *walk = argument;
        struct caller caller = *walk->request->caller; /* Its groups are loaded, so only read. */
        char path[PATH_BYTES];
        size_t item = 0;
        int result = 0;

        for (bool visited = false; next_visit(walk, visited, path, &item, &result);
             visited = true) {
                struct visit visit = visit_for(walk, &caller, path);

                if (!path[0]) {
                        conclude(&visit, walk->plan->visit_item(&visit, item));
                        continue;
                }
                if (result == 0)
                        result = look_up(&visit);
                conclude(&visit, result < 0 ? result : visit_by_type(&visit));
        }
        return NULL;
}

static unsigned count_threads(struct walk *walk)
{
        AUTO_LOCK(&walk->lock);

        return walk->thread_count;
}

int walk_tree(struct cache *cache, const struct tree_request *request, const struct walk_plan *plan,
              struct tree_figures *figures)
{
        struct walk walk = {.cache = cache,
                            .request = request,
                            .plan = plan,
                            .figures = figures,
                            .callback_lock = PTHREAD_MUTEX_INITIALIZER,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .folders = TAILQ_HEAD_INITIALIZER(walk.folders)};
        struct visit top = visit_for(&walk, request->caller, request->path);
        int result = caller_load_groups(request->caller);

        if (result == 0 && !plan->visit_item)
                result = look_up(&top);
        if (result < 0)
                return result;
        if (!plan->visit_item)
                conclude(&top, visit_by_type(&top));
        run_visitor(&walk);

        for (unsigned i = 0; i < count_threads(&walk); i++)
                pthread_join(walk.threads[i], NULL);
        while (!TAILQ_EMPTY(&walk.folders))
                drop_first_folder(&walk);
        pthread_cond_destroy(&walk.changed);
        pthread_mutex_destroy(&walk.lock);
        pthread_mutex_destroy(&walk.callback_lock);
        return walk_is_cancelled(&walk) ? -ECANCELED : 0;
}
