#include "agent/core/agent.h"

#include <errno.h>
#include <pthread.h>

struct host_state host_save(void)
{
    struct host_state state = {.error_number = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    return state;
}

void host_restore(struct host_state state)
{
    pthread_setcancelstate(state.cancel_state, NULL);
    errno = state.error_number;
}
