#include "notify.h"

#include <string.h>

#include "base/log.h"
#include "base/pool.h"

/* Bounds waits that a lock in the kernel could otherwise turn into a deadlock. */
#define HIDING_PATIENCE_NS SECOND_NS
#define LINKS_PER_TURN 4096 /* looked at before others get the mutex */

struct notice {
        struct task task;
        struct filesystem *filesystem;
        fuse_ino_t id;       /* whose pages go */
        struct file *folder; /* held */
        char name[NAME_MAX + 1];
};

void notify_attributes(struct filesystem *filesystem, fuse_ino_t id)
{
        (void)fuse_lowlevel_notify_inval_inode(session_libfuse(filesystem->session), id, -1, 0);
}

void notify_pages(struct filesystem *filesystem, fuse_ino_t id, uint64_t offset, uint64_t length)
{
        (void)fuse_lowlevel_notify_inval_inode(session_libfuse(filesystem->session), id,
                                               (off_t)offset, (off_t)length);
}

void notify_growth(struct filesystem *filesystem, fuse_ino_t id, uint64_t size_bytes,
                   char last_byte)
{
        struct fuse_bufvec data = FUSE_BUFVEC_INIT(1);

        data.buf[0].mem = &last_byte;
        (void)fuse_lowlevel_notify_store(session_libfuse(filesystem->session), id,
                                         (off_t)size_bytes - 1, &data, 0);
}

static bool post(const struct notice *model)
{
        struct notice *notice = malloc(sizeof(*notice));

        if (notice) {
                *notice = *model;
                if (pool_submit(model->filesystem->notifiers, &notice->task) == 0)
                        return true;
        }
        free(notice);
        log_warning("out of memory: the kernel keeps some names or pages until they expire");
        return false;
}

static void run_pages(struct task *task)
{
        AUTO_FREE struct notice *notice = CONTAINER_OF(task, struct notice, task);

        notify_pages(notice->filesystem, notice->id, 0, 0);
}

void notify_pages_later(struct filesystem *filesystem, fuse_ino_t id)
{
        post(&(struct notice){.task.run = run_pages, .filesystem = filesystem, .id = id});
}

/* Needs the mutex, and releases it for a while. */
static void expire_name(struct filesystem *filesystem, struct file *folder, const char *name)
{
        struct tables *tables = &filesystem->tables;
        fuse_ino_t parent = folder->first_node;
        char copy[NAME_MAX + 1];

        (void)snprintf(copy, sizeof(copy), "%s", name);
        pthread_mutex_unlock(&tables->mutex);
        if (parent)
                (void)session_expire_name(filesystem->session, parent, copy);
        pthread_mutex_lock(&tables->mutex);
}

/* Needs the mutex. */
static void drop_cached(struct filesystem *filesystem, struct file *file)
{
        for (uint32_t id = file->first_node; id;) {
                struct node *node = node_at(&filesystem->tables, id);

                node->flags &= ~(uint32_t)NODE_PAGES_VALID;
                notify_attributes(filesystem, id);
                id = node->record.next;
        }
}

/* Expires the names in a folder, or with whole_tree all beneath it and their attributes too. Needs
 * the mutex, and releases it now and then. */
static void expire_names(struct filesystem *filesystem, struct file *folder, bool whole_tree)
{
        struct tables *tables = &filesystem->tables;

        for (size_t i = 0; i < LINK_CLASSES; i++) {
                uint32_t index = 0;

                for (struct link *link; (link = slab_step(&tables->links[i], &index));) {
                        struct file *parent = file_at(tables, link->parent);

                        if (whole_tree ? file_is_within(tables, parent, folder)
                                       : parent == folder) {
                                if (whole_tree)
                                        drop_cached(filesystem, file_at(tables, link->file));
                                expire_name(filesystem, parent, link->name);
                        } else if (index % LINKS_PER_TURN == 0) {
                                pthread_mutex_unlock(&tables->mutex);
                                pthread_mutex_lock(&tables->mutex);
                        }
                }
        }
}

static void run_hide_names(struct task *task)
{
        AUTO_FREE struct notice *notice = CONTAINER_OF(task, struct notice, task);
        struct filesystem *filesystem = notice->filesystem;
        struct tables *tables = &filesystem->tables;

        AUTO_LOCK_TABLES(filesystem);
        struct link *link = file_nth_link(tables, notice->folder, 0);
        if (link)
                expire_name(filesystem, file_at(tables, link->parent), link->name);
        filesystem->hidings_announced++;
        pthread_cond_broadcast(&filesystem->hiding_ended);

        expire_names(filesystem, notice->folder, false);
        file_release(tables, notice->folder);
        filesystem->hidings--;
        pthread_cond_broadcast(&filesystem->hiding_ended);
}

void notify_hide_names(struct filesystem *filesystem, struct file *folder)
{
        int64_t deadline_ns = clock_monotonic_ns() + HIDING_PATIENCE_NS;

        AUTO_LOCK_TABLES(filesystem);
        filesystem->hidings_begun++;
        if (!(folder->flags & FILE_PUBLIC_NAMES))
                return;
        if (!post(&(struct notice){
                    .task.run = run_hide_names, .filesystem = filesystem, .folder = folder}))
                return;
        file_hold(folder);
        folder->flags &= (uint16_t)~FILE_PUBLIC_NAMES;
        filesystem->hidings++;

        uint64_t posted = ++filesystem->hidings_posted;
        while (filesystem->hidings_announced < posted &&
               clock_condition_wait(&filesystem->hiding_ended, &filesystem->tables.mutex,
                                    deadline_ns))
                ;
}

static void run_hide_name(struct task *task)
{
        AUTO_FREE struct notice *notice = CONTAINER_OF(task, struct notice, task);
        struct filesystem *filesystem = notice->filesystem;

        AUTO_LOCK_TABLES(filesystem);
        expire_name(filesystem, notice->folder, notice->name);
        file_release(&filesystem->tables, notice->folder);
}

void notify_hide_name(struct filesystem *filesystem, struct file *folder, const char *name)
{
        struct notice notice = {
                .task.run = run_hide_name, .filesystem = filesystem, .folder = folder};

        (void)snprintf(notice.name, sizeof(notice.name), "%s", name);
        AUTO_LOCK_TABLES(filesystem);
        if (post(&notice))
                file_hold(folder);
}

void notify_await_hiding(struct filesystem *filesystem)
{
        int64_t deadline_ns = clock_monotonic_ns() + HIDING_PATIENCE_NS;

        AUTO_LOCK_TABLES(filesystem);
        while (filesystem->hidings && clock_condition_wait(&filesystem->hiding_ended,
                                                           &filesystem->tables.mutex, deadline_ns))
                ;
}

void filesystem_invalidate(struct filesystem *filesystem, const char *path)
{
        struct tables *tables = &filesystem->tables;
        char parts[PATH_BYTES];
        char *rest = NULL;

        (void)snprintf(parts, sizeof(parts), "%s", path);
        filesystem->changes++;
        AUTO_LOCK_TABLES(filesystem);
        struct file *file = file_at(tables, ROOT_INDEX);
        for (char *name = strtok_r(parts, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
                /* The listing of a folder on the way may have changed too. */
                drop_cached(filesystem, file);
                file = files_find_name(tables, file, name);
                if (!file)
                        return;
        }

        file_hold(file);
        drop_cached(filesystem, file);
        struct link *link = file_nth_link(tables, file, 0);
        if (link)
                expire_name(filesystem, file_at(tables, link->parent), link->name);
        if (file->type == S_IFDIR)
                expire_names(filesystem, file, true);
        file_release(tables, file);
}
