/* Preloaded into an application's ranks, to time the files that they write.
 *
 * A file is watched from its opening to its closing if its real path matches a line of
 * BURSTLAB_WATCH. One record is then appended to the file BURSTLAB_TRACE, in the form that
 * schema/trace.py reads. With BURSTLAB_SYNC set, the file is synced before it is closed.
 *
 * The C library's own writes for a FILE cannot be intercepted, so a stream's bytes are counted by
 * how far its position moves between seeks.
 *
 * Programs write checkpoints from signal handlers, so nothing here may call malloc.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 1 << 16, MOST_LAYOUT_BYTES = 1 << 16 };

struct watched {
    int pattern, error, synced, appends;
    pid_t owner;
    ino_t inode;
    FILE *stream;
    long long start_ns, began_ns, open_ns, calls_ns, fsync_ns;
    long long calls, written, streamed, mark;
    int slot;
    char path[PATH_MAX];
    unsigned char layout[MOST_LAYOUT_BYTES];
    char record[512 + 2 * MOST_LAYOUT_BYTES + PATH_MAX];
};

static struct watched *table[MOST_DESCRIPTORS];
/* A slot is never unmapped: at exit, another thread may still be writing to its file. */
static struct watched *slots[MOST_DESCRIPTORS];
static char slot_in_use[MOST_DESCRIPTORS];

#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *real;                                                             \
        real ? real : (real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                        \
    })
/* Several threads may write to one file. */
#define ADD(field, amount) __atomic_fetch_add(&(field), (amount), __ATOMIC_RELAXED)

static long long read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long now(void) { return read_clock(CLOCK_MONOTONIC); }

static struct watched *find(int descriptor) {
    return descriptor >= 0 && descriptor < MOST_DESCRIPTORS ? table[descriptor] : NULL;
}

static struct watched *find_stream(FILE *stream) {
    int before = errno; /* A stream in memory has no descriptor. */
    struct watched *file = stream ? find(fileno(stream)) : NULL;
    errno = before;
    return file;
}

static struct watched *take(int descriptor) {
    return find(descriptor) ? __atomic_exchange_n(&table[descriptor], NULL, __ATOMIC_ACQ_REL) : NULL;
}

static int matching_line(const char *path) {
    const char *line = getenv("BURSTLAB_WATCH");
    for (int number = 0; line && *line; number++) {
        char pattern[2 * PATH_MAX];
        int length = (int)strcspn(line, "\n");
        snprintf(pattern, sizeof pattern, "%.*s", length, line);
        if (fnmatch(pattern, path, FNM_PATHNAME) == 0) return number;
        line += length + (line[length] != 0);
    }
    return -1;
}

static struct watched *acquire(void) {
    for (int slot = 0; slot < MOST_DESCRIPTORS; slot++) {
        if (__atomic_test_and_set(&slot_in_use[slot], __ATOMIC_ACQUIRE)) continue;
        struct watched *file = slots[slot];
        if (!file)
            file = mmap(NULL, sizeof *file, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (file == MAP_FAILED) return NULL;
        memset(file, 0, offsetof(struct watched, path));
        file->slot = slot;
        return slots[slot] = file;
    }
    return NULL;
}

static void release(struct watched *file) {
    if (file) __atomic_clear(&slot_in_use[file->slot], __ATOMIC_RELEASE);
}

/* Where the stream's next byte would go. */
static long long place_of(struct watched *file) {
    struct stat status;
    if (!file->appends || fstat(fileno(file->stream), &status)) return ftello64(file->stream);
    return status.st_size + (long long)__fpending(file->stream);
}

static void follow(struct watched *file, FILE *stream) {
    file->stream = stream;
    file->appends = fcntl(fileno(stream), F_GETFL) & O_APPEND;
    file->mark = place_of(file);
}

static void opened(int descriptor, int writes, FILE *stream, long long asked_ns) {
    int before = errno, pattern;
    long long open_ns = now() - asked_ns;
    release(take(descriptor)); /* Closed by a way that is not intercepted. */
    if (writes && descriptor >= 0 && descriptor < MOST_DESCRIPTORS) {
        char link[40], path[PATH_MAX] = "";
        struct stat status;
        struct watched *file;
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, path, PATH_MAX - 1) > 0 && (pattern = matching_line(path)) >= 0 &&
            fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && (file = acquire())) {
            strcpy(file->path, path);
            file->pattern = pattern;
            file->owner = getpid();
            file->inode = status.st_ino;
            if (stream) follow(file, stream);
            file->open_ns = open_ns;
            file->start_ns = read_clock(CLOCK_REALTIME);
            file->began_ns = now();
            table[descriptor] = file;
        }
    }
    errno = before;
}

static void wrote(struct watched *file, long long asked_ns, long long bytes, int failed) {
    ADD(file->calls_ns, now() - asked_ns);
    ADD(file->calls, 1);
    ADD(file->written, bytes);
    file->synced = 0;
    if (failed && errno != EINTR && errno != EAGAIN) file->error = errno;
}

/* C++ streams take a FILE's descriptor and write to that, so their FILE never gets a buffer. */
static int uses_stdio(struct watched *file) { return file && file->stream && __fbufsize(file->stream); }

static void count_stream(struct watched *file) {
    if (!uses_stdio(file)) return;
    long long place = place_of(file);
    if (place > file->mark && __fwriting(file->stream)) {
        file->streamed += place - file->mark;
        file->synced = 0;
    }
    file->mark = place;
}

static int timed_sync(int descriptor, struct watched *file, int (*call)(int)) {
    count_stream(file);
    long long asked_ns = now();
    int result = call(descriptor);
    if (file) {
        ADD(file->fsync_ns, now() - asked_ns);
        file->synced = result == 0 && !(file->stream && __fpending(file->stream));
        if (result) file->error = errno;
    }
    return result;
}

static void append_record(const char *record, size_t length) {
    const char *trace = getenv("BURSTLAB_TRACE");
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    int descriptor = trace ? REAL(open)(trace, flags, 0666) : -1;
    if (descriptor < 0 || REAL(write)(descriptor, record, length) != (ssize_t)length)
        perror("burstlab: cannot record an output");
    if (descriptor >= 0) REAL(close)(descriptor);
}

/* Ends the file's burst, and closes it if `closing`. Returns what the closing call should. */
static int finish(int descriptor, struct watched *file, FILE *stream, int closing) {
    struct stat status;
    int flushed = 0, flush_error = 0;
    /* A forked child has the table too, and a descriptor may have been replaced unseen. */
    int ours = file->owner == getpid() && !fstat(descriptor, &status) && status.st_ino == file->inode;
    long long ended_ns = 0;
    unsigned char *layout = file->layout;
    ssize_t layout_bytes = 0;
    if (ours) {
        count_stream(file);
        long long asked_ns = now();
        if (stream && (flushed = REAL(fflush)(stream))) file->error = flush_error = errno;
        file->calls_ns += now() - asked_ns;
        if (stream && ferror(stream) && !file->error) file->error = EIO;
        if (getenv("BURSTLAB_SYNC") && !file->synced && (file->written || file->streamed))
            timed_sync(descriptor, file, REAL(fsync));
        ended_ns = now();
        fstat(descriptor, &status);
        layout_bytes = fgetxattr(descriptor, "lustre.lov", layout, MOST_LAYOUT_BYTES);
    }

    long long closing_ns = now();
    int result = !closing ? 0 : stream ? REAL(fclose)(stream) : REAL(close)(descriptor);
    int error = flushed ? flush_error : errno;
    long long close_ns = now() - closing_ns;
    if (result && !file->error) file->error = error;

    if (ours) {
        char *record = file->record;
        long long bytes = file->written + file->streamed;
        int length = sprintf(record, "%d %d %d %lld %lld %lld %lld %lld %lld %lld %lld %lld %lld %llu ",
                             file->pattern, file->error, file->synced, file->start_ns,
                             file->began_ns, ended_ns, file->open_ns, file->calls_ns,
                             file->fsync_ns, close_ns, file->calls, bytes,
                             (long long)status.st_size, (unsigned long long)status.st_dev);
        for (ssize_t at = 0; at < layout_bytes; at++) length += sprintf(record + length, "%02x", layout[at]);
        length += sprintf(record + length, " %s", file->path);
        append_record(record, length + 1);
    }
    release(file);
    errno = error;
    return flushed ? EOF : result;
}

__attribute__((destructor)) static void finish_all(void) {
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) {
        struct watched *file = take(descriptor);
        if (file) finish(descriptor, file, file->stream, 0);
    }
}

int close(int descriptor) {
    /* After vfork the table is still the parent's. */
    struct watched *file = find(descriptor);
    file = file && file->owner == getpid() ? take(descriptor) : NULL;
    return file ? finish(descriptor, file, NULL, 1) : REAL(close)(descriptor);
}

int fclose(FILE *stream) {
    struct watched *file = find_stream(stream) ? take(fileno(stream)) : NULL;
    return file ? finish(fileno(stream), file, stream, 1) : REAL(fclose)(stream);
}

FILE *fdopen(int descriptor, const char *mode) {
    FILE *stream = REAL(fdopen)(descriptor, mode);
    struct watched *file = stream ? find(descriptor) : NULL;
    if (file) follow(file, stream);
    return stream;
}

int fsync(int descriptor) { return timed_sync(descriptor, find(descriptor), REAL(fsync)); }

int fdatasync(int descriptor) { return timed_sync(descriptor, find(descriptor), REAL(fdatasync)); }

#define WRITES_STREAM(name)                                                                        \
    size_t name(const void *data, size_t size, size_t count, FILE *stream) {                       \
        struct watched *file = find_stream(stream);                                                \
        long long asked_ns = file ? now() : 0;                                                     \
        size_t done = REAL(name)(data, size, count, stream);                                       \
        if (file) wrote(file, asked_ns, 0, size && done < count);                                  \
        return done;                                                                               \
    }
#undef fwrite_unlocked
WRITES_STREAM(fwrite)
WRITES_STREAM(fwrite_unlocked)

#define OPENS(name, parameters, ...)                                                               \
    int name parameters {                                                                          \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        int creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                       \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                          \
        va_end(rest);                                                                              \
        long long asked_ns = now();                                                                \
        int descriptor = REAL(name)(__VA_ARGS__, flags, mode);                                     \
        opened(descriptor, (flags & O_ACCMODE) != O_RDONLY, NULL, asked_ns);                       \
        return descriptor;                                                                         \
    }
OPENS(open, (const char *path, int flags, ...), path)
OPENS(open64, (const char *path, int flags, ...), path)
OPENS(openat, (int folder, const char *path, int flags, ...), folder, path)
OPENS(openat64, (int folder, const char *path, int flags, ...), folder, path)

/* Fortified programs call the first two. */
int __open_2(const char *path, int flags) { return open(path, flags, 0); }
int __open64_2(const char *path, int flags) { return open64(path, flags, 0); }
int creat(const char *path, mode_t mode) { return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode); }
int creat64(const char *path, mode_t mode) { return open64(path, O_WRONLY | O_CREAT | O_TRUNC, mode); }

#define OPENS_STREAM(name)                                                                         \
    FILE *name(const char *path, const char *mode) {                                               \
        long long asked_ns = now();                                                                \
        FILE *stream = REAL(name)(path, mode);                                                     \
        if (stream) opened(fileno(stream), strpbrk(mode, "wa+") != NULL, stream, asked_ns);        \
        return stream;                                                                             \
    }
OPENS_STREAM(fopen)
OPENS_STREAM(fopen64)

/* `advances`: whether the call moves the position, which a stream on the descriptor shares. */
#define WRITES(name, advances, parameters, ...)                                                    \
    ssize_t name parameters {                                                                      \
        struct watched *file = find(descriptor);                                                   \
        if (advances) count_stream(file);                                                          \
        long long asked_ns = file ? now() : 0;                                                     \
        ssize_t done = REAL(name)(descriptor, __VA_ARGS__);                                        \
        if (file) wrote(file, asked_ns, done > 0 ? done : 0, done < 0);                            \
        if (file && advances && done > 0)                                                          \
            file->mark = uses_stdio(file) ? place_of(file) : file->mark + done;                    \
        return done;                                                                               \
    }
WRITES(write, 1, (int descriptor, const void *data, size_t size), data, size)
WRITES(pwrite, 0, (int descriptor, const void *data, size_t size, off_t at), data, size, at)
WRITES(pwrite64, 0, (int descriptor, const void *data, size_t size, off64_t at), data, size, at)
WRITES(writev, 1, (int descriptor, const struct iovec *parts, int count), parts, count)
WRITES(pwritev, 0, (int descriptor, const struct iovec *parts, int count, off_t at), parts, count, at)
WRITES(pwritev64, 0, (int descriptor, const struct iovec *parts, int count, off64_t at), parts, count, at)

/* Moves of a stream's position that write nothing new, and turns from writing to reading. */
#define MOVES(type, name, parameters, ...)                                                         \
    type name parameters {                                                                         \
        struct watched *file = find_stream(stream);                                                \
        count_stream(file);                                                                        \
        type result = REAL(name)(__VA_ARGS__);                                                     \
        int error = errno;                                                                         \
        if (file && file->stream) file->mark = place_of(file);                                     \
        errno = error;                                                                             \
        return result;                                                                             \
    }
MOVES(int, fseek, (FILE *stream, long at, int whence), stream, at, whence)
MOVES(int, fseeko, (FILE *stream, off_t at, int whence), stream, at, whence)
MOVES(int, fseeko64, (FILE *stream, off64_t at, int whence), stream, at, whence)
MOVES(int, fsetpos, (FILE *stream, const fpos_t *at), stream, at)
MOVES(int, fsetpos64, (FILE *stream, const fpos64_t *at), stream, at)
MOVES(int, fflush, (FILE *stream), stream)
MOVES(size_t, fread, (void *data, size_t size, size_t count, FILE *stream), data, size, count, stream)

void rewind(FILE *stream) {
    fseek(stream, 0, SEEK_SET);
    clearerr(stream);
}
