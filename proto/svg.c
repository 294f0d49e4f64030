/* A flame graph in one SVG file. It is a whole picture without its script, which adds zooming and
 * searching. The script is the same in every file, and finds names only as text in the document. */
#include "proto/format.h"

#include <inttypes.h>

#include "core/util.h"
#include "proto/counts.h"
#include "proto/markup.h"

#define USUAL_NODES 20000
#define ROW_HEIGHT 17
#define HEAD_HEIGHT 56
#define ROOT UINT32_MAX

/* Shares of the whole. Narrower boxes show, or show their name, only when they are zoomed into. */
#define NARROWEST_SHOWN 0.0003
#define NARROWEST_NAMED 0.01

extern const unsigned char flame_script[]; /* proto/flame.js */

struct box {
    int64_t start;
    int64_t weight;
    uint64_t count;
    uint32_t frame;
    uint32_t depth; /* the root's is 0 */
};

/* Boxes, each before those of its callees. */
struct graph {
    const struct profile *profile;
    struct buffer boxes;
    size_t most;
    int64_t whole;
    size_t left_out;
};

static size_t box_count(const struct graph *graph)
{
    return BUFFER_COUNT(&graph->boxes, struct box);
}

static struct box *box_at(const struct graph *graph, size_t index)
{
    return &BUFFER_ITEMS(&graph->boxes, struct box)[index];
}

static int order_heaviest_first(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The weight of the heaviest box that there is no room for, or -1. No callee is heavier than its
 * caller, so what is heavier than this is a tree. */
static int64_t find_cutoff(struct graph *graph)
{
    struct buffer weights = {0};
    int64_t cutoff = -1;

    for (size_t i = 0; i < box_count(graph); i++)
        BUFFER_PUSH(&weights, box_at(graph, i)->weight);
    buffer_sort(&weights, sizeof(int64_t), order_heaviest_first);
    if (BUFFER_COUNT(&weights, int64_t) > graph->most + 1)
        cutoff = BUFFER_ITEMS(&weights, int64_t)[graph->most + 1];
    graph->boxes.failed |= weights.failed;
    buffer_free(&weights);
    return cutoff;
}

/* Drops the lightest boxes, but not the `depth` that are `open`, which may yet grow. */
static void prune(struct graph *graph, size_t *open, uint32_t depth)
{
    int64_t cutoff = find_cutoff(graph);
    size_t count = box_count(graph);
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        struct box box = *box_at(graph, i);
        bool is_open = box.depth < depth && open[box.depth] == i;

        if (is_open)
            open[box.depth] = kept;
        if (is_open || box.weight > cutoff)
            *box_at(graph, kept++) = box;
    }
    graph->left_out += count - kept;
    graph->boxes.size = kept * sizeof(struct box);
}

static void make_boxes(struct graph *graph, const struct counts *counts)
{
    struct box root = {.frame = ROOT};
    struct buffer path = {0}; /* the position of each box of the last stack, from the root on */

    BUFFER_PUSH(&graph->boxes, root);
    buffer_append(&path, &(size_t){0}, sizeof(size_t));
    for (size_t i = 0; i < counts->stack_count && !graph->boxes.failed && !path.failed; i++) {
        const struct counted_stack *line = &counts->stacks[i];
        uint32_t depth = 1;

        while (depth <= line->stack->depth && depth < BUFFER_COUNT(&path, size_t) &&
               box_at(graph, BUFFER_ITEMS(&path, size_t)[depth])->frame ==
                   line->stack->frames[depth - 1])
            depth++;
        path.size = depth * sizeof(size_t);
        if (box_count(graph) > 2 * graph->most + USUAL_NODES)
            prune(graph, BUFFER_ITEMS(&path, size_t), depth);
        for (; depth <= line->stack->depth; depth++) {
            struct box box = {
                .start = graph->whole, .frame = line->stack->frames[depth - 1], .depth = depth};

            if (BUFFER_PUSH(&graph->boxes, box))
                buffer_append(&path, &(size_t){box_count(graph) - 1}, sizeof(size_t));
        }
        for (size_t j = 0; j < BUFFER_COUNT(&path, size_t); j++) {
            box_at(graph, BUFFER_ITEMS(&path, size_t)[j])->weight += line->weight;
            box_at(graph, BUFFER_ITEMS(&path, size_t)[j])->count += line->count;
        }
        graph->whole += line->weight;
    }
    graph->boxes.failed |= path.failed;
    buffer_free(&path);
    prune(graph, &(size_t){0}, 1);
}

/* Each kind has the hues that it has in the viewer, and frames of one module share one. */
static void write_color(struct buffer *out, const struct frame *frame)
{
    static const struct {
        int hue;
        int spread;
        int saturation;
    } kinds[FRAME_KIND_COUNT] = {
        [FRAME_MANAGED] = {28, 30, 90}, [FRAME_INTERPRETED] = {100, 20, 50},
        [FRAME_NATIVE] = {175, 24, 48}, [FRAME_KERNEL] = {275, 20, 55},
        [FRAME_AWAIT] = {212, 8, 75},   [FRAME_BLOCKED] = {244, 0, 60},
        [FRAME_QUEUED] = {325, 0, 70},  [FRAME_UNKNOWN] = {345, 0, 20},
        [FRAME_MARKER] = {225, 0, 8},   [FRAME_TYPE] = {55, 8, 75},
        [FRAME_PAUSED] = {0, 0, 75}};
    int spread = kinds[frame->kind].spread;
    int offset = (int)(hash_text(frame->module[0] ? frame->module : frame->name, 0) %
                       (uint64_t)(spread + 1));

    buffer_printf(out, "hsl(%d,%d%%,%d%%)", kinds[frame->kind].hue - spread / 2 + offset,
                  kinds[frame->kind].saturation, 73 + (int)(frame->hash % 8));
}

static void write_box(struct buffer *out, const struct graph *graph, const struct box *box,
                      struct buffer *scratch)
{
    struct frame all = frame_make("all", "", FRAME_MARKER);
    const struct frame *frame =
        box->frame == ROOT ? &all : profile_frame(graph->profile, box->frame);
    double whole = (double)MAX(graph->whole, 1);
    double share = box->frame == ROOT ? 1 : (double)box->weight / whole;

    buffer_printf(out,
                  "<svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" data-start=\"%" PRId64
                  "\" data-weight=\"%" PRId64 "\" data-count=\"%" PRIu64 "\"%s><title>",
                  100 * (double)box->start / whole, box->depth * ROW_HEIGHT, 100 * share,
                  ROW_HEIGHT - 1, box->start, box->weight, box->count,
                  share < NARROWEST_SHOWN ? " display=\"none\"" : "");
    markup_write_text(out, frame->name);
    buffer_append_byte(out, '\n');
    markup_write_share(out, graph->profile, box->weight, graph->whole, box->count);
    buffer_clear(scratch);
    markup_write_origin(scratch, frame);
    buffer_append(out, "\n", scratch->size > 0);
    markup_write_text(out, buffer_borrow_text(scratch));
    buffer_append_text(out, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    write_color(out, frame);
    buffer_append_text(out, "\"/><text x=\"3\" y=\"12\">");
    markup_write_text(out, share < NARROWEST_NAMED ? "" : frame->name);
    buffer_append_text(out, "</text></svg>\n");
}

/* Returns the height that they take. */
static unsigned write_notes(struct buffer *out, const struct graph *graph, unsigned top)
{
    struct buffer notes = {0};
    unsigned height = 0;

    profile_write_notes(graph->profile, &notes);
    if (graph->left_out)
        buffer_printf(&notes,
                      "the %zu narrowest boxes are left out; the option nodes allows more\n",
                      graph->left_out);
    for (const char *line = NULL; (line = buffer_cut_line(&notes, line));) {
        height += ROW_HEIGHT;
        buffer_printf(out, "<text class=\"note\" x=\"1%%\" y=\"%u\">Note: ", top + height);
        markup_write_text(out, line);
        buffer_append_text(out, "</text>\n");
    }
    buffer_free(&notes);
    return height;
}

static void write_head(struct buffer *out, const char *heading, unsigned height)
{
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\" "
                  "font-family=\"system-ui, sans-serif\" font-size=\"12\">\n<title>",
                  height);
    markup_write_text(out, heading);
    buffer_append_text(out, "</title>\n<style>\n"
                            "#boxes svg { cursor: pointer }\n"
                            "#boxes rect { stroke: white; stroke-width: 0.5 }\n"
                            "#boxes svg:hover rect { stroke: black; stroke-width: 2 }\n"
                            "#boxes .caller { opacity: 0.55 }\n"
                            "#boxes .match rect { fill: #f08cf0 }\n"
                            ".note { fill: #555 }\n"
                            "</style>\n"
                            "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
                            "<text x=\"1%\" y=\"24\" font-size=\"15\" font-weight=\"600\">");
    markup_write_text(out, heading);
    buffer_printf(out,
                  "</text>\n<text id=\"details\" class=\"note\" x=\"1%%\" y=\"46\"/>\n"
                  "<svg id=\"boxes\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n",
                  HEAD_HEIGHT);
}

void svg_write(struct buffer *out, const struct profile *profile,
               const struct format_options *options)
{
    struct graph graph = {.profile = profile,
                          .most = options->nodes ? options->nodes : USUAL_NODES};
    struct buffer scratch = {0};
    struct buffer notes = {0};
    struct counts counts;
    unsigned bottom = 0;

    out->failed |= !counts_make(&counts, profile, options->period);
    make_boxes(&graph, &counts);
    for (size_t i = 0; i < box_count(&graph); i++)
        bottom = MAX(bottom, HEAD_HEIGHT + (box_at(&graph, i)->depth + 1) * ROW_HEIGHT);
    bottom += write_notes(&notes, &graph, bottom);

    markup_write_heading(&scratch, profile, format_options_title(options));
    write_head(out, buffer_borrow_text(&scratch), bottom + ROW_HEIGHT);
    for (size_t i = 0; i < box_count(&graph); i++)
        write_box(out, &graph, box_at(&graph, i), &scratch);
    buffer_printf(out, "</svg>\n%s<script><![CDATA[\n%s]]></script>\n</svg>\n",
                  buffer_borrow_text(&notes), (const char *)flame_script);

    out->failed |= graph.boxes.failed || notes.failed;
    buffer_free(&graph.boxes);
    buffer_free(&notes);
    buffer_free(&scratch);
    counts_free(&counts);
}
