/* A stand-in application. It writes out.WAY in each of many ways, most after a header by write. */
#define _GNU_SOURCE
#include <aio.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HEAD = 16, DATA = 1 << 16, FAR = 1 << 26 };
static char data[DATA] = "data";
static int file;

static void must(int holds) {
    if (!holds) perror("ways_to_write"), exit(1);
}

static void head(const char *name, int flags) {
    file = open(name, O_RDWR | O_CREAT | flags, 0666);
    must(write(file, data, HEAD) == HEAD);
}

static void rest(long done) { must(done == DATA && !close(file)); }

static long body(int descriptor) { return write(descriptor, data, DATA); }

static void seen_ways(void) {
    struct iovec part = {data, DATA};
    int source = open("source", O_RDWR | O_CREAT, 0666), ends[2];
    off_t from = 0;
    must(body(source) == DATA && !lseek(source, 0, SEEK_SET) && !pipe(ends));
    head("out.pwritev2", 0), rest(pwritev2(file, &part, 1, HEAD, 0));
    head("out.copy_file_range", 0), rest(copy_file_range(source, NULL, file, NULL, DATA, 0));
    head("out.sendfile", 0), rest(sendfile(file, source, &from, DATA));
    must(fcntl(ends[1], F_SETPIPE_SZ, DATA) >= DATA && body(ends[1]) == DATA);
    head("out.splice", 0), rest(splice(ends[0], NULL, file, NULL, DATA, 0));
    head("out.dprintf", 0), rest(dprintf(file, "%*d", DATA, 1));

    head("out.aio", 0);
    struct aiocb request = {.aio_fildes = file, .aio_buf = data, .aio_nbytes = DATA, .aio_offset = HEAD};
    struct aiocb *list[] = {&request};
    must(!aio_write(&request) && !aio_suspend((const struct aiocb **)list, 1, NULL));
    rest(aio_return(&request));
    head("out.lio_listio", 0), request.aio_fildes = file;
    must(!lio_listio(LIO_WAIT, list, 1, NULL)), rest(aio_return(&request));

    head("out.dup", 0);
    int first = dup(file), second = fcntl(first, F_DUPFD_CLOEXEC, 0), third = dup3(second, 99, 0);
    close(file), close(first), close(second), file = third, rest(body(file));
    head("out.fork", 0);
    if (!fork()) _exit(body(file) != DATA);
    wait(NULL), close(file);

    char name[] = "draft.XXXXXX";
    file = mkstemp(name), must(write(file, data, HEAD) == HEAD), rest(body(file));
    must(!rename(name, "half") && !rename("half", "out.mkstemp"));
    head("open", 0), must(!rename("open", "out.renamed_open")), rest(body(file));
    head("linked", 0), rest(body(file)), must(!link("linked", "out.link"));
    mkdir("draft", 0777), head("draft/out.folder", 0), rest(body(file)), must(!rename("draft", "done"));
    must(freopen("out.freopen", "w", stdout) && printf("%*d", HEAD + DATA, 1) > 0);
    must(freopen("/dev/null", "w", stdout) != NULL);
}

/* The size of each of these is not what was written. */
static void odd_sizes(void) {
    head("out.sparse", 0), rest(pwrite(file, data, DATA, FAR));
    head("out.extended", 0), must(!ftruncate(file, FAR)), rest(body(file));
    head("out.reserved", 0), must(!posix_fallocate(file, 0, 16 * DATA)), rest(body(file));
    head("out.appended", O_APPEND), rest(body(file));
    head("out.overwritten", 0), rest(body(file));
}

static void unseen_ways(void) {
    head("out.syscall", 0), rest(syscall(SYS_write, file, data, DATA));
    head("out.appended_syscall", O_APPEND), rest(syscall(SYS_write, file, data, DATA));
    head("out.cut_syscall", 0), must(!ftruncate(file, HEAD)), rest(syscall(SYS_write, file, data, DATA));
    head("out.reserved_syscall", 0), must(!posix_fallocate(file, 0, 16 * DATA));
    rest(syscall(SYS_write, file, data, DATA));
    const char *names[] = {"out.mmap", "out.overwritten_mmap"};
    for (int number = 0; number < 2; number++) {
        head(names[number], 0), must(number || !ftruncate(file, DATA));
        char *mapping = mmap(NULL, DATA, PROT_WRITE, MAP_SHARED, file, 0);
        close(file), mapping[DATA - 1] = 1;
    }
    /* The same name again: once seen, and then not. */
    head("out.again", O_TRUNC), rest(body(file));
    head("out.again", O_TRUNC), rest(syscall(SYS_write, file, data, DATA));
}

int main(void) { seen_ways(), odd_sizes(), unseen_ways(); }
