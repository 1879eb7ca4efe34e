#include "clients/attach/inject.h"

#include "clients/attach/borrow.h"
#include "common/glibc/loader.h"
#include "common/io.h"
#include "common/pidfd.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PIDFD_OF_THREAD = O_EXCL, FILES_BUFFER_BYTES = 8 << 20 };

_Static_assert(sizeof(struct attach_request) <= LOAN_DATA_SIZE, "the request fits");

struct errand {
    struct attach_request request;
    uint64_t entry;
    bool hooks_are_out;
    struct attach_addresses addresses;
    int library;  /* the agent's file, if it has to be loaded */
    int given[2]; /* the door, and the socket with the modules' files */
};

static int describe_failure(long result, const char *what, struct error *error)
{
    return error_set(error, -EIO, "it cannot %s: %s%s", what, strerror((int)-result),
                     result == -EMFILE ? "; raise its limit with prlimit" : "");
}

/* Our own descriptor for one of the host's, or a negative errno. */
static int fetch(const struct loan *loan, long fd)
{
    int copy = pidfd_copy_descriptor(loan->host->pidfd, (int)fd);
    /* The first thread has ended. */
    int thread = copy < 0 ? pidfd_for(loan->tracee.tid, PIDFD_OF_THREAD) : -1;
    if (thread >= 0)
        copy = pidfd_copy_descriptor(thread, (int)fd);
    copy = copy < 0 ? -errno : copy;
    io_close(&thread);
    return copy;
}

static uint64_t put_text(const struct loan *loan, const char *text)
{
    remote_write(loan->tracee.tid, loan->data, text, strlen(text) + 1);
    return loan->data;
}

/* Up to the end of its last segment: debug information would only keep the thread waiting. */
static size_t loaded_size(int library)
{
    Elf64_Ehdr elf = {0};
    Elf64_Phdr part;
    size_t size = 0;
    (void)!pread(library, &elf, sizeof elf, 0);
    for (size_t i = 0; i < elf.e_phnum; i++) {
        if (pread(library, &part, sizeof part, (off_t)(elf.e_phoff + i * sizeof part)) > 0 &&
            part.p_offset + part.p_filesz > size)
            size = part.p_offset + part.p_filesz;
    }
    return size;
}

static int load_from(struct loan *loan, struct errand *errand, long fd, const char *path,
                     struct error *error)
{
    size_t size = loaded_size(errand->library);
    int copy = fetch(loan, fd);
    long rc = copy < 0                                                           ? copy
              : sendfile(copy, errand->library, &(off_t){0}, size) != (long)size ? -ENOSPC
                                                                                 : 0;
    io_close(&copy);
    if (rc < 0)
        return describe_failure(rc, "be given the agent", error);
    struct host *host = loan->host;
    uint64_t load = image_address(host->libc, "dlopen");
    rc = loan_call(loan, load ? load : image_address(host->libc, GLIBC_OLD_DLOPEN_SYMBOL),
                   put_text(loan, path),
                   RTLD_NOW | RTLD_NODELETE | (load ? 0 : GLIBC_OLD_DLOPEN_FLAG), -1, error);
    if (rc < 0)
        return (int)rc;
    char reason[256];
    loan_take_loader_error(loan, reason, sizeof reason);
    if (!reason[0] && remote_read_mappings(host->alive, &host->mappings) == 0 &&
        (errand->entry = host_agent_entry(host)))
        return 0;
    return error_set(error, -ENOEXEC, "it cannot load the agent (%s); start it with 'tapline run'",
                     reason[0] ? reason
                               : "its glibc does not say why; its static TLS may be used up");
}

static bool sees_proc(const struct loan *loan)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root/proc/thread-self", loan->tracee.tid);
    return lstat(path, &(struct stat){0}) == 0;
}

/* For a host in a chroot. It makes the file itself, so no more rights than its own are used. */
static int load_through_file(struct loan *loan, struct errand *errand, struct error *error)
{
    static const char *const folders[] = {"/tmp", "/dev/shm", "/var/tmp", "/run", "."};
    int rc = error_set(error, -EIO,
                       "it sees no /proc, and no folder that it may write to; mount /proc there");
    for (size_t i = 0; (rc == -EIO || rc == -ENOEXEC) && i < ARRAY_SIZE(folders); i++) {
        char path[96];
        snprintf(path, sizeof path, "%s/%d-" ATTACH_IMAGE, folders[i], getpid());
        long fd = LOAN_SYSCALL(loan, openat, (uint64_t)AT_FDCWD, put_text(loan, path),
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU);
        if (fd < 0)
            continue;
        rc = load_from(loan, errand, fd, path, error);
        LOAN_SYSCALL(loan, unlink, put_text(loan, path));
        LOAN_SYSCALL(loan, close, (uint64_t)fd);
    }
    return rc;
}

/* From memory, since the host may not see our files, or not be allowed to read them. */
static int load(struct loan *loan, struct errand *errand, struct error *error)
{
    if (!sees_proc(loan))
        return load_through_file(loan, errand, error);
    long fd = LOAN_SYSCALL(loan, memfd_create, put_text(loan, ATTACH_IMAGE), MFD_CLOEXEC);
    if (fd < 0)
        return describe_failure(fd, "make a file in memory", error);
    /* The loader remembers the path, so it is one that the program will not use itself. */
    char path[64];
    snprintf(path, sizeof path, "/proc/thread-self/fd/./%ld", fd);
    int rc = load_from(loan, errand, fd, path, error);
    LOAN_SYSCALL(loan, close, (uint64_t)fd);
    return rc;
}

static int call_agent(struct loan *loan, struct errand *errand, int socket, struct error *error)
{
    struct attach_request request = errand->request;
    pid_t tid = loan->tracee.tid;
    remote_write(tid, loan->data, &request, sizeof request);
    int rc = loan_call(loan, errand->entry, loan->data, 0, socket, error);
    if (rc < 0)
        return rc;
    if (!remote_read(tid, loan->data, &request, sizeof request))
        return error_set(error, -ESRCH, "it ended meanwhile");
    errand->hooks_are_out |= request.hooks_are_out;
    errand->addresses = request.addresses;
    if (request.result == -EPROTO)
        return error_set(error, -EPROTO,
                         "it holds the agent of another version of Tapline; use that version, or "
                         "restart the program");
    if (request.result == -EBUSY)
        return error_set(error, -EEXIST, "it is attached to already; 'tapline detach %d' ends that",
                         loan->host->pid);
    if (request.result >= 0)
        return 0;
    return error_set(error, request.result == -EAGAIN ? -EAGAIN : -EIO, "%.1000s",
                     request.error.message);
}

/* Returns our end of a socket, whose other end is in the request. */
static int connect_to(struct loan *loan, struct errand *errand, struct error *error)
{
    int pair[2];
    errand->request.socket = -1;
    long rc = LOAN_SYSCALL(loan, socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, loan->data);
    if (rc < 0 || !remote_read(loan->tracee.tid, loan->data, pair, sizeof pair))
        return describe_failure(rc, "make a socket", error);
    int ours = fetch(loan, pair[1]);
    LOAN_SYSCALL(loan, close, (uint64_t)pair[1]);
    if (ours >= 0) {
        errand->request.socket = pair[0];
        return ours;
    }
    LOAN_SYSCALL(loan, close, (uint64_t)pair[0]);
    return describe_failure(ours, "share a socket", error);
}

static int prepare_join(struct loan *loan, struct errand *errand, int socket, struct error *error)
{
    if (socket < 0)
        return socket;
    long sent = io_send(socket, &(struct iovec){"", 1}, 1, errand->given, 2, 0);
    if (sent < 0)
        return describe_failure(sent, "be given a socket", error);
    return errand->entry ? 0 : load(loan, errand, error);
}

static int run_errand(struct loan *loan, void *context, struct error *error)
{
    struct errand *errand = context;
    int socket = connect_to(loan, errand, error);
    /* Leaving works without the socket, only more slowly. */
    int rc = errand->request.action == ATTACH_JOIN ? prepare_join(loan, errand, socket, error) : 0;
    socket = socket < 0 ? -1 : socket;
    rc = rc < 0 ? rc : call_agent(loan, errand, socket, error);
    if (errand->request.socket >= 0)
        LOAN_SYSCALL(loan, close, (uint64_t)errand->request.socket);
    io_close(&socket);
    return rc;
}

/* The host may be unable to open its modules: they can be deleted, or outside its chroot. */
static void queue_files(const struct host *host, int socket, bool deleted)
{
    ARRAY_EACH (&host->mappings, const struct remote_mapping, mapping) {
        if (!mapping->executable || !mapping->inode || mapping->deleted != deleted ||
            strstr(mapping->path, ATTACH_IMAGE))
            continue;
        char path[96];
        snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, host->alive,
                 mapping->start, mapping->end);
        struct stat file;
        int fd =
            stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (fd >= 0)
            io_send(socket, &(struct iovec){(void *)&mapping->start, sizeof mapping->start}, 1, &fd,
                    1, MSG_DONTWAIT);
        io_close(&fd);
    }
}

static struct errand errand_for(struct host *host, enum attach_action action)
{
    return (struct errand){.request = {.size = sizeof(struct attach_request),
                                       .version = TAPLINE_VERSION,
                                       .action = action},
                           .entry = host_agent_entry(host)};
}

int inject_join(struct host *host, const char *agent, const struct settings *settings, int door,
                struct error *error, struct attach_addresses *out)
{
    struct errand errand = errand_for(host, ATTACH_JOIN);
    errand.request.settings = *settings;
    int files[2];
    if ((errand.library = open(agent, O_RDONLY | O_CLOEXEC)) < 0)
        return error_system(error, "cannot read %s", agent);
    int rc = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, files);
    if (rc == 0) {
        setsockopt(files[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){FILES_BUFFER_BYTES}, sizeof(int));
        /* Those that are needed most go first, in case there is no room for all. */
        queue_files(host, files[0], true);
        queue_files(host, files[0], false);
        close(files[0]);
        errand.given[0] = door;
        errand.given[1] = files[1];
        rc = borrow_thread(host, run_errand, &errand, error);
        close(files[1]);
    } else {
        rc = error_system(error, "cannot make a socket");
    }
    close(errand.library);
    *out = errand.addresses;
    return rc;
}

int inject_leave(struct host *host, struct error *error)
{
    struct errand errand = errand_for(host, ATTACH_LEAVE);
    int rc = errand.entry ? borrow_thread(host, run_errand, &errand, error) : 0;
    /* Either someone has attached again, or what is left is for the next attach to free. */
    return rc == -EEXIST || (errand.hooks_are_out && rc != -ETIMEDOUT) ? 0 : rc;
}
