/* Looks at a sleeping thread through /proc. */
#include "session/kernel/peek.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "core/table.h"
#include "core/util.h"

#define COPY_SIZE (128 * KIB)

bool peek_is_running(const struct process *process, uint32_t thread)
{
    struct buffer stat = {0};
    bool running = process_read_thread(process, thread, "stat", &stat) &&
                   *proc_stat_field(&stat, STAT_STATE) == 'R';

    buffer_free(&stat);
    return running;
}

static enum peek_result failure(void)
{
    return errno == EACCES || errno == EPERM || errno == ENOSYS ? PEEK_DENIED : PEEK_RUNNING;
}

enum peek_result peek_at_stack(const struct process *process, uint32_t thread, struct buffer *room,
                               struct perf_user_state *state)
{
    if (!process_read_thread(process, thread, "syscall", room))
        return failure();

    /* The line is "running", or ends in the stack pointer and the instruction's. */
    char *line = (char *)buffer_borrow_text(room);
    char *last = strrchr(line, ' ');
    const char *before = last ? memrchr(line, ' ', (size_t)(last - line)) : NULL;
    if (!before)
        return PEEK_RUNNING;
    *state = (struct perf_user_state){
        .ip = strtoull(last, NULL, 16), .sp = strtoull(before, NULL, 16), .only_ip_and_sp = true};
    buffer_clear(room);
    if (!state->ip || !buffer_reserve(room, COPY_SIZE))
        return PEEK_RUNNING;

    ssize_t size = process_vm_readv((pid_t)thread, &(struct iovec){room->data, COPY_SIZE}, 1,
                                    &(struct iovec){table_pointer(state->sp), COPY_SIZE}, 1, 0);
    if (size < 0)
        return failure();
    state->copy = cursor_over(room->data, (size_t)size);
    state->copy_is_cut = size == COPY_SIZE;
    return PEEK_SLEEPING;
}
