/* Preloaded into a daemon, this puts its wall clock a minute ahead. It then takes a file on a real
 * filesystem for settled, and caches it, straight after each change.
 * CLOCK_AHEAD_SECONDS sets another lead. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long ahead_seconds = 60;

__attribute__((constructor)) static void read_lead(void)
{
        const char *text = secure_getenv("CLOCK_AHEAD_SECONDS");

        if (text)
                ahead_seconds = strtol(text, NULL, 10);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
        int r = (int)syscall(SYS_clock_gettime, clock, time);

        if (r == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
                time->tv_sec += ahead_seconds;
        return r;
}
