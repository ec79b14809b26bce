/* Preloaded into a daemon, this puts its wall clock a minute ahead. It then takes a file on a real
 * filesystem for settled, and caches it, straight after each change. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define AHEAD_SECONDS 60

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
        int r = (int)syscall(SYS_clock_gettime, clock, time);

        if (r == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
                time->tv_sec += AHEAD_SECONDS;
        return r;
}
