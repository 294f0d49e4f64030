/* Writes the events of .NET's providers as the runtime lays them out. */
#ifndef TESTS_UNIT_DECODERS_PAYLOADS_H
#define TESTS_UNIT_DECODERS_PAYLOADS_H

#include "tests/unit/decoders/writer.h"

#define SAMPLER_THREAD 9

enum type {
    TYPE_SAMPLE = 1,
    TYPE_LOAD,
    TYPE_UNLOAD,
    TYPE_PRESENT,
    TYPE_ENTRY_POINT,
    TYPE_MODULE,
    TYPE_MODULE_PRESENT,
    TYPE_SWITCH,
    TYPE_ACTIVITY_START,
    TYPE_ACTIVITY_STOP,
    TYPE_REQUEST_START,
    TYPE_REQUEST_STOP,
    TYPE_CALL_START,
    TYPE_CALL_STOP,
    TYPE_DIAGNOSTIC,
    TYPE_LOG,
    TYPE_OTHER,
    TYPE_ALLOCATION_TICK,
    TYPE_ALLOCATION_SAMPLE,
    TYPE_EXCEPTION,
    TYPE_CONTENTION_START,
    TYPE_CONTENTION_STOP,
    TYPE_SUSPENSION,
    TYPE_RESTART,
};

/* A stream with all of those types, threads 1 to 3, and the sampler's thread. */
struct writer payloads_begin(struct layout layout);

/* An activity id of process WRITER_PID, from the leading hexadecimal digits of its path. */
void payloads_guid(uint8_t *guid, const char *path);

/* These write a whole event. The first is of a managed thread, the second of no interest. */
void payloads_sample(struct writer *writer, uint32_t sequence, uint64_t ticks, uint32_t stack);
void payloads_other(struct writer *writer, uint32_t thread, uint32_t sequence, uint64_t ticks);

/* These fill in the payload of the next event. */
void payloads_method(struct writer *writer, uint64_t start, const char *type, const char *name);
void payloads_module(struct writer *writer, uint64_t id, const char *path);
void payloads_log(struct writer *writer, const char *logger, const char *message);
void payloads_allocation_tick(struct writer *writer, uint32_t heap, uint64_t amount);
void payloads_allocation_sample(struct writer *writer, const char *type, uint64_t size);
void payloads_contention_stop(struct writer *writer, double nanoseconds);

/* `text` is "SOURCE|NAME|KEY|VALUE|KEY|VALUE". */
void payloads_diagnostic(struct writer *writer, const char *text);

/* A whole stream with something of every kind. */
struct writer payloads_tour(struct layout layout);

#endif
