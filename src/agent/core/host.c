#include "agent/core/agent.h"

#include <errno.h>
#include <pthread.h>

static THREAD_LOCAL unsigned depth;
static THREAD_LOCAL int first_cancel_state;

struct host_state host_save(void)
{
    struct host_state state = {.error_number = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    if (depth++ == 0)
        first_cancel_state = state.cancel_state;
    return state;
}

void host_restore(struct host_state state)
{
    depth -= depth > 0;
    pthread_setcancelstate(state.cancel_state, NULL);
    errno = state.error_number;
}

bool host_abandon(void)
{
    if (!depth)
        return false;
    depth = 0;
    pthread_setcancelstate(first_cancel_state, NULL);
    return true;
}
