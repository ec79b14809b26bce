#include "change.h"

#include <string.h>

#include "keeping.h"
#include "notify.h"

static bool may_have_copy(struct call *call, struct file *file)
{
        keeping_await(call, file);
        pthread_mutex_lock(&call->tables->mutex);
        bool is_written = file_writers_node(call->tables, file) != NULL;
        pthread_mutex_unlock(&call->tables->mutex);

        return !is_written && copies_hold_inode(call->filesystem->copies, file->inode);
}

int change_check_possible(struct call *call)
{
        return source_check_mounted(call->filesystem->source);
}

void change_begin(struct change *change, struct call *call, struct file *file, const char *path,
                  enum metadata_scope scope)
{
        *change = (struct change){
                .call = call,
                .file = file,
                .bracket = {.path = path, .inode = file ? file->inode : 0, .scope = scope},
        };
        metadata_change_begin(call->filesystem->metadata, &change->bracket);
        /* Only the source can say that the copy is still good at this moment. */
        change->has_copy = path && file && file->type == S_IFREG && may_have_copy(call, file) &&
                           source_stat(call->filesystem->source, &call->caller,
                                       (struct source_target){.path = path}, &change->before) == 0;
}

/* Finds a name of the file other than the one that it has just lost. */
static bool find_other_name(struct change *change, char path[PATH_BYTES])
{
        struct tables *tables = change->call->tables;
        struct link *link = NULL;

        AUTO_LOCK_TABLES(change->call->filesystem);
        for (unsigned nth = 0; (link = file_nth_link(tables, change->file, nth)); nth++)
                if (!link->dead && link_path(tables, link, path) == 0 &&
                    strcmp(path, change->bracket.path) != 0)
                        return true;
        return false;
}

static void carry_over(struct change *change, const char *new_path)
{
        struct filesystem *filesystem = change->call->filesystem;
        struct version before = version_of(&change->before);
        char other_path[PATH_BYTES];
        struct stat status;

        if (!new_path) {
                if (change->before.st_nlink == 1)
                        copies_retire(filesystem->copies, before.inode);
                if (change->before.st_nlink == 1 || !find_other_name(change, other_path))
                        return;
                new_path = other_path;
        }
        if (source_stat(filesystem->source, &change->call->caller,
                        (struct source_target){.path = new_path}, &status) < 0)
                return;

        struct version after = version_of(&status);
        if (!version_same_but_ctime(&before, &after))
                return;
        copies_carry_over(filesystem->copies, &before, &after, new_path);

        AUTO_LOCK_TABLES(filesystem);
        struct node *node = file_current_node(change->call->tables, change->file);
        if (node && node->ctime_ns == before.ctime_ns)
                node->ctime_ns = after.ctime_ns;
}

void change_end(struct change *change, int result, const char *new_path)
{
        struct filesystem *filesystem = change->call->filesystem;

        if (result >= 0 && change->has_copy)
                carry_over(change, new_path);
        metadata_change_end(filesystem->metadata, &change->bracket);
        filesystem->changes++;
        if (result < 0 || !change->file)
                return;

        /* The kernel renews only the node that the call named. */
        AUTO_LOCK_TABLES(filesystem);
        struct node *first = node_at(change->call->tables, change->file->first_node);
        if (!first || !first->record.next)
                return;
        for (uint32_t id = change->file->first_node; id;
             id = node_at(change->call->tables, id)->record.next)
                notify_attributes(filesystem, id);
}
