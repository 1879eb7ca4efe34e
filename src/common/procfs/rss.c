#include "common/procfs/rss.h"

#include "common/procfs/status.h"

bool rss_read(const char *status_path, struct rss *out)
{
    struct status status;
    status_read_file(status_path, &status);
    *out = (struct rss){status_number(&status, "VmRSS", 10) * 1024,
                        status_number(&status, "VmHWM", 10) * 1024};
    return out->bytes > 0;
}
