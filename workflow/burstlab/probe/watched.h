/* The files that a process has open for writing, and their records. Part of watcher.c. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <aio.h>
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
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 1 << 16, MOST_INHERITED = 256, MOST_LAYOUT_BYTES = 1 << 16 };
/* In place of a line's number. */
enum { NO_PATTERN = -1, RENAMED_FROM = -2, RENAMED_TO = -3 };

struct watched {
    int pattern, error, synced, appends, mapped, descriptors;
    ino_t inode;
    FILE *stream;
    long long start_ns, began_ns, ended_ns, open_ns, calls_ns, fsync_ns, close_ns;
    long long calls, written, streamed, mark;
    /* What else explains the file's size: how much it had, and what can have left holes. */
    long long before, reserved, jumps, next;
    ssize_t layout_bytes;
    int slot;
    char path[PATH_MAX];
    unsigned char layout[MOST_LAYOUT_BYTES];
    char record[1024 + 2 * MOST_LAYOUT_BYTES + 2 * PATH_MAX];
};

static struct watched *table[MOST_DESCRIPTORS];
static int highest;
/* A slot is never unmapped: at exit, another thread may still be writing to its file. */
static struct watched *slots[MOST_DESCRIPTORS];
static char slot_in_use[MOST_DESCRIPTORS];
static pid_t owner;
static __typeof__(mmap) *real_mmap;

static void *look_up(const char *name) {
    void *function = dlsym(RTLD_NEXT, name);
    /* Before glibc 2.34, asynchronous I/O is in a library that may be loaded out of sight. */
    return function ? function : dlsym(dlopen("librt.so.1", RTLD_LAZY), name);
}

#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *real;                                                             \
        real ? real : (real = (__typeof__(name) *)look_up(#name));                                 \
    })
/* For a call that an older C library lacks. */
#define CALL(name, ...) (REAL(name) ? REAL(name)(__VA_ARGS__) : (errno = ENOSYS, -1))
/* Several threads may write to one file. */
#define ADD(field, amount) __atomic_add_fetch(&(field), (amount), __ATOMIC_RELAXED)

/* After vfork the table is still the parent's, and must be left as it is. */
static int owns_table(void) { return !owner || owner == getpid(); }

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

static void put(int descriptor, struct watched *file) {
    ADD(file->descriptors, 1);
    table[descriptor] = file;
    for (int seen = highest; seen < descriptor; seen = highest)
        __sync_bool_compare_and_swap(&highest, seen, descriptor);
}

static struct watched *take(int descriptor) {
    if (!find(descriptor) || !owns_table()) return NULL;
    return __atomic_exchange_n(&table[descriptor], NULL, __ATOMIC_ACQ_REL);
}

static int real_path(int descriptor, char *path) {
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length > 0) path[length] = 0;
    return length > 0;
}

static int is_under_test(dev_t device) {
    char word[32];
    const char *devices = getenv("BURSTLAB_DEVICES");
    snprintf(word, sizeof word, " %llu ", (unsigned long long)device);
    return devices && strstr(devices, word);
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
    return NO_PATTERN;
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

static void release(struct watched *file) { __atomic_clear(&slot_in_use[file->slot], __ATOMIC_RELEASE); }

/* For a descriptor that was closed by a way that is not intercepted. */
static void forget(int descriptor) {
    struct watched *file = take(descriptor);
    if (file) file->stream = NULL;
    if (file && !ADD(file->descriptors, -1)) release(file);
}

/* Where the stream's next byte would go. */
static long long place_of(struct watched *file) {
    struct stat status;
    if (!file->appends || fstat(fileno(file->stream), &status)) return ftello64(file->stream);
    return status.st_size + (long long)__fpending(file->stream);
}

static void follow(struct watched *file, FILE *stream) {
    file->stream = stream;
    file->appends = REAL(fcntl)(fileno(stream), F_GETFL) & O_APPEND;
    file->mark = place_of(file);
}

static FILE *standard_stream(int descriptor) {
    FILE *stream = descriptor == STDOUT_FILENO ? stdout : descriptor == STDERR_FILENO ? stderr : NULL;
    return stream && fileno(stream) == descriptor ? stream : NULL;
}

static void begin(struct watched *file) {
    if (file->stream) follow(file, file->stream);
    file->start_ns = read_clock(CLOCK_REALTIME);
    file->began_ns = now();
}

static void opened(int descriptor, int writes, FILE *stream, long long asked_ns) {
    int before = errno, pattern;
    long long open_ns = now() - asked_ns;
    char path[PATH_MAX];
    struct stat status;
    struct watched *file;
    forget(descriptor);
    if (writes && descriptor >= 0 && descriptor < MOST_DESCRIPTORS && owns_table() &&
        !fstat(descriptor, &status) && S_ISREG(status.st_mode) && real_path(descriptor, path) &&
        ((pattern = matching_line(path)) >= 0 || is_under_test(status.st_dev)) && (file = acquire())) {
        strcpy(file->path, path);
        file->pattern = pattern;
        file->inode = status.st_ino;
        file->before = status.st_size;
        file->stream = stream ? stream : standard_stream(descriptor);
        file->open_ns = open_ns;
        begin(file);
        put(descriptor, file);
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

/* Returns the record's length, with the zero that ends it. */
static int print_record(char *record, struct watched *file, const struct stat *status) {
    int length = sprintf(record, "%d %d %d %lld %lld %lld %lld %lld %lld %lld %lld %lld %lld %llu ",
                         file->pattern, file->error, file->synced, file->start_ns, file->began_ns,
                         file->ended_ns, file->open_ns, file->calls_ns, file->fsync_ns,
                         file->close_ns, file->calls, file->written + file->streamed,
                         (long long)status->st_size, (unsigned long long)status->st_dev);
    for (ssize_t at = 0; at < file->layout_bytes; at++)
        length += sprintf(record + length, "%02x", file->layout[at]);
    return 1 + length + sprintf(record + length, ",%lld,%lld,%lld,%lld,%lld,%d %s", file->before,
                                512LL * status->st_blocks, (long long)status->st_blksize,
                                file->reserved, file->jumps, file->mapped, file->path);
}

static void append_record(const char *record, size_t length) {
    const char *trace = getenv("BURSTLAB_TRACE");
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    int descriptor = trace ? REAL(open)(trace, flags, 0666) : -1;
    if (descriptor < 0 || REAL(write)(descriptor, record, length) != (ssize_t)length)
        perror("burstlab: cannot record an output");
    if (descriptor >= 0) REAL(close)(descriptor);
}

/* Reserved space counts among the holes until it is written. */
static long long bytes_in_holes(int descriptor, off64_t size) {
    off64_t position = REAL(lseek64)(descriptor, 0, SEEK_CUR), at = 0, holes = size, end;
    while ((at = REAL(lseek64)(descriptor, at, SEEK_DATA)) >= 0 &&
           (end = REAL(lseek64)(descriptor, at, SEEK_HOLE)) > at)
        holes -= end - at, at = end;
    REAL(lseek64)(descriptor, position, SEEK_SET);
    return holes;
}

/* Ends the file's burst. Returns whether there is anything to record. */
static int end_burst(int descriptor, struct watched *file, struct stat *status) {
    int has_written = file->written || file->streamed;
    if (file->pattern == NO_PATTERN && real_path(descriptor, file->path))
        file->pattern = matching_line(file->path); /* It may have been renamed while open. */
    if (file->pattern >= 0 && getenv("BURSTLAB_SYNC") && !file->synced && has_written)
        timed_sync(descriptor, file, REAL(fsync));
    file->ended_ns = now();
    fstat(descriptor, status);
    if (file->reserved) {
        long long holes = bytes_in_holes(descriptor, status->st_size);
        if (holes < file->reserved) file->reserved = holes;
    }
    if (has_written || file->error)
        file->layout_bytes = fgetxattr(descriptor, "lustre.lov", file->layout, MOST_LAYOUT_BYTES);
    return has_written || file->error || file->mapped || file->reserved || status->st_size != file->before;
}

/* Gives up one of the file's descriptors, and closes it if `closing`. `stream` is flushed first.
 * Returns what the closing call should. */
static int finish(int descriptor, struct watched *file, FILE *stream, int closing) {
    struct stat status;
    int flushed = 0, flush_error = 0, error = errno;
    /* The descriptor may have been replaced unseen. */
    int ours = !fstat(descriptor, &status) && status.st_ino == file->inode;
    if (ours) {
        count_stream(file);
        long long asked_ns = now();
        if (stream && (flushed = REAL(fflush)(stream))) file->error = flush_error = errno;
        ADD(file->calls_ns, now() - asked_ns);
        if (stream && ferror(stream) && !file->error) file->error = EIO;
    }
    int last = !ADD(file->descriptors, -1);
    int recorded = ours && last && end_burst(descriptor, file, &status);
    if (file->stream && fileno(file->stream) == descriptor) file->stream = NULL;

    long long closing_ns = now();
    int result = !closing ? 0 : stream ? REAL(fclose)(stream) : REAL(close)(descriptor);
    error = flushed ? flush_error : result ? errno : error;
    if (last) file->close_ns = now() - closing_ns;
    if (result && !file->error) file->error = error;

    if (recorded) append_record(file->record, print_record(file->record, file, &status));
    if (last) release(file);
    errno = error;
    return flushed ? EOF : result;
}

static void finish_all(int flushing) {
    for (int descriptor = 0; descriptor <= highest; descriptor++) {
        struct watched *file = take(descriptor);
        if (file) finish(descriptor, file, flushing ? file->stream : NULL, 0);
    }
}

static void after_destructors(int code, void *nothing) { (void)code, (void)nothing, finish_all(1); }

/* Fortran's library writes out its buffers in a destructor, which runs after this one. */
__attribute__((destructor)) static void at_exit(void) {
    if (on_exit(after_destructors, NULL)) finish_all(1);
}

/* A child records what it writes itself. */
static void after_fork(void) {
    owner = getpid();
    for (int descriptor = 0; descriptor <= highest; descriptor++) {
        struct watched *file = table[descriptor];
        struct stat status;
        if (!file || fstat(descriptor, &status)) continue;
        file->calls = file->written = file->streamed = file->reserved = file->jumps = 0;
        file->open_ns = file->calls_ns = file->fsync_ns = file->error = file->mapped = 0;
        file->before = status.st_size;
        begin(file);
    }
}

/* What pthread_atfork calls. Before glibc 2.28, that would need libpthread. */
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);

/* A shell opens the file of `program > file`. */
__attribute__((constructor)) static void adopt_inherited(void) {
    int before = errno;
    real_mmap = REAL(mmap);
    owner = getpid();
    __register_atfork(NULL, NULL, after_fork, NULL);
    for (int descriptor = 0; descriptor < MOST_INHERITED; descriptor++) {
        int flags = find(descriptor) ? -1 : REAL(fcntl)(descriptor, F_GETFL);
        if (flags >= 0) opened(descriptor, (flags & O_ACCMODE) != O_RDONLY, NULL, now());
    }
    errno = before;
}
