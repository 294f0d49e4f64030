/* Passes owned messages between threads. */
#include "core/mailbox.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/ceiling.h"

bool mailbox_open(struct mailbox *mailbox, struct error *error)
{
    *mailbox = (struct mailbox){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    if (mailbox->fd < 0)
        return error_set(error, ERROR_FAILED, "cannot create an eventfd: %s", strerror(errno));
    return true;
}

void mailbox_close(struct mailbox *mailbox)
{
    (void)close(mailbox->fd);
    (void)pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_post(struct mailbox *mailbox, struct letter *letter)
{
    letter->next = NULL;
    (void)pthread_mutex_lock(&mailbox->lock);
    bool was_empty = !mailbox->first;
    *(was_empty ? &mailbox->first : &mailbox->last->next) = letter;
    mailbox->last = letter;
    mailbox->bytes += letter->bytes;
    (void)pthread_mutex_unlock(&mailbox->lock);

    if (was_empty)
        (void)eventfd_write(mailbox->fd, 1);
}

struct letter *mailbox_take(struct mailbox *mailbox)
{
    eventfd_t count;

    /* Clearing the signal first can only cause a needless wake-up, never a missed one. */
    (void)eventfd_read(mailbox->fd, &count);
    (void)pthread_mutex_lock(&mailbox->lock);
    struct letter *letters = mailbox->first;
    mailbox->first = NULL;
    mailbox->bytes = 0;
    (void)pthread_mutex_unlock(&mailbox->lock);
    return letters;
}

size_t mailbox_backlog(const struct mailbox *mailbox)
{
    return mailbox->bytes;
}

bool mailbox_is_full(const struct mailbox *mailbox, size_t most)
{
    return mailbox->bytes > ceiling_fit(most);
}
