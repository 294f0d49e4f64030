/* What SIGHUP does to `serve`. */
#include "bridge/settings/reload.h"

#include "bridge/settings/logging.h"
#include "bridge/settings/memory.h"
#include "bridge/settings/settings_table.h"
#include "core/log.h"

static void list_changes(const struct settings *before, const struct settings *after, bool of_live,
                         struct buffer *out)
{
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];

        if ((setting->programs & PROGRAM_SERVE) && !(setting->traits & LIVE) == !of_live &&
            !config_agrees(before, after, setting))
            buffer_printf(out, "%s%s", out->size ? ", " : "", setting->name);
    }
}

static void tell(const struct reload *reload, const struct settings *fresh)
{
    const struct settings *before = reload->last ? &reload->last->settings : reload->first;
    struct buffer names = {0};

    list_changes(reload->first, fresh, false, &names);
    if (names.size)
        log_warning("%s: these change only with a restart: %s", fresh->config,
                    buffer_borrow_text(&names));
    buffer_clear(&names);
    list_changes(before, fresh, true, &names);
    if (!rules_agree(before->rules, fresh->rules))
        buffer_printf(&names, "%sthe rules", names.size ? ", " : "");
    log_line("reloaded %s%s%s", fresh->config ? fresh->config : "the files of its settings",
             names.size ? "; changed: " : "", buffer_borrow_text(&names));
    buffer_free(&names);
}

/* All that can fail comes before the first thing that changes. */
static bool apply(struct reload *reload, const struct settings *fresh, struct error *error)
{
    struct sinks next = {0};
    bool ready = front_prepare_keys(reload->front, fresh, error) &&
                 sinks_read_settings(&next, fresh, error) &&
                 sinks_replace(reload->sinks, &next, targets_engine(reload->targets), error);

    sinks_close(&next);
    if (!ready)
        return config_locate(fresh, error);
    front_change_keys(reload->front);
    logging_apply(fresh, PROGRAM_SERVE);
    targets_reload(reload->targets, fresh, memory_apply(fresh));
    reload->front->server.period = settings_period(fresh);
    return true;
}

void reload_follow(struct reload *reload, unsigned hangups)
{
    struct error error;

    if (reload->done == hangups)
        return;
    reload->done = hangups;

    struct config *fresh = config_load(reload->first, &error);
    if (!fresh || !apply(reload, &fresh->settings, &error)) {
        log_error("%s; the old settings stay in force", error.text);
        config_destroy(fresh);
        return;
    }
    tell(reload, &fresh->settings);
    config_destroy(reload->last);
    reload->last = fresh;
}
