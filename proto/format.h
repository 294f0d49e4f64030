/* The output formats. A new one is one file, and one row in format.c. */
#ifndef PROTO_FORMAT_H
#define PROTO_FORMAT_H

#include "core/profile.h"
#include "proto/format_options.h"

struct format {
    const char *name;
    const char *extension;
    const char *content_type;
    /* Appends a finished profile, and of its frames and stacks at least those that rows use. */
    void (*write)(struct buffer *out, const struct profile *profile,
                  const struct format_options *options);
    /* NULL if it can hold any profile. Refuses one, or adds notes on what it will leave out. */
    bool (*check)(const struct profile *profile, const struct format_options *options,
                  struct buffer *notes, struct error *error);
    size_t max_size;    /* that its reader takes, or 0 */
    bool wants_order;   /* ask for its profile `in_order` */
    bool wants_links;   /* ask for its profile `linked` */
    bool wants_history; /* ask for its profile `with_history` */
    bool has_notes;     /* whoever reads it sees what profile_write_notes() says */
    bool binary;
};

/* Each format in turn, and then NULL. */
const struct format *format_at(size_t index);

const struct format *format_find(const char *name, struct error *error);

const struct format *format_default(void);

/* By the extension of `path`, which may be NULL; else the default. NULL if the extension is that
 * of a format that we do not write. */
const struct format *format_for_path(const char *path, struct error *error);

/* Makes the query ask for what the format needs. */
void format_prepare(const struct format *format, struct query *query);

/* Appends a finished profile to `out`, and to `notes` a line for each thing that its reader must
 * know. A failure leaves both as they were. */
bool format_write(const struct format *format, const struct profile *profile,
                  const struct format_options *options, struct buffer *out, struct buffer *notes,
                  struct error *error);

void dot_write(struct buffer *out, const struct profile *profile,
               const struct format_options *options);
void folded_write(struct buffer *out, const struct profile *profile,
                  const struct format_options *options);
void otlp_write(struct buffer *out, const struct profile *profile,
                const struct format_options *options);
void pprof_write(struct buffer *out, const struct profile *profile,
                 const struct format_options *options);
void recording_write(struct buffer *out, const struct profile *profile,
                     const struct format_options *options);
void sentry_write(struct buffer *out, const struct profile *profile,
                  const struct format_options *options);
void sentry_chunk_write(struct buffer *out, const struct profile *profile,
                        const struct format_options *options);
void speedscope_write(struct buffer *out, const struct profile *profile,
                      const struct format_options *options);
void svg_write(struct buffer *out, const struct profile *profile,
               const struct format_options *options);
void top_write(struct buffer *out, const struct profile *profile,
               const struct format_options *options);

bool recording_check(const struct profile *profile, const struct format_options *options,
                     struct buffer *notes, struct error *error);
bool sentry_check(const struct profile *profile, const struct format_options *options,
                  struct buffer *notes, struct error *error);
bool sentry_chunk_check(const struct profile *profile, const struct format_options *options,
                        struct buffer *notes, struct error *error);

#endif
