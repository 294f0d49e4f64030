/* A call graph for Graphviz: a node for each of the heaviest functions, and an edge for each call.
 * A call through functions that are left out is a dashed edge. */
#include "proto/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/heap.h"
#include "core/text.h"
#include "core/util.h"
#include "proto/counts.h"
#include "proto/markup.h"

#define USUAL_NODES 80
#define EDGES_PER_NODE 3
#define LINE_LENGTH 100 /* of a label, in bytes */

/* A recursive stack counts once in a sum. */
struct sum {
    int64_t weight;
    uint64_t count;
    const struct counted_stack *last;
};

struct node {
    struct sum self;
    struct sum total;
    uint32_t frame;
    bool shown;
};

struct edge {
    struct sum sum;
    uint32_t caller;
    uint32_t callee;
    bool direct;
};

struct graph {
    const struct profile *profile;
    struct counts counts;
    struct node *nodes; /* by frame */
    size_t node_count;
    struct buffer edges;
    int64_t whole;
};

static void add(struct sum *sum, const struct counted_stack *line)
{
    if (sum->last != line)
        *sum = (struct sum){sum->weight + line->weight, sum->count + line->count, line};
}

static int order_by_frame(const void *left, const void *right)
{
    return COMPARE(((const struct node *)left)->frame, ((const struct node *)right)->frame);
}

static int order_by_total(const void *left, const void *right)
{
    const struct node *a = left;
    const struct node *b = right;

    return a->total.weight != b->total.weight ? COMPARE(b->total.weight, a->total.weight)
                                              : order_by_frame(left, right);
}

static int order_by_self(const void *left, const void *right)
{
    const struct node *a = left;
    const struct node *b = right;

    return a->self.weight != b->self.weight ? COMPARE(b->self.weight, a->self.weight)
                                            : order_by_total(left, right);
}

/* By total weight alone, a framework's deep stack would crowd out the functions that do the work.
 * So half of the places go by self weight. Returns how many functions are left out. */
static size_t choose_nodes(struct graph *graph, size_t places)
{
    size_t half = (places + 1) / 2;
    size_t left_out = 0;

    qsort(graph->nodes, graph->node_count, sizeof *graph->nodes, order_by_self);
    for (size_t i = 0; i < MIN(half, graph->node_count) && graph->nodes[i].self.last; i++, places--)
        graph->nodes[i].shown = true;
    qsort(graph->nodes, graph->node_count, sizeof *graph->nodes, order_by_total);
    for (size_t i = 0; i < graph->node_count; i++) {
        struct node *node = &graph->nodes[i];

        if (node->shown || !node->total.last)
            continue;
        node->shown = places > 0;
        places -= node->shown;
        left_out += !node->shown;
    }
    qsort(graph->nodes, graph->node_count, sizeof *graph->nodes, order_by_frame);
    return left_out;
}

static void sum_nodes(struct graph *graph)
{
    for (uint32_t i = 0; i < graph->node_count; i++)
        graph->nodes[i].frame = i;
    for (size_t i = 0; i < graph->counts.stack_count; i++) {
        const struct counted_stack *line = &graph->counts.stacks[i];

        for (uint32_t j = 0; j < line->stack->depth; j++)
            add(&graph->nodes[line->stack->frames[j]].total, line);
        add(&graph->nodes[line->stack->frames[line->stack->depth - 1]].self, line);
        graph->whole += line->weight;
    }
}

static struct edge *find_edge(struct graph *graph, struct table *index, uint32_t caller,
                              uint32_t callee)
{
    uint64_t key = (uint64_t)caller << 32 | callee;
    size_t position = table_get(index, key);

    if (!position) {
        struct edge edge = {.caller = caller, .callee = callee};

        position = BUFFER_COUNT(&graph->edges, struct edge) + 1;
        graph->edges.failed |= !table_put(index, key, position);
        BUFFER_PUSH(&graph->edges, edge);
    }
    return graph->edges.failed ? NULL : &BUFFER_ITEMS(&graph->edges, struct edge)[position - 1];
}

static int order_edges(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;

    if (a->sum.weight != b->sum.weight)
        return COMPARE(b->sum.weight, a->sum.weight);
    return a->caller != b->caller ? COMPARE(a->caller, b->caller) : COMPARE(a->callee, b->callee);
}

static void sum_edges(struct graph *graph)
{
    struct table index = {0};

    for (size_t i = 0; i < graph->counts.stack_count; i++) {
        const struct counted_stack *line = &graph->counts.stacks[i];
        const uint32_t *caller = NULL;

        for (const uint32_t *frame = line->stack->frames;
             frame < line->stack->frames + line->stack->depth; frame++) {
            if (!graph->nodes[*frame].shown)
                continue;

            struct edge *edge = caller ? find_edge(graph, &index, *caller, *frame) : NULL;
            if (edge) {
                add(&edge->sum, line);
                edge->direct |= caller + 1 == frame;
            }
            caller = frame;
        }
    }
    table_free(&index);
    buffer_sort(&graph->edges, sizeof(struct edge), order_edges);
}

/* Writes clean text into a label, in lines of at most `length` bytes. */
static void write_text(struct buffer *out, const char *text, size_t length)
{
    size_t column = 0;

    for (size_t left = strlen(text); left;) {
        char one[5] = "";
        uint32_t character;
        size_t size = text_decode(text, left, &character);

        if ((column += size) > length) {
            buffer_append_text(out, "\\n");
            column = size;
        }
        memcpy(one, text, size);
        markup_write_text(out, character == '\\' ? "\\\\" : one);
        text += size;
        left -= size;
    }
}

static double share_of(const struct graph *graph, const struct sum *sum)
{
    return (double)sum->weight / (double)MAX(graph->whole, 1);
}

static void write_sum(struct buffer *out, const struct graph *graph, const char *before,
                      const struct sum *sum)
{
    buffer_append_text(out, before);
    markup_write_share(out, graph->profile, sum->weight, graph->whole, sum->count);
}

static void write_node(struct buffer *out, const struct graph *graph, const struct node *node)
{
    const struct frame *frame = profile_frame(graph->profile, node->frame);
    struct buffer origin = {0};

    markup_write_origin(&origin, frame);
    buffer_printf(out, "  f%u [label=\"", node->frame);
    write_text(out, frame->name, LINE_LENGTH);
    buffer_append_text(out, origin.size ? "\\nin " : "");
    write_text(out, buffer_borrow_text(&origin), LINE_LENGTH);
    if (node->self.last)
        write_sum(out, graph, "\\nself ", &node->self);
    write_sum(out, graph, "\\ntotal ", &node->total);
    buffer_printf(
        out, "\" fontsize=%.0f fillcolor=\"0.07 %.2f 1\" self=%" PRIu64 " total=%" PRIu64 "]\n",
        10 + 14 * sqrt(share_of(graph, &node->self)), 0.6 * sqrt(share_of(graph, &node->total)),
        node->self.count, node->total.count);
    buffer_free(&origin);
}

static void write_edge(struct buffer *out, const struct graph *graph, const struct edge *edge)
{
    double share = share_of(graph, &edge->sum);

    buffer_printf(
        out, "  f%u -> f%u [label=\" %s\" penwidth=%.1f weight=%.0f total=%" PRIu64 "%s]\n",
        edge->caller, edge->callee, counted_write(&graph->profile->counted, edge->sum.weight).text,
        1 + 5 * share, 1 + 99 * share, edge->sum.count, edge->direct ? "" : " style=dashed");
}

/* Takes `notes` apart in place. */
static void write_head(struct buffer *out, const struct graph *graph, struct buffer *notes)
{
    buffer_printf(out,
                  "digraph profile {\n  graph [total=%" PRIu64
                  " fontname=Helvetica labelloc=t labeljust=l label=\"",
                  graph->counts.total);
    for (const char *line = NULL; (line = buffer_cut_line(notes, line));) {
        write_text(out, line, SIZE_MAX);
        buffer_append_text(out, "\\l");
    }
    buffer_append_text(out, "\"]\n  node [shape=box style=filled fontname=Helvetica]\n"
                            "  edge [color=gray40 fontname=Helvetica fontsize=10]\n");
}

static void write_graph(struct buffer *out, struct graph *graph,
                        const struct format_options *options)
{
    size_t places = options->nodes ? options->nodes : USUAL_NODES;
    struct buffer notes = {0};

    sum_nodes(graph);

    size_t left_out = choose_nodes(graph, places);
    sum_edges(graph);

    size_t calls = BUFFER_COUNT(&graph->edges, struct edge);
    size_t edges = MIN(calls, EDGES_PER_NODE * places);
    markup_write_heading(&notes, graph->profile, format_options_title(options));
    buffer_append_byte(&notes, '\n');
    profile_write_notes(graph->profile, &notes);
    if (left_out || edges < calls)
        buffer_printf(&notes,
                      "%zu functions and %zu calls are left out; the option nodes allows more\n",
                      left_out, calls - edges);
    write_head(out, graph, &notes);
    for (size_t i = 0; i < graph->node_count; i++) {
        if (graph->nodes[i].shown)
            write_node(out, graph, &graph->nodes[i]);
    }
    for (size_t i = 0; i < edges; i++)
        write_edge(out, graph, &BUFFER_ITEMS(&graph->edges, struct edge)[i]);
    buffer_append_text(out, "}\n");
    out->failed |= notes.failed || graph->edges.failed;
    buffer_free(&notes);
}

void dot_write(struct buffer *out, const struct profile *profile,
               const struct format_options *options)
{
    struct graph graph = {.profile = profile,
                          .node_count = BUFFER_COUNT(&profile->frames, struct frame)};

    graph.nodes = heap_calloc(graph.node_count, sizeof *graph.nodes);
    if (graph.nodes && counts_make(&graph.counts, profile, options->period))
        write_graph(out, &graph, options);
    else
        out->failed = true;
    buffer_free(&graph.edges);
    counts_free(&graph.counts);
    free(graph.nodes);
}
