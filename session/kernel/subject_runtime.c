/* What a subject's runtime asks of us. */
#include "session/kernel/subject_runtime.h"

#include "core/log.h"
#include "core/text.h"
#include "core/util.h"

/* By then a runtime has been loaded, and has opened its map if it is going to. */
#define RECOGNITION_TIME (200 * MILLISECOND)
#define START_UP_TIME SECOND

#define NAMES_PATIENCE (5 * SECOND)

/* Nothing is said to be lacking of a process that cannot be asked. */
#define ALL_FLAGS (~0u)

void subject_read_flags(struct subject *subject)
{
    const struct runtime *runtime = subject->namer.runtime;
    struct buffer command = {0};
    struct buffer environment = {0};
    struct buffer lacks = {0};

    if (!subject->forked) {
        bool known = proc_read(subject->process.folder, "cmdline", &command) && command.size &&
                     proc_read(subject->process.folder, "environ", &environment);

        subject->flags = known ? runtime_read_flags(runtime, &command, &environment) : ALL_FLAGS;
    }
    runtime_write_lacks(runtime, subject->flags, false, &lacks);
    subject->namer.elsewhere = runtime->channel == CHANNEL_EVENTPIPE && !lacks.size;
    buffer_free(&command);
    buffer_free(&environment);
    buffer_free(&lacks);
}

void subject_recognise(struct subject *subject, const char *path)
{
    const struct runtime *runtime =
        subject->namer.runtime == runtime_native() ? runtime_of_file(path) : NULL;

    if (!runtime)
        return;
    subject->namer.runtime = runtime;
    subject->forked = false;
    subject->active = true;
    if (subject->looked_at)
        subject_read_flags(subject);
    else
        subject_look(subject);
}

bool subject_wants_tap(const struct subject *subject)
{
    return subject->namer.runtime->channel == CHANNEL_EVENTPIPE && !subject->forked &&
           !subject->claimed;
}

bool subject_borrows_stacks(const struct subject *subject)
{
    return subject->commons->borrows_stacks && subject->namer.elsewhere;
}

const char *subject_service(const struct subject *subject)
{
    const char *service = tags_find(&subject->identity.labels, "service");

    return service ? service : "it";
}

static void say_hint(struct subject *subject, const char *hint)
{
    if (hint[0] && commons_is_news(subject->commons, hint))
        log_line("hint: process %d: %s", subject->process.pid, hint);
}

static void announce(struct subject *subject)
{
    const struct runtime *runtime = subject->namer.runtime;

    /* A pool's workers and a script's tools would drown the rest, and a tap speaks for itself. */
    if (subject->announced || subject_wants_tap(subject) || subject->claimed ||
        (!subject->is_first && (subject->forked || runtime == runtime_native())))
        return;
    subject->announced = true;
    log_line("tapping %s (process %d, %s) with the perf sampler", subject_service(subject),
             subject->process.pid, runtime->name);
    /* A launched script may yet start .NET. */
    if (runtime == runtime_native() && subject->lineage->launch)
        return;
    if (subject->commons->traces)
        say_hint(subject, "its requests are not traced, because that works only for .NET");

    struct plan plan = agenda_plan(subject->lineage->agenda);
    if (schedule_kinds(&plan.schedule) & ~KINDS_OF_TIME)
        say_hint(subject, "only its CPU and wall time can be sampled; other kinds need .NET");
}

/* On a busy machine, a command that is named like a runtime may be slow to load it. */
static int64_t recognition_time(const struct subject *subject)
{
    const struct launch_flags *launch = subject->lineage->launch;

    return subject->is_first && launch && launch->runtime ? START_UP_TIME : RECOGNITION_TIME;
}

void subject_describe(struct subject *subject, bool final)
{
    const struct runtime *runtime = subject->namer.runtime;
    int64_t age =
        MAX(clock_now() - subject->began,
            subject->execs || subject->process.folder < 0 ? 0 : process_age(&subject->process));
    struct buffer text = {0};

    if (runtime->channel != CHANNEL_EVENTPIPE)
        runtime_write_hint(runtime, subject->flags, jit_channel_status(&subject->namer.jit).found,
                           &text);
    if (!text.size && subject->jvm_trouble)
        buffer_append_text(&text, subject->jvm_trouble);

    const char *hint = buffer_borrow_text(&text);
    uint64_t description = hash_text(hint, (uintptr_t)runtime);
    if (description != subject->described && !subject->claimed)
        batch_add(&subject->batch, &(struct event){EVENT_RUNTIME, 0, subject->began,
                                                   .runtime = {runtime->name, hint}});
    subject->described = description;
    if (final || age >= recognition_time(subject) || runtime != runtime_native())
        announce(subject);
    if (final || age >= START_UP_TIME)
        say_hint(subject, hint);
    buffer_free(&text);
}

void subject_poll_files(struct subject *subject)
{
    struct commons *commons = subject->commons;

    if (subject->polled == commons->round || subject->namer.elsewhere)
        return;
    subject->polled = commons->round;
    /* The JVM is in the middle of writing its map. */
    if (subject->jvm_pace.asking)
        return;
    jit_channel_poll(&subject->namer.jit, commons->round, commons->settled, &subject->batch);
    /* Code whose record came late may be replaced within this round. */
    (void)namer_review(&subject->namer, commons->settled);
}

static void judge_jvm(struct subject *subject, enum jvm_progress progress, struct error *error)
{
    subject->jvm_refused = progress == JVM_REFUSED;
    if (progress == JVM_WROTE) {
        subject->jvm_trouble = NULL;
    } else if ((subject->jvm_refused || !subject->jvm_trouble) &&
               subject->identity.text.bytes <= TARGET_MAX_TEXT) {
        error_set(error, ERROR_FAILED, "cannot get the names of its methods: %s", error->text);
        subject->jvm_trouble = arena_text(&subject->identity.text, error->text);
    }
}

/* True while a fresh map is on its way. */
static bool ask_jvm(struct subject *subject, int64_t complete)
{
    struct namer *namer = &subject->namer;
    struct jvm_pace *pace = &subject->jvm_pace;
    struct jit_file *map = namer->jit.files[JIT_OWN_MAP];
    int64_t now = clock_now();
    struct error error;

    if (!jvm_pace_wants(pace, namer->nameless_since != TIME_LATEST, subject->active, now))
        return jvm_pace_is_near(pace, now);
    if (!subject->jvm)
        subject->jvm = jvm_create(&subject->process, subject->temporary);

    enum jvm_progress progress = subject->jvm ? jvm_step(subject->jvm, now, &error) : JVM_FAILED;
    size_t named = 0;
    if (progress == JVM_WAITING)
        return true;
    if (!subject->jvm)
        error_no_memory(&error);
    judge_jvm(subject, progress, &error);
    if (progress == JVM_WROTE) {
        jit_file_rewind(map);
        do
            jit_channel_poll(&namer->jit, 0, complete, &subject->batch);
        while (jit_file_status(map)->behind && clock_now() - now < SECOND);
        named = namer_review(namer, complete);
        namer_give_up(namer, pace->asked);
    }
    jvm_pace_finish(pace, named > 0, now);
    return progress == JVM_WROTE && jvm_pace_is_near(pace, now);
}

int64_t subject_chase_names(struct subject *subject, int64_t complete)
{
    struct namer *namer = &subject->namer;
    struct rings *rings = subject->commons->probes.rings;
    bool asks = namer->runtime->channel == CHANNEL_ATTACH && namer->jit.files[JIT_OWN_MAP] &&
                !subject->forked && !subject->jvm_refused;
    int64_t named = complete;

    if (subject->polled == subject->commons->round) {
        (void)namer_review(namer, complete);
        subject->catching_up = jit_channel_status(&namer->jit).behind;
    }
    if (asks && ask_jvm(subject, complete) && namer->nameless_since != TIME_LATEST)
        named = namer->nameless_since - 1;
    if (subject->jvm_pace.asking || subject->catching_up)
        rings_hurry(rings, clock_now());
    if (subject->catching_up || subject_wants_tap(subject))
        named = subject->began;
    return MIN(MAX(named, complete - NAMES_PATIENCE), complete);
}
