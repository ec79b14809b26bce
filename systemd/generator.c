/* emberfs-generator, which systemd runs at boot and at each daemon-reload. It orders each
 * emberfs@NAME.service, and each emberfs line of fstab, after the mounts that hold its folders.
 *
 * It makes no call on those folders, which may not be mounted yet, or may hang. What it cannot read
 * it passes over with a warning: the unit says the same when it starts. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cache_home.h"
#include "base/cleanup.h"
#include "base/config.h"
#include "base/log.h"
#include "base/mount_table.h"
#include "base/path.h"
#include "request.h"

#define CONFIGURATIONS "/etc/emberfs/*.conf"
#define FSTAB "/etc/fstab"
#define FSTAB_LINE_BYTES (8 * PATH_MAX)

/* Quoted for the list, in which a backslash escapes only the next byte. */
static void require_mounts(FILE *out, const char *path)
{
        if (path[0] != '/' || strpbrk(path, "\n\r"))
                return;
        fputs("RequiresMountsFor=\"", out);
        for (; *path; path++) {
                if (strchr("\"\\%", *path))
                        fputc(*path == '%' ? '%' : '\\', out);
                fputc(*path, out);
        }
        fputs("\"\n", out);
}

/* As `systemd-escape --path --suffix=mount`. False if that is too long for a unit. */
static bool name_mount_unit(char unit[NAME_MAX + 1], const char *path)
{
        size_t length = 0;

        for (path += strspn(path, "/"); *path; path++) {
                unsigned char letter = *path;

                if (length + sizeof("\\x00.mount.d") > NAME_MAX)
                        return false;
                if (letter == '/' && (path[1] == '/' || path[1] == '\0'))
                        continue;
                if (letter == '/')
                        unit[length++] = '-';
                else if (isalnum(letter) || strchr(length ? ":_." : ":_", letter))
                        unit[length++] = *path;
                else
                        length += snprintf(unit + length, sizeof("\\x00"), "\\x%02x", letter);
        }
        snprintf(unit + length, sizeof(".mount"), ".mount");
        return true;
}

/* A pattern takes whichever of its disks are there, so those of fstab are awaited, not required. */
static void follow_disks(FILE *out, const char *cache)
{
        const char *end = strchrnul(strrchr(cache, '*'), '/');
        char pattern[PATH_MAX], text[FSTAB_LINE_BYTES], unit[NAME_MAX + 1];
        FILE *fstab = setmntent(FSTAB, "re");
        struct mntent line;

        if (!fstab)
                return;
        snprintf(pattern, sizeof(pattern), "%.*s", (int)(end - cache), cache);
        while (getmntent_r(fstab, &line, text, sizeof(text)))
                if (fnmatch(pattern, line.mnt_dir, FNM_PATHNAME | FNM_LEADING_DIR) == 0 &&
                    name_mount_unit(unit, line.mnt_dir))
                        fprintf(out, "After=%s\n", unit);
        endmntent(fstab);
}

/* A service also comes after the mount that it makes. So at shutdown systemd stops the service, and
 * does not try to unmount under the jobs. */
static int write_drop_in(const char *output, const char *unit, const struct settings *settings,
                         bool is_service)
{
        char folder[PATH_MAX], path[PATH_MAX];
        FILE *out;

        if (snprintf(folder, sizeof(folder), "%s/%s.d", output, unit) >= PATH_MAX ||
            path_join(path, folder, "emberfs-mounts.conf") < 0)
                return -ENAMETOOLONG;
        if (mkdir(folder, 0755) < 0 && errno != EEXIST)
                return -errno;
        out = fopen(path, "we");
        if (!out)
                return -errno;
        fputs("# Written by emberfs-generator\n[Unit]\n", out);
        require_mounts(out, settings->source);
        for (unsigned i = 0; i < settings->cache_count; i++) {
                if (strchr(settings->caches[i], '*'))
                        follow_disks(out, settings->caches[i]);
                else
                        require_mounts(out, settings->caches[i]);
        }
        if (settings->cache_count == 0 && cache_home(path) == 0)
                require_mounts(out, path);
        if (is_service)
                require_mounts(out, settings->mountpoint);
        return fclose(out) == 0 ? 0 : -errno;
}

static bool order(const char *output, const char *unit, const struct settings *settings,
                  bool is_service)
{
        int result = write_drop_in(output, unit, settings, is_service);

        if (result < 0)
                log_error("cannot order %s after its mounts, in %s: %s", unit, output,
                          error_text(result));
        return result == 0;
}

static bool order_service(const char *output, const char *file)
{
        static struct settings settings;
        const char *name = path_name(file);
        char unit[PATH_MAX];
        struct failure failure;

        snprintf(unit, sizeof(unit), "emberfs@%.*s.service", (int)(strlen(name) - strlen(".conf")),
                 name);
        if (config_read(file, NULL, &settings, &failure) == 0)
                return order(output, unit, &settings, true);
        log_warning("%s", failure.text);
        return true;
}

static bool order_services(const char *output)
{
        bool is_well = true;
        glob_t files = {0};

        if (glob(CONFIGURATIONS, 0, NULL, &files) == 0)
                for (size_t i = 0; i < files.gl_pathc; i++)
                        is_well &= order_service(output, files.gl_pathv[i]);
        globfree(&files);
        return is_well;
}

static bool order_line(const char *output, const struct mntent *line)
{
        AUTO_REQUEST struct request request = {.is_sloppy = true};
        char unit[NAME_MAX + 1];
        struct failure failure;

        if (request_read(&request, line->mnt_fsname, line->mnt_dir, line->mnt_opts, &failure) < 0)
                log_warning(FSTAB ": %s: %s", line->mnt_dir, failure.text);
        else if (!name_mount_unit(unit, line->mnt_dir))
                log_warning(FSTAB ": %s is too long for a unit's name; choose a shorter path",
                            line->mnt_dir);
        else
                return order(output, unit, &request.settings, false);
        return true;
}

static bool order_fstab(const char *output)
{
        char text[FSTAB_LINE_BYTES];
        FILE *fstab = setmntent(FSTAB, "re");
        bool is_well = true;
        struct mntent line;

        if (!fstab)
                return true;
        while (getmntent_r(fstab, &line, text, sizeof(text)))
                if (strcmp(line.mnt_type, "emberfs") == 0 ||
                    strcmp(line.mnt_type, MOUNT_TYPE_EMBERFS) == 0)
                        is_well &= order_line(output, &line);
        endmntent(fstab);
        return is_well;
}

int main(int count, char **arguments)
{
        bool is_well;

        if ((count != 2 && count != 4) || arguments[1][0] == '-') {
                log_error("wrong usage; write emberfs-generator FOLDER [EARLY_FOLDER LATE_FOLDER]");
                return EXIT_FAILURE;
        }
        is_well = order_services(arguments[1]);
        is_well &= order_fstab(arguments[1]);
        return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
