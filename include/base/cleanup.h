/* Resources that their scope releases, and the visible ways to hand one on. */
#pragma once

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static inline void cleanup_close(const int *fd)
{
        if (*fd >= 0)
                close(*fd);
}

static inline void cleanup_free(void *pointer)
{
        free(*(void **)pointer);
}

static inline void cleanup_unlock(pthread_mutex_t **mutex)
{
        pthread_mutex_unlock(*mutex);
}

static inline pthread_mutex_t *cleanup_lock(pthread_mutex_t *mutex)
{
        pthread_mutex_lock(mutex);
        return mutex;
}

#define AUTO_CLOSE __attribute__((cleanup(cleanup_close)))
#define AUTO_FREE __attribute__((cleanup(cleanup_free)))

/* Holds a mutex to the end of the scope. */
#define AUTO_LOCK(mutex)                                                                           \
        pthread_mutex_t *held_mutex __attribute__((cleanup(cleanup_unlock), unused)) =             \
                cleanup_lock(mutex)

static inline int take_fd(int *fd)
{
        int taken = *fd;

        *fd = -1;
        return taken;
}

/* Takes the address of a pointer. */
static inline void *take_pointer(void *pointer)
{
        void *taken = *(void **)pointer;

        *(void **)pointer = NULL;
        return taken;
}
