/* Preloaded into an application's ranks, to time the files that they write.
 *
 * A file is watched from its opening to the closing of its last descriptor. One record is then
 * appended to the file BURSTLAB_TRACE, in the form that formats/trace.py reads. It names the line of
 * BURSTLAB_WATCH that the file's real path matches. With BURSTLAB_SYNC set, such a file is synced
 * before it is closed. Other files on BURSTLAB_DEVICES are recorded too, as are renames, since a
 * file may get its name only once it is written.
 *
 * The C library's own writes for a FILE cannot be intercepted, so a stream's bytes are counted by
 * how far its position moves between seeks.
 *
 * Programs write checkpoints from signal handlers, so nothing here may call malloc.
 */
#include "watched.h"

void _exit(int code) {
    finish_all(0);
    for (;;) syscall(SYS_exit_group, code);
}

int close(int descriptor) {
    struct watched *file = take(descriptor);
    return file ? finish(descriptor, file, NULL, 1) : REAL(close)(descriptor);
}

int fclose(FILE *stream) {
    struct watched *file = find_stream(stream) ? take(fileno(stream)) : NULL;
    return file ? finish(fileno(stream), file, stream, 1) : REAL(fclose)(stream);
}

static int duplicated(int descriptor, int copy) {
    struct watched *file = find(descriptor);
    if (copy < 0 || copy == descriptor || copy >= MOST_DESCRIPTORS) return copy;
    forget(copy);
    if (!file || !owns_table()) return copy;
    if (!file->stream && standard_stream(copy)) follow(file, standard_stream(copy));
    put(copy, file);
    return copy;
}

/* What `copy` stood for is about to be closed, unless the call will fail. */
static void replacing(int descriptor, int copy) {
    int replaces = find(copy) && copy != descriptor && REAL(fcntl)(descriptor, F_GETFD) >= 0;
    struct watched *file = replaces ? take(copy) : NULL;
    if (file) finish(copy, file, NULL, 0);
}

int dup(int descriptor) { return duplicated(descriptor, REAL(dup)(descriptor)); }

int dup2(int descriptor, int copy) {
    replacing(descriptor, copy);
    return duplicated(descriptor, REAL(dup2)(descriptor, copy));
}

int dup3(int descriptor, int copy, int flags) {
    replacing(descriptor, copy);
    return duplicated(descriptor, REAL(dup3)(descriptor, copy, flags));
}

#define CONTROLS(name)                                                                             \
    int name(int descriptor, int command, ...) {                                                   \
        va_list rest;                                                                              \
        va_start(rest, command);                                                                   \
        int result = CALL(name, descriptor, command, va_arg(rest, void *));                        \
        va_end(rest);                                                                              \
        int copies = command == F_DUPFD || command == F_DUPFD_CLOEXEC;                             \
        return copies ? duplicated(descriptor, result) : result;                                   \
    }
CONTROLS(fcntl)
CONTROLS(fcntl64)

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

/* Fortified programs call the first four. */
int __openat_2(int folder, const char *path, int flags) { return openat(folder, path, flags, 0); }
int __openat64_2(int folder, const char *path, int flags) { return openat64(folder, path, flags, 0); }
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

#define REOPENS_STREAM(name)                                                                       \
    FILE *name(const char *path, const char *mode, FILE *stream) {                                 \
        struct watched *file = find_stream(stream) ? take(fileno(stream)) : NULL;                  \
        if (file) finish(fileno(stream), file, stream, 0);                                         \
        long long asked_ns = now();                                                                \
        stream = REAL(name)(path, mode, stream);                                                   \
        if (stream) opened(fileno(stream), strpbrk(mode, "wa+") != NULL, stream, asked_ns);        \
        return stream;                                                                             \
    }
REOPENS_STREAM(freopen)
REOPENS_STREAM(freopen64)

#define OPENS_TEMPORARY(name, parameters, ...)                                                     \
    int name parameters {                                                                          \
        long long asked_ns = now();                                                                \
        int descriptor = REAL(name)(__VA_ARGS__);                                                  \
        opened(descriptor, 1, NULL, asked_ns);                                                     \
        return descriptor;                                                                         \
    }
OPENS_TEMPORARY(mkstemp, (char *path), path)
OPENS_TEMPORARY(mkstemp64, (char *path), path)
OPENS_TEMPORARY(mkostemp, (char *path, int flags), path, flags)
OPENS_TEMPORARY(mkostemp64, (char *path, int flags), path, flags)
OPENS_TEMPORARY(mkstemps, (char *path, int suffix), path, suffix)
OPENS_TEMPORARY(mkstemps64, (char *path, int suffix), path, suffix)
OPENS_TEMPORARY(mkostemps, (char *path, int suffix, int flags), path, suffix, flags)
OPENS_TEMPORARY(mkostemps64, (char *path, int suffix, int flags), path, suffix, flags)

/* Finds the real path of a name on the file system under test. */
static int locate(int folder, const char *name, int flags, char *path, struct stat *status) {
    int descriptor = REAL(openat)(folder, name, O_PATH | O_CLOEXEC | flags);
    if (descriptor < 0) return 0;
    int found = !fstat(descriptor, status) && is_under_test(status->st_dev) && real_path(descriptor, path);
    REAL(close)(descriptor);
    return found;
}

/* Returns a slot with the record of the old name, or NULL if the move is of no interest. */
static struct watched *renaming(int folder, const char *name, int flags) {
    int before = errno;
    struct stat status;
    struct watched *move = acquire();
    if (move && locate(folder, name, flags, move->path, &status)) {
        move->pattern = RENAMED_FROM;
        move->mark = print_record(move->record, move, &status);
    } else if (move) {
        release(move);
        move = NULL;
    }
    errno = before;
    return move;
}

/* A file that only now turns out to be watched was not synced as it was closed. */
static int renamed(struct watched *move, int result, int folder, const char *name) {
    int before = errno, was_watched = move && matching_line(move->path) >= 0;
    struct stat status;
    if (move && !result && locate(folder, name, O_NOFOLLOW, move->path, &status)) {
        move->pattern = RENAMED_TO;
        move->start_ns = read_clock(CLOCK_REALTIME);
        if (getenv("BURSTLAB_SYNC") && !was_watched && S_ISREG(status.st_mode) &&
            matching_line(move->path) >= 0) {
            int descriptor = REAL(open)(move->path, O_RDONLY | O_CLOEXEC);
            if (descriptor >= 0) timed_sync(descriptor, move, REAL(fsync)), REAL(close)(descriptor);
        }
        append_record(move->record, move->mark + print_record(move->record + move->mark, move, &status));
    }
    if (move) release(move);
    errno = before;
    return result;
}

#define RENAMES(name, from, to, how, parameters, ...)                                              \
    int name parameters {                                                                          \
        struct watched *move = renaming(from, old, how);                                           \
        return renamed(move, CALL(name, __VA_ARGS__), to, new);                                    \
    }
RENAMES(rename, AT_FDCWD, AT_FDCWD, O_NOFOLLOW, (const char *old, const char *new), old, new)
RENAMES(link, AT_FDCWD, AT_FDCWD, O_NOFOLLOW, (const char *old, const char *new), old, new)
RENAMES(renameat, from, to, O_NOFOLLOW, (int from, const char *old, int to, const char *new),
        from, old, to, new)
RENAMES(renameat2, from, to, O_NOFOLLOW,
        (int from, const char *old, int to, const char *new, unsigned flags), from, old, to, new, flags)
RENAMES(linkat, from, to, flags & AT_SYMLINK_FOLLOW ? 0 : O_NOFOLLOW,
        (int from, const char *old, int to, const char *new, int flags), from, old, to, new, flags)

static void wrote_at(struct watched *file, long long place, long long bytes) {
    if (__atomic_exchange_n(&file->next, place + bytes, __ATOMIC_RELAXED) != place) ADD(file->jumps, 1);
}

/* `where`: the place in the file, or -1 for the position, which a stream on the descriptor shares. */
#define WRITES(type, name, where, parameters, ...)                                                 \
    type name parameters {                                                                         \
        struct watched *file = find(descriptor);                                                   \
        long long place = file ? (where) : 0;                                                      \
        if (place < 0) count_stream(file);                                                         \
        long long asked_ns = file ? now() : 0;                                                     \
        type done = CALL(name, __VA_ARGS__);                                                       \
        if (file) wrote(file, asked_ns, done > 0 ? done : 0, done < 0 && !declined());             \
        if (file && done > 0 && place >= 0) wrote_at(file, place, done);                           \
        if (file && done > 0 && place < 0)                                                         \
            file->mark = uses_stdio(file) ? place_of(file) : file->mark + done;                    \
        return done;                                                                               \
    }
#define BYTES int descriptor, const void *data, size_t size
#define PARTS int descriptor, const struct iovec *parts, int count
#define SPLICED int source, off64_t *from, int descriptor, off64_t *at, size_t size, unsigned flags
#define declined() 0
WRITES(ssize_t, write, -1, (BYTES), descriptor, data, size)
WRITES(ssize_t, pwrite, at, (BYTES, off_t at), descriptor, data, size, at)
WRITES(ssize_t, pwrite64, at, (BYTES, off64_t at), descriptor, data, size, at)
WRITES(ssize_t, writev, -1, (PARTS), descriptor, parts, count)
WRITES(ssize_t, pwritev, at, (PARTS, off_t at), descriptor, parts, count, at)
WRITES(ssize_t, pwritev64, at, (PARTS, off64_t at), descriptor, parts, count, at)
WRITES(int, vdprintf, -1, (int descriptor, const char *format, va_list rest), descriptor, format, rest)
WRITES(int, __vdprintf_chk, -1, (int descriptor, int flag, const char *format, va_list rest),
       descriptor, flag, format, rest)
#undef declined
/* Programs try these, and fall back on write. */
#define declined() (errno == EXDEV || errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP || errno == EBADF)
WRITES(ssize_t, pwritev2, at, (PARTS, off_t at, int flags), descriptor, parts, count, at, flags)
WRITES(ssize_t, pwritev64v2, at, (PARTS, off64_t at, int flags), descriptor, parts, count, at, flags)
WRITES(ssize_t, copy_file_range, at ? *at : -1, (SPLICED), source, from, descriptor, at, size, flags)
WRITES(ssize_t, splice, at ? *at : -1, (SPLICED), source, from, descriptor, at, size, flags)
WRITES(ssize_t, sendfile, -1, (int descriptor, int source, off_t *from, size_t size), descriptor,
       source, from, size)
WRITES(ssize_t, sendfile64, -1, (int descriptor, int source, off64_t *from, size_t size), descriptor,
       source, from, size)

#define PRINTS(name, parameters, call)                                                             \
    int name parameters {                                                                          \
        va_list rest;                                                                              \
        va_start(rest, format);                                                                    \
        int done = call;                                                                           \
        va_end(rest);                                                                              \
        return done;                                                                               \
    }
PRINTS(dprintf, (int descriptor, const char *format, ...), vdprintf(descriptor, format, rest))
PRINTS(__dprintf_chk, (int descriptor, int flag, const char *format, ...),
       __vdprintf_chk(descriptor, flag, format, rest))

static void submitted(int descriptor, long long place, long long bytes) {
    struct watched *file = find(descriptor);
    if (file) wrote(file, now(), bytes, 0), wrote_at(file, place, bytes);
}

/* A request counts as it is submitted, and is corrected when the program collects its result. */
#define ASYNCHRONOUS(bits)                                                                         \
    int aio_write##bits(struct aiocb##bits *request) {                                             \
        struct aiocb##bits asked = *request; /* Once it is done, it may be freed. */               \
        int result = REAL(aio_write##bits)(request);                                               \
        if (!result) submitted(asked.aio_fildes, asked.aio_offset, asked.aio_nbytes);              \
        return result;                                                                             \
    }                                                                                              \
    int lio_listio##bits(int mode, struct aiocb##bits *const list[restrict], int count,            \
                         struct sigevent *restrict event) {                                        \
        for (int at = 0; at < count; at++)                                                         \
            if (list[at] && list[at]->aio_lio_opcode == LIO_WRITE)                                 \
                submitted(list[at]->aio_fildes, list[at]->aio_offset, list[at]->aio_nbytes);       \
        return REAL(lio_listio##bits)(mode, list, count, event);                                   \
    }                                                                                              \
    ssize_t aio_return##bits(struct aiocb##bits *request) {                                        \
        struct watched *file = request->aio_lio_opcode == LIO_WRITE ? find(request->aio_fildes) : NULL; \
        int error = file ? REAL(aio_error##bits)(request) : 0;                                     \
        ssize_t done = REAL(aio_return##bits)(request);                                            \
        if (!file || error == EINPROGRESS) return done;                                            \
        ADD(file->written, (done > 0 ? done : 0) - (long long)request->aio_nbytes);                \
        if (error && error != ECANCELED) file->error = error;                                      \
        return done;                                                                               \
    }
ASYNCHRONOUS()
ASYNCHRONOUS(64)

/* What is written to a shared mapping cannot be seen. An allocator may call this from dlsym. */
void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t at) {
    struct watched *file = flags & MAP_ANONYMOUS ? NULL : find(descriptor);
    void *mapping = real_mmap ? real_mmap(address, size, protection, flags, descriptor, at)
                              : (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, at);
    if (file && mapping != MAP_FAILED && (flags & MAP_SHARED) && (protection & PROT_WRITE)) file->mapped = 1;
    return mapping;
}

void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off64_t at) {
    return mmap(address, size, protection, flags, descriptor, at);
}

/* Calls that change a file's size, or can leave a hole in it, without writing. */
#define SHAPES(type, name, note, parameters, ...)                                                  \
    type name parameters {                                                                         \
        struct watched *file = find(descriptor);                                                   \
        type result = REAL(name)(descriptor, __VA_ARGS__);                                         \
        if (file) note;                                                                            \
        return result;                                                                             \
    }
#define SOUGHT ADD(file->jumps, at || whence != SEEK_CUR)
#define CUT (ADD(file->jumps, size > 0), file->before = !result && size < file->before ? size : file->before)
#define RESERVED ADD(file->reserved, result ? 0 : size)
SHAPES(off_t, lseek, SOUGHT, (int descriptor, off_t at, int whence), at, whence)
SHAPES(off64_t, lseek64, SOUGHT, (int descriptor, off64_t at, int whence), at, whence)
SHAPES(int, ftruncate, CUT, (int descriptor, off_t size), size)
SHAPES(int, ftruncate64, CUT, (int descriptor, off64_t size), size)
SHAPES(int, fallocate, RESERVED, (int descriptor, int mode, off_t at, off_t size), mode, at, size)
SHAPES(int, fallocate64, RESERVED, (int descriptor, int mode, off64_t at, off64_t size), mode, at, size)
SHAPES(int, posix_fallocate, RESERVED, (int descriptor, off_t at, off_t size), at, size)
SHAPES(int, posix_fallocate64, RESERVED, (int descriptor, off64_t at, off64_t size), at, size)

/* Moves of a stream's position that write nothing new, and turns from writing to reading. */
#define MOVES(type, name, parameters, ...)                                                         \
    type name parameters {                                                                         \
        struct watched *file = find_stream(stream);                                                \
        count_stream(file);                                                                        \
        type result = REAL(name)(__VA_ARGS__);                                                     \
        int error = errno;                                                                         \
        long long place = file && file->stream ? place_of(file) : -1;                              \
        if (place >= 0) ADD(file->jumps, place > file->mark), file->mark = place;                  \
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
