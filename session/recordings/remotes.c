/* All remote targets, and the bridges that send their batches. */
#include "session/recordings/remotes.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"
#include "session/recordings/remote.h"

/* Of senders, and of targets. Those that have ended count until their history is gone. */
#define MAX_MEMBERS 65536

/* A host that is silent for this long, or for all of history, is taken to be gone. */
#define LONGEST_SILENCE (300 * SECOND)

/* Each bridge works out a process's start for itself. */
#define START_TOLERANCE SECOND

#define LOOK_INTERVAL (100 * MILLISECOND)

/* A name is kept for all of history, and for this many rounds more while its last chunk ages. */
#define NAME_ROUND (30 * SECOND)
#define SPARE_ROUNDS 4

/* Times are since the Unix epoch, but for `heard`, which is on our clock. */
struct sender {
    uint64_t id;
    int64_t until;   /* the end of its last batch */
    int64_t resumed; /* the start of its first batch after the last that were lost */
    int64_t patience;
    int64_t heard;
    bool finished;
};

/* It outlasts its session, so that an old batch that comes again is known for one. */
struct member {
    struct remote remote;
    uint64_t key;
    uint64_t process; /* a hash of what every bridge would call it */
    uint64_t sender;
    int64_t started;
    int64_t succeeded; /* when another bridge began to report the same process, or 0 */
};

struct remotes {
    struct hub *hub;
    struct hub_limits limits;
    struct remote_names names;
    struct table senders;    /* id -> struct sender */
    struct table members;    /* key -> struct member */
    struct table by_process; /* to the newest struct member */
    int64_t next_look;
    int64_t next_round;
    bool changed;
    bool ended;
};

struct remotes *remotes_create(struct hub *hub, struct hub_limits limits)
{
    struct remotes *remotes = heap_malloc(sizeof *remotes);

    if (!remotes)
        return NULL;
    *remotes = (struct remotes){.hub = hub,
                                .limits = limits,
                                .names.code = codemap_create(limits.memory / 3),
                                .next_look = TIME_EARLIEST,
                                .next_round = TIME_EARLIEST};
    return remotes;
}

void remotes_set_limits(struct remotes *remotes, struct hub_limits limits)
{
    remotes->limits = limits;
}

void remotes_destroy(struct remotes *remotes)
{
    if (!remotes)
        return;
    table_free_pointers(&remotes->senders);
    table_free_pointers(&remotes->members);
    table_free(&remotes->by_process);
    remote_names_free(&remotes->names);
    free(remotes);
}

/* The entry with this key, which is zeroed if it is new. NULL if there is no room. */
static void *find_or_add(struct table *table, uint64_t key, size_t size)
{
    void *entry = table_get_pointer(table, key);

    if (entry || table->count >= MAX_MEMBERS)
        return entry;
    entry = heap_calloc(1, size);
    if (entry && table_put_pointer(table, key, entry))
        return entry;
    free(entry);
    return NULL;
}

/* A bridge that was killed cannot say so, but its successor shows it. */
static void note_succession(struct remotes *remotes, struct member *member,
                            const struct target_info *info)
{
    struct member *earlier = table_get_pointer(&remotes->by_process, member->process);

    if (earlier && earlier != member && llabs(earlier->started - info->started) < START_TOLERANCE)
        earlier->succeeded = info->history.start;
    (void)table_put_pointer(&remotes->by_process, member->process, member);
}

/* `missing_since` is where the sender's lost batches begin, if some came just before this one. */
static void begin_session(struct remotes *remotes, struct member *member,
                          const struct recorded_target *target, int64_t missing_since,
                          int64_t oldest, int64_t wall_offset)
{
    const struct target_info *info = &target->info;
    int64_t start = MIN(MAX(missing_since, info->started), info->history.start);

    start = MAX(start, MAX(oldest, member->remote.until));

    struct session *session =
        remote_create_session(target, &remotes->names, remotes->limits.memory, start - wall_offset);
    hub_add_session(remotes->hub, session);
    member->remote = (struct remote){.session = session, .until = start};
    member->started = info->started;
    if (!member->process)
        member->process = hash_text(info->service, hash_text(info->host, info->pid));
    note_succession(remotes, member, info);
}

static bool take_target(struct remotes *remotes, const struct recorded_target *target,
                        const struct batch_head *head, int64_t missing_since, int64_t oldest,
                        int64_t wall_offset)
{
    const struct target_info *info = &target->info;
    uint64_t key = hash_text(info->host, target->id + info->pid);

    if (info->history.end <= oldest)
        return true;

    struct member *member = find_or_add(&remotes->members, key, sizeof *member);
    if (!member)
        return false;
    member->key = key;
    if (info->history.end <= member->remote.until)
        return true;
    if (!member->remote.session)
        begin_session(remotes, member, target, missing_since, oldest, wall_offset);
    member->sender = head->sender;
    member->succeeded = 0;
    remote_append(&member->remote, target, &remotes->names);
    if (target->exited || head->last)
        remote_end(&member->remote);
    return true;
}

bool remotes_take(struct remotes *remotes, const struct recording *batch, int64_t now,
                  int64_t wall_offset)
{
    const struct batch_head *head = &batch->batch;
    int64_t oldest = now + wall_offset - remotes->limits.history;
    int64_t missing_since = TIME_LATEST;
    bool fitted = true;

    if (remotes->ended || head->time.end <= oldest)
        return true;

    struct sender *sender = find_or_add(&remotes->senders, head->sender, sizeof *sender);
    if (!sender)
        return false;
    if (head->time.end <= sender->until)
        return true;
    if (sender->until && head->time.start > sender->until) {
        missing_since = sender->until;
        sender->resumed = head->time.start;
    }
    *sender = (struct sender){.id = head->sender,
                              .until = head->time.end,
                              .resumed = sender->resumed,
                              .patience = head->interval + REMOTES_PATIENCE,
                              .heard = now,
                              .finished = head->last};
    for (size_t i = 0; i < recording_count(batch); i++)
        fitted &= take_target(remotes, recording_target(batch, i), head, missing_since, oldest,
                              wall_offset);
    remotes->changed = true;
    return fitted;
}

static bool is_overdue(const struct sender *sender, int64_t wall_time)
{
    return wall_time - sender->until > sender->patience;
}

static void end_at(struct member *member, int64_t time)
{
    remote_skip(&member->remote, time);
    remote_end(&member->remote);
}

static void look_at(const struct remotes *remotes, struct member *member, int64_t now,
                    int64_t wall_offset)
{
    const struct sender *sender = table_get_pointer(&remotes->senders, member->sender);
    struct remote *remote = &member->remote;

    if (!sender ||
        now - sender->heard > MAX(MIN(LONGEST_SILENCE, remotes->limits.history), sender->patience))
        end_at(member, now + wall_offset);
    else if (sender->finished || sender->until - remote->until > BATCH_EDGE)
        end_at(member, sender->resumed); /* its bridge went on without it */
    else if (member->succeeded && now - sender->heard > sender->patience)
        end_at(member, member->succeeded);
    else if (is_overdue(sender, now + wall_offset))
        remote_set_overdue(remote, now);
}

/* Removing moves entries, so a pass may miss one. The next pass finds it. */
static void look_at_members(struct remotes *remotes, int64_t now, int64_t wall_offset)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&remotes->members, &position));) {
        struct member *member = table_pointer(slot->value);

        if (member->remote.session) {
            look_at(remotes, member, now, wall_offset);
        } else if (member->remote.until < now + wall_offset - remotes->limits.history) {
            if (table_get_pointer(&remotes->by_process, member->process) == member)
                table_remove(&remotes->by_process, member->process);
            table_remove(&remotes->members, member->key);
            free(member);
        }
    }
}

/* The time up to which every sender that is waited for has reported, new targets included. */
static int64_t look_at_senders(struct remotes *remotes, int64_t now, int64_t wall_offset)
{
    int64_t reported = TIME_LATEST;
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&remotes->senders, &position));) {
        struct sender *sender = table_pointer(slot->value);

        if (now - sender->heard > remotes->limits.history + sender->patience) {
            table_remove(&remotes->senders, sender->id);
            free(sender);
        } else if (!sender->finished && !is_overdue(sender, now + wall_offset)) {
            reported = MIN(reported, sender->until - wall_offset);
        }
    }
    return reported;
}

void remotes_step(struct remotes *remotes, int64_t now, int64_t wall_offset)
{
    if (remotes->ended || (!remotes->changed && now < remotes->next_look))
        return;
    remotes->changed = false;
    if (now >= remotes->next_look) {
        remotes->next_look = now + LOOK_INTERVAL;
        look_at_members(remotes, now, wall_offset);
    }
    if (now >= remotes->next_round) {
        remotes->next_round = now + NAME_ROUND;
        remote_names_sweep(
            &remotes->names,
            (uint16_t)MIN(remotes->limits.history / NAME_ROUND + SPARE_ROUNDS, UINT16_MAX));
    }
    hub_set_fleet(remotes->hub,
                  (struct hub_fleet){.open = true,
                                     .reported = look_at_senders(remotes, now, wall_offset),
                                     .bytes = remote_names_bytes(&remotes->names)});
}

void remotes_end(struct remotes *remotes)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&remotes->members, &position));) {
        struct member *member = table_pointer(slot->value);

        if (member->remote.session)
            remote_end(&member->remote);
    }
    remotes->ended = true;
    hub_set_fleet(remotes->hub, (struct hub_fleet){0});
}
