/* A photo library of made-up captions and pixels, written to be looked at in a flame graph. */
#include "bridge/commands/demo_library.h"

#include <stdint.h>
#include <stdlib.h>

#include "core/util.h"

#define PHOTOS 4096
#define WORD 12
#define RESULTS 48
#define SIDE 512
#define SMALL_SIDE (SIDE / 2)
#define WINDOW 24

/* Each step keeps a frame of its own. It is not inlined, and it begins with KEEP_FRAME(), without
 * which a compiler gives a leaf no frame and so hides its caller. None ends in a tail call. */
#define STEP static __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "memory")

struct library {
    uint64_t seed;
    char captions[PHOTOS][WORD];
    unsigned scores[PHOTOS];
    unsigned results[RESULTS];
    uint8_t photo[SIDE][SIDE];
    uint8_t blurred[SIDE][SIDE];
    uint8_t thumbnail[SMALL_SIDE][SMALL_SIDE];
    uint8_t packed[2 * SIDE * SIDE];
    volatile uint64_t sent; /* so that no work can be optimised away */
};

static unsigned pick(struct library *library, unsigned limit)
{
    library->seed = library->seed * 6364136223846793005u + 1;
    return (unsigned)(library->seed >> 33) % limit;
}

struct library *library_create(void)
{
    struct library *library = calloc(1, sizeof *library);

    for (size_t i = 0; library && i < PHOTOS * WORD; i++)
        library->captions[i / WORD][i % WORD] = (char)('a' + pick(library, 26));
    return library;
}

STEP unsigned edit_distance(const char *a, const char *b)
{
    unsigned row[WORD + 1];

    KEEP_FRAME();
    for (unsigned j = 0; j <= WORD; j++)
        row[j] = j;
    for (unsigned i = 1; i <= WORD; i++) {
        unsigned diagonal = row[0]++;

        for (unsigned j = 1; j <= WORD; j++) {
            unsigned replaced = diagonal + (a[i - 1] != b[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[WORD];
}

STEP unsigned count_shared_pairs(const char *a, const char *b)
{
    unsigned shared = 0;

    KEEP_FRAME();
    for (unsigned i = 1; i < WORD; i++) {
        for (unsigned j = 1; j < WORD; j++)
            shared += a[i - 1] == b[j - 1] && a[i] == b[j];
    }
    return shared;
}

STEP void match_captions(struct library *library, const char *query)
{
    for (size_t i = 0; i < PHOTOS; i++) {
        const char *caption = library->captions[i];

        library->scores[i] =
            1 + WORD - edit_distance(query, caption) + count_shared_pairs(query, caption);
    }
}

STEP unsigned find_best_match(const struct library *library)
{
    unsigned best = 0;

    KEEP_FRAME();
    for (unsigned i = 1; i < PHOTOS; i++) {
        if (library->scores[i] > library->scores[best])
            best = i;
    }
    return best;
}

STEP void rank_results(struct library *library)
{
    for (size_t i = 0; i < RESULTS; i++) {
        library->results[i] = find_best_match(library);
        library->scores[library->results[i]] = 0;
    }
}

STEP uint32_t checksum(const void *bytes, size_t size)
{
    uint32_t sum = UINT32_MAX;

    KEEP_FRAME();
    for (size_t i = 0; i < size; i++) {
        sum ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
    }
    return ~sum;
}

STEP void send_response(struct library *library, const void *bytes, size_t size)
{
    library->sent += checksum(bytes, size);
}

void handle_search(struct library *library)
{
    match_captions(library, library->captions[pick(library, PHOTOS)]);
    rank_results(library);
    send_response(library, library->results, sizeof library->results);
    library->sent++;
}

STEP void decode_row(struct library *library, size_t y)
{
    KEEP_FRAME();
    for (size_t x = 0; x < SIDE; x++)
        library->photo[y][x] = (uint8_t)((x / 32 ^ y / 32) * 16 + (pick(library, 8) == 0));
}

STEP void load_photo(struct library *library)
{
    for (size_t y = 0; y < SIDE; y++)
        decode_row(library, y);
}

STEP void blur(struct library *library)
{
    KEEP_FRAME();
    for (size_t y = 0; y < SIDE; y++) {
        for (size_t x = 0; x < SIDE; x++) {
            unsigned sum = 0;

            for (size_t i = 0; i < 9; i++)
                sum += library->photo[(y + i / 3) % SIDE][(x + i % 3) % SIDE];
            library->blurred[y][x] = (uint8_t)(sum / 9);
        }
    }
}

STEP void downsample(struct library *library)
{
    KEEP_FRAME();
    for (size_t y = 0; y < SIDE; y++) {
        for (size_t x = 0; x < SIDE; x++) {
            uint8_t *pixel = &library->thumbnail[y / 2][x / 2];

            *pixel = (uint8_t)((x % 2 || y % 2 ? *pixel : 0) + library->blurred[y][x] / 4);
        }
    }
}

STEP const uint8_t *resize_photo(struct library *library)
{
    blur(library);
    downsample(library);
    return (const uint8_t *)library->thumbnail;
}

/* Returns the length of the longest repeat of what is at `at`, and how far back it starts. */
STEP size_t find_longest_repeat(const uint8_t *bytes, size_t at, size_t size, uint8_t *distance)
{
    size_t longest = 0;

    KEEP_FRAME();
    for (size_t back = 1; back <= MIN(at, WINDOW); back++) {
        size_t length = 0;

        while (length < MIN(size - at, UINT8_MAX) &&
               bytes[at + length] == bytes[at - back + length])
            length++;
        if (length > longest) {
            longest = length;
            *distance = (uint8_t)back;
        }
    }
    return longest;
}

STEP size_t compress_pixels(struct library *library, const uint8_t *pixels, size_t size)
{
    size_t packed = 0;

    for (size_t at = 0; at < size;) {
        uint8_t distance_or_pixel = pixels[at];
        size_t length = find_longest_repeat(pixels, at, size, &distance_or_pixel);

        library->packed[packed++] = (uint8_t)length;
        library->packed[packed++] = distance_or_pixel;
        at += MAX(length, 1);
    }
    return packed;
}

void handle_thumbnail(struct library *library)
{
    load_photo(library);
    size_t size = compress_pixels(library, resize_photo(library), sizeof library->thumbnail);
    send_response(library, library->packed, size);
    library->sent++;
}

STEP void archive_photo(struct library *library)
{
    const uint8_t *pixels = (const uint8_t *)library->photo;

    library->sent += checksum(pixels, sizeof library->photo);
    library->sent += compress_pixels(library, pixels, sizeof library->photo);
}

void handle_backup(struct library *library)
{
    load_photo(library);
    archive_photo(library);
    library->sent++;
}
