/* A workload's innermost loops. Python adds a fifth to a stat, or to a read from memory.
 *
 * calls.py describes the structures. After an edit, run envs/build-calls. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WORDS_PER_BLOCK 512

const char source_sha256[] = SOURCE_SHA256;

struct batch {
    int64_t count, deadline_ns;
    volatile int64_t made, writes;
    int64_t error;
    int64_t *starts_ns;
};

struct ring {
    uint64_t *words;
    int64_t words_each, count, next, every_word;
    uint64_t step;
};

enum operation { CREATE, STAT, OPEN, DELETE };

/* Returns the next buffer, once it differs from all that were written before. */
char *fresh_data(struct ring *ring)
{
    const int64_t words = ring->words_each;
    const uint64_t step = ring->step;
    uint64_t *own = ring->words + ring->next * words;

    if (ring->every_word)
        for (int64_t at = 0; at < words; at++)
            own[at] += step;
    else
        for (int64_t at = 0; at < words; at += WORDS_PER_BLOCK)
            own[at] += step;
    if (++ring->next == ring->count)
        ring->next = 0;
    return (char *)own;
}

/* Notes when the next call starts, and returns whether there is to be one. */
static int may_call(struct batch *batch)
{
    struct timespec now;

    if (batch->error || batch->made == batch->count)
        return 0;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (batch->starts_ns[batch->made] = now.tv_sec * 1000000000 + now.tv_nsec) < batch->deadline_ns;
}

/* Moves all `size` bytes. Returns 0, or the error. */
static int move(int file, int is_read, char *data, int64_t size, int64_t offset)
{
    while (size) {
        ssize_t moved = is_read ? pread(file, data, size, offset) : pwrite(file, data, size, offset);

        if (moved > 0)
            data += moved, size -= moved, offset += moved;
        else if (!moved)
            return EIO;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

void transfer(struct batch *batch, int file, const int64_t *offsets, const char *is_read,
              int64_t size, char *into, struct ring *ring)
{
    while (may_call(batch)) {
        const int reading = is_read[batch->made];

        batch->error = move(file, reading, reading ? into : fresh_data(ring), size, offsets[batch->made]);
        if (!batch->error)
            batch->made++, batch->writes += !reading;
    }
}

/* Opens or creates the file, and moves what it holds. */
static int visit(const char *name, int is_read, char *data, int64_t size)
{
    const int file = open(name, is_read ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL, 0600);
    int error;

    if (file < 0)
        return errno;
    error = move(file, is_read, data, size, 0);
    return close(file) && !error && errno != EINTR ? errno : error;
}

static int on_entry(const char *name, enum operation operation, int is_directory, int64_t size,
                    char *into, struct ring *ring)
{
    struct stat status;

    switch (operation) {
    case STAT: /* Before 2.33, glibc has no function of that name. */
        return syscall(SYS_newfstatat, AT_FDCWD, name, &status, 0) ? errno : 0;
    case OPEN:
        return visit(name, 1, into, size);
    case DELETE:
        return (is_directory ? rmdir(name) : unlink(name)) ? errno : 0;
    default:
        if (is_directory)
            return mkdir(name, 0700) ? errno : 0;
        return visit(name, 0, size ? fresh_data(ring) : into, size);
    }
}

/* Writes the number so that it ends before `end`, and returns where it begins. */
static char *digits_before(char *end, int64_t number)
{
    do
        *--end = '0' + number % 10;
    while (number /= 10);
    return end;
}

/* The entries are in the working directory, and are called WRITER.NUMBER. */
void entries(struct batch *batch, enum operation operation, int is_directory, int64_t writer,
             int64_t first, int64_t size, char *into, struct ring *ring)
{
    char text[48], *const end = text + sizeof text - 1;

    *end = 0;
    while (may_call(batch)) {
        char *name = digits_before(end, first + batch->made);

        *--name = '.';
        name = digits_before(name, writer);
        do
            batch->error = on_entry(name, operation, is_directory, size, into, ring);
        while (batch->error == EINTR);
        if (!batch->error)
            batch->made++;
    }
}
