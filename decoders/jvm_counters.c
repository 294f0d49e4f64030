/* Reads a JVM's hsperfdata file. */
#include "decoders/jvm_counters.h"

#include "core/util.h"

#define COUNTERS_MAGIC 0xc0c0feca

static void read_counter(struct cursor entry, const char *wanted, char value[8])
{
    struct cursor name = entry;
    struct cursor data = entry;

    cursor_skip(&entry, 4);
    cursor_skip(&name, cursor_u32(&entry));
    cursor_skip(&entry, 8);
    cursor_skip(&data, cursor_u32(&entry));

    const uint8_t *text = cursor_bytes(&name, strlen(wanted) + 1);
    if (!entry.failed && text && memcmp(text, wanted, strlen(wanted) + 1) == 0)
        cursor_copy(&data, value, MIN(cursor_left(&data), 7));
}

void jvm_counters_read(struct jvm_counters *counters, struct cursor file)
{
    struct cursor header = file;

    if (cursor_u32(&header) != COUNTERS_MAGIC)
        return;
    cursor_skip(&header, 20);
    cursor_skip(&file, cursor_u32(&header));
    for (uint32_t left = cursor_u32(&header); left; left--) {
        struct cursor peek = file;
        struct cursor entry = cursor_slice(&file, cursor_u32(&peek));

        if (!cursor_left(&entry))
            return;
        read_counter(entry, "sun.rt.jvmCapabilities", counters->capabilities);
        read_counter(entry, "java.property.java.vm.specification.version", counters->version);
    }
}
