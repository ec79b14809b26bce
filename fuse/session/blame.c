#include "blame.h"

#include <signal.h>
#include <stddef.h>

#include "base/macros.h"

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
static struct sigaction earlier_actions[NSIG];
static _Thread_local _Atomic uint32_t *volatile blamed;

static void on_fault(int number, siginfo_t *info, void *context)
{
        const struct sigaction *earlier = &earlier_actions[number];

        /* What kill() sends lands on any thread. */
        if (blamed && info->si_code != SI_USER)
                ++*blamed;
        blamed = NULL;
        sigaction(number, earlier, NULL);
        /* A sanitizer's handler needs the fault's own details. */
        if (earlier->sa_flags & SA_SIGINFO)
                earlier->sa_sigaction(number, info, context);
        else
                raise(number);
}

void blame_install(void)
{
        const struct sigaction action = {.sa_sigaction = on_fault,
                                         .sa_flags = SA_SIGINFO | SA_ONSTACK};

        for (size_t i = 0; i < ARRAY_LENGTH(faults); i++) {
                struct sigaction present;

                if (sigaction(faults[i], NULL, &present) < 0 || present.sa_sigaction == on_fault ||
                    present.sa_handler == SIG_IGN)
                        continue;
                earlier_actions[faults[i]] = present;
                sigaction(faults[i], &action, NULL);
        }
}

/* A sanitizer gives each thread a stack of its own, and frees it. */
void blame_enter_thread(struct blame_stack *stack)
{
        stack_t present;

        if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
                sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(*stack)}, NULL);
}

void blame_leave_thread(struct blame_stack *stack)
{
        stack_t present;

        if (sigaltstack(NULL, &present) == 0 && present.ss_sp == stack)
                sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

void blame_direct(_Atomic uint32_t *crash_count)
{
        blamed = crash_count;
}
