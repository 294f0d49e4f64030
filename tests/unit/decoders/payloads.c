/* Writes the events of .NET's providers. */
#include "tests/unit/decoders/payloads.h"

#include "core/cursor.h"
#include "core/text.h"

struct writer payloads_begin(struct layout layout)
{
    const char *runtime = "Microsoft-Windows-DotNETRuntime";
    const char *rundown = "Microsoft-Windows-DotNETRuntimeRundown";
    const char *diagnostics = "Microsoft-Diagnostics-DiagnosticSource";
    struct writer writer = writer_begin(layout);

    writer_type(&writer, TYPE_SAMPLE, "Microsoft-DotNETCore-SampleProfiler", 0, "");
    writer_type(&writer, TYPE_LOAD, runtime, 143, "");
    writer_type(&writer, TYPE_UNLOAD, runtime, 144, "");
    writer_type(&writer, TYPE_PRESENT, rundown, 144, "");
    writer_type(&writer, TYPE_ENTRY_POINT, runtime, 159, "");
    writer_type(&writer, TYPE_MODULE, runtime, 152, "");
    writer_type(&writer, TYPE_MODULE_PRESENT, rundown, 154, "");
    writer_type(&writer, TYPE_SWITCH, "System.Threading.Tasks.TplEventSource", 25, "SetActivityId");
    writer_type(&writer, TYPE_ACTIVITY_START, diagnostics, 26, "ActivityStart");
    writer_type(&writer, TYPE_ACTIVITY_STOP, diagnostics, 27, "ActivityStop");
    writer_type(&writer, TYPE_REQUEST_START, diagnostics, 22, "Activity1Start");
    writer_type(&writer, TYPE_REQUEST_STOP, diagnostics, 23, "Activity1Stop");
    writer_type(&writer, TYPE_CALL_START, diagnostics, 24, "RecursiveActivity1Start");
    writer_type(&writer, TYPE_CALL_STOP, diagnostics, 25, "RecursiveActivity1Stop");
    writer_type(&writer, TYPE_DIAGNOSTIC, diagnostics, 28, "Event");
    writer_type(&writer, TYPE_LOG, "Microsoft-Extensions-Logging", 23, "FormattedMessage");
    writer_type(&writer, TYPE_OTHER, "Someone-Else", 143, "ActivityStart");
    writer_type(&writer, TYPE_ALLOCATION_TICK, runtime, 10, "");
    writer_type(&writer, TYPE_ALLOCATION_SAMPLE, runtime, 303, "");
    writer_type(&writer, TYPE_EXCEPTION, runtime, 80, "");
    writer_type(&writer, TYPE_CONTENTION_START, runtime, 81, "");
    writer_type(&writer, TYPE_CONTENTION_STOP, runtime, 91, "");
    writer_type(&writer, TYPE_SUSPENSION, runtime, 9, "");
    writer_type(&writer, TYPE_RESTART, runtime, 3, "");
    for (uint32_t thread = 1; thread <= 3; thread++)
        writer_thread(&writer, thread, WRITER_PID, NULL);
    writer_thread(&writer, SAMPLER_THREAD, WRITER_PID, NULL);
    return writer;
}

void payloads_guid(uint8_t *guid, const char *path)
{
    char digits[] = "00000000000000000000000000000000";
    struct cursor words = cursor_over(guid, 12);
    uint32_t sum = 0x599d99ad;

    for (size_t i = 0; path[i]; i++)
        digits[i] = path[i];
    text_from_hex(guid, 16, digits);
    if (!*path)
        return;
    while (cursor_left(&words))
        sum += cursor_u32(&words);
    sum = htole32(sum ^ WRITER_PID);
    memcpy(guid + 12, &sum, sizeof sum);
}

void payloads_sample(struct writer *writer, uint32_t sequence, uint64_t ticks, uint32_t stack)
{
    put_number(&writer->payload, 2, 4);
    writer_event(writer, (struct row){.type = TYPE_SAMPLE,
                                      .writer = SAMPLER_THREAD,
                                      .sequence = sequence,
                                      .thread = 1,
                                      .stack = stack,
                                      .ticks = ticks});
}

void payloads_other(struct writer *writer, uint32_t thread, uint32_t sequence, uint64_t ticks)
{
    put_number(&writer->payload, 0xabcdef, 3);
    writer_event(writer, (struct row){.type = TYPE_OTHER,
                                      .writer = thread,
                                      .sequence = sequence,
                                      .thread = thread,
                                      .ticks = ticks});
}

void payloads_method(struct writer *writer, uint64_t start, const char *type, const char *name)
{
    put_number(&writer->payload, 0x1111, 8);
    put_number(&writer->payload, 7, 8);
    put_number(&writer->payload, start, 8);
    put_number(&writer->payload, 0x40, 4);
    put_number(&writer->payload, 0x806000001, 8);
    put_utf16(&writer->payload, type);
    put_utf16(&writer->payload, name);
    put_utf16(&writer->payload, "void  ()");
    put_number(&writer->payload, 0, 2);
}

void payloads_module(struct writer *writer, uint64_t id, const char *path)
{
    put_number(&writer->payload, id, 8);
    put_number(&writer->payload, 0x2222, 16);
    put_utf16(&writer->payload, path);
    put_utf16(&writer->payload, "");
    put_number(&writer->payload, 0, 2);
}

void payloads_log(struct writer *writer, const char *logger, const char *message)
{
    put_number(&writer->payload, 0x100000001, 8);
    put_utf16(&writer->payload, logger);
    put_number(&writer->payload, 1, 4);
    put_utf16(&writer->payload, "MatchSuccess");
    put_utf16(&writer->payload, message);
}

void payloads_diagnostic(struct writer *writer, const char *text)
{
    size_t bars = 0;

    for (const char *at = text; *at; at++)
        bars += *at == '|';
    for (size_t field = 0; field <= bars; field++) {
        char value[256];
        size_t length = strcspn(text, "|");

        text_clean(value, sizeof value, text, length);
        put_utf16(&writer->payload, value);
        if (field == 1)
            put_number(&writer->payload, bars / 2, 2);
        text += length + (field < bars);
    }
}

void payloads_allocation_tick(struct writer *writer, uint32_t heap, uint64_t amount)
{
    put_number(&writer->payload, (uint32_t)amount, 4);
    put_number(&writer->payload, heap, 4);
    put_number(&writer->payload, 0, 2);
    put_number(&writer->payload, amount, 8);
    put_number(&writer->payload, 0, writer->layout.pointer_size);
    put_utf16(&writer->payload, "System.Byte[]");
}

void payloads_allocation_sample(struct writer *writer, const char *type, uint64_t size)
{
    put_number(&writer->payload, 0, 6);
    put_number(&writer->payload, 0, writer->layout.pointer_size);
    put_utf16(&writer->payload, type);
    put_number(&writer->payload, 0x1000, writer->layout.pointer_size);
    put_number(&writer->payload, size, 8);
}

void payloads_contention_stop(struct writer *writer, double nanoseconds)
{
    uint64_t bits;

    memcpy(&bits, &nanoseconds, sizeof bits);
    put_number(&writer->payload, 0, 3);
    put_number(&writer->payload, bits, 8);
}

struct writer payloads_tour(struct layout layout)
{
    struct writer writer = payloads_begin(layout);
    struct row row = {.type = TYPE_LOAD, .writer = 2, .sequence = 1, .thread = 2, .ticks = 2100};

    writer_stack(&writer, 1, (uint64_t[]){0xf0001010, 0x2020}, 2);
    payloads_sample(&writer, 1, 2000, 1);
    payloads_sample(&writer, 2, 3000000, 0);
    payloads_method(&writer, 0x2000, "Shop.Cart`1+<Pay>d__3[System.Int32]", "MoveNext");
    row.sorted = true;
    writer_event(&writer, row);

    row = (struct row){.type = TYPE_REQUEST_STOP, .writer = 3, .sequence = 1, .thread = 3};
    row.ticks = 2200;
    payloads_guid(row.activity, "1c0b");
    payloads_diagnostic(&writer, "A|Microsoft.AspNetCore.Hosting.HttpRequestIn.Stop|"
                                 "StatusCode|200|Path|/a/5|Values|[id, 5]");
    writer_event(&writer, row);
    payloads_other(&writer, 3, 2, 2300);

    writer_sequence_point(&writer, 4000000, 0,
                          (struct position[]){{SAMPLER_THREAD, 2}, {2, 4}, {3, 2}}, 3);
    writer_stack(&writer, 1, (uint64_t[]){0x3030}, 1);
    payloads_sample(&writer, 3, 5000000, 1);
    payloads_sample(&writer, 4, 5000100, 1);
    writer_remove_thread(&writer, (struct position){3, 2});
    writer_end(&writer);
    return writer;
}
