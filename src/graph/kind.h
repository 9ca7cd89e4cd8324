/* The descriptor of a kind of node: all that the passes, the layout pass, the planner and the
 * explanation know about it. Each file of ops/ defines one.
 *
 * A field that is left zero either makes the compiler cautious or is refused with an error. None
 * gives a wrong result. */
#ifndef TILEPOOL_GRAPH_KIND_H
#define TILEPOOL_GRAPH_KIND_H

#include "src/base/kinds.h"
#include "src/base/text.h"
#include "src/graph/attachments.h"

typedef struct tpi_node tpi_node;

/* Where a node's value comes from. The planner treats each role in its own way. */
typedef enum {
    TPI_ROLE_COMPUTED = 0,  /* a kernel computes it from the operands */
    TPI_ROLE_INPUT,         /* the caller binds it */
    TPI_ROLE_CONSTANT,      /* it is op.constant everywhere */
    TPI_ROLE_OUTPUT,        /* it is operand 0, stored in the caller's buffer */
    TPI_ROLE_VIEW,          /* it is the box of operand 0 that starts at op.origin */
    TPI_ROLE_ALIAS,         /* it is the stored operand 0, under the strides of its own tensor */
    TPI_ROLE_PART,          /* it is operand 1's memory, with operand 0 stored at op.origin */
    TPI_ROLE_SECOND_RESULT, /* the kernel of operand 0, the node just before it, computes it too */
} tpi_role;

/* How an operand's layout must relate to the layout of the node's result. */
typedef enum {
    TPI_SAME_LAYOUT = 0,     /* it has that layout, though its outer strides are free */
    TPI_SAME_INNERMOST_AXIS, /* any strides will do, unless they need a transpose */
    TPI_PREFERS_SAME_LAYOUT, /* any layout will do, but another costs as much as a conversion */
    TPI_ANY_LAYOUT,
    TPI_GIVES_LAYOUT, /* the result takes the operand's layout */
    TPI_STORED_AS_IS, /* it is stored in the node's memory, so it is best computed in that layout */
    TPI_SHARES_MEMORY,   /* it lies in the node's memory, so it cannot be converted */
    TPI_SEEN_BY_STRIDES, /* it is copied to NCSP, unless strides can show it as the node's value */
} tpi_layout_rule;

/* The box of an operand that the box `result` of the node's value depends on. Each axis of it
 * depends on that axis of `result` alone, and along N its size may not depend on where `result`
 * lies. tpi_operand_bounds then allows for broadcasting, and widens the box to one that kernels can
 * compute. */
typedef tpi_box tpi_bounds_function(const tpi_node *node, const tpi_tensor *operand,
                                    const tpi_box *result);

/* What a kind asks of one of its operands. */
typedef struct {
    tpi_bounds_function *bounds; /* required, unless the operand is unread */
    tpi_layout_rule layout;
    tp_layout fixed_layout;  /* with TPI_SAME_LAYOUT: if set, it stands for the result's layout */
    bool spans_images;       /* each image of the result needs all of the operand's */
    bool is_shared_by_tiles; /* all parts of some axis of the result need the same part of it */
    bool is_unread;          /* the node only comes after it, and takes none of its elements */
    bool always_fuses;   /* if their dims agree, the two share a stage without a look at the cost */
    bool stops_gradient; /* no gradient flows to it */
} tpi_operand_rule;

/* What a node computes, word by word, since structs have padding. */
enum { TPI_KEY_WORDS = 48 };
typedef struct {
    int count; /* a key that outgrows its words equals no other */
    int64_t words[TPI_KEY_WORDS];
} tpi_key;

/* What tp_gradients hands to a kind. The gradients of some kinds are made of each other, so they
 * build those nodes through here, and their files need not know each other. As with any builder
 * call, a failure stays in the graph and gives no value. */
typedef struct tpi_backprop tpi_backprop;
struct tpi_backprop {
    tp_graph *forward, *graph; /* the second takes the new nodes; they may be one graph */
    const tpi_node *node;      /* a copy of node `index` of the forward graph */
    int index;
    tp_value gradient; /* of the node's result */
    /* The type of that gradient, and of those that the kind builds: f64 if the node or an operand
     * is f64, and else f32. */
    tp_type type;
    /* Gives the value of a forward node, saving it if there are two graphs. */
    tp_value (*saved)(const tpi_backprop *of, int index);
    /* Adds a node with like's dims and the type of `first`, on one or two operands. */
    tp_value (*add)(const tpi_backprop *of, tpi_kind_id kind, tp_value first, tp_value second,
                    const tpi_tensor *like, const tpi_op *op);
    /* Adds a slice of `value` with like's dims and layout. */
    tp_value (*slice)(const tpi_backprop *of, tp_value value, const int64_t origin[TPI_AXES],
                      const tpi_tensor *like);
};

/* What the explanation hands to a kind. */
typedef struct tpi_printer tpi_printer;
struct tpi_printer {
    tpi_text *text;
    const tpi_node *node;
    const char *new_line;
    bool quoted;                            /* the text is a label of Graphviz's */
    tp_layout source_layout, result_layout; /* in which the step reads operand 0 and stores */
};

typedef struct {
    tpi_kind_id id;
    tpi_role role;
    tpi_operand_rule operands[TPI_OPERANDS];
    unsigned layouts; /* a bit for each tp_layout that it may run in; 0: all */

    /* Channel c of the result needs only channel c of each operand that has as many channels. All
     * tiles along C then have equal bounds, so the tiler measures only one of them. */
    bool is_channelwise;
    /* Each element comes from the operands' elements at the same place, and operands broadcast.
     * Its result may have any strides. */
    bool is_elementwise;
    /* It slides op.pool's window over operand 0, so the layout policy applies to it. */
    bool has_window;
    /* It has no such window, but in a pipeline it reads operand 0 as a window does. */
    bool has_taps;
    /* Its result, and not operand 0, is what the window slides over, so the places of the result
     * fall into phases of the window's period. */
    bool has_phases;
    /* It sums over op.sum.axis, and along the other axes is as an elementwise kind. */
    bool sums_one_axis;
    /* It copies the bits of operand 0 to any strides. */
    bool is_copy;
    /* Its stores are scattered, so they cannot go straight past the caches. */
    bool scatters_stores;
    /* Its result may be one channel of a wider NSPC operand. Other values of one channel are never
     * NSPC, which for them is the same as NCSP. */
    bool drops_channels;
    /* Each element is the partial result of a chunk. Chunks have no halo, so their dims count as
     * the operand's for always_fuses, and one column of them is enough for a tile. Their reader
     * starts a later stage, since it would put a whole window back in each tile. */
    bool gives_partials;

    /* Adds the attributes to the key by which equal nodes merge. If NULL, no two merge. */
    void (*add_to_key)(const tpi_node *node, tpi_key *key);
    /* Optional: whether it only stores operand 0, or changes its type, layout or index format. The
     * two then share a stage even if fusion is off. */
    bool (*finishes_operand)(const tpi_node *node, const tpi_node *operand);

    /* Optional: whether any box of its result needs whole planes of its operands. Tiles then cut no
     * plane, since each part would repeat all of the work. */
    bool (*needs_whole_planes)(const tpi_node *node);

    /* Optional: grows a box of its result to one that its kernel can compute. */
    void (*widen_result)(const tpi_node *node, tpi_box *box);

    /* Optional: copies what the node points to into a graph's list, and points the node there. */
    tp_status (*attach)(tpi_attachments **list, tpi_node *node);

    /* Optional: whether one end of an axis needs the other. It then starts a later stage, since a
     * tile at that end would compute all of its operand. */
    bool (*wraps)(const tpi_node *node);

    /* Builds the gradient of an operand, with that operand's dims; an elementwise kind gives the
     * result's dims. A view needs none. Otherwise, if NULL, tp_gradients refuses to go through the
     * node. */
    tp_value (*gradient)(const tpi_backprop *of, int which);
    /* Optional: whether this node's derivative is 0 everywhere, so that none need be built. */
    bool (*has_zero_derivative)(const tpi_node *node);

    /* A step is explained as "NAME of OPERANDS ATTRIBUTES", then its kernel, then any notes. The
     * three functions are optional, and put_name takes the place of `name`. */
    const char *name;
    void (*put_name)(const tpi_printer *out);
    void (*put_attributes)(const tpi_printer *out);
    void (*put_notes)(const tpi_printer *out);
} tpi_node_kind;

#define TPI_DECLARE_KIND(name) extern const tpi_node_kind tpi_node_##name;
TPI_FOR_EACH_KIND(TPI_DECLARE_KIND)
#undef TPI_DECLARE_KIND

static inline void tpi_key_add(tpi_key *key, int64_t word) {
    if (key->count < TPI_KEY_WORDS) key->words[key->count] = word;
    key->count++;
}

static inline void tpi_key_add_float(tpi_key *key, double number) {
    const union {
        double number;
        int64_t bits;
    } word = {number};
    tpi_key_add(key, word.bits);
}

#endif
