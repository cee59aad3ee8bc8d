/* The control flow graph of a function that has inlined copies. Each instruction is a node. */
#pragma once

#include "analysis/binary_function.h"
#include "dwarf/inline_tree.h"

#define NO_NODE UINT32_MAX

struct node {
	uint64_t link_address;
	uint64_t target; /* of a direct branch or call, or the word that a call goes through */
	const struct function_exit *exit; /* the exit that it may be, or NULL */
	enum instruction_kind kind;
	uint32_t copy; /* the innermost inlined copy that it belongs to */
	uint32_t line;
	uint32_t column;
	uint32_t first_out; /* these are positions in `edges` and in `incoming` */
	uint32_t first_in;
	uint8_t length;
	bool is_reachable; /* it can be reached without an exception */
	bool is_packed;	   /* it computes several values at once, perhaps for several calls */
	bool is_guessed;   /* an indirect jump whose table was not found */
};

struct edge {
	uint32_t from;
	uint32_t to;
};

/* The natural loop of one back edge. */
struct loop {
	uint32_t edge;
	uint32_t header;
	uint32_t code_count; /* how many of its nodes are not glue */
	uint32_t firm_count;
	bool has_exit;
	uint64_t *members; /* a bit for each node */
};

struct cfg {
	struct inline_tree tree;
	const struct binary_function *function;
	uint32_t count; /* of nodes: the instructions, and a hub that guessed jumps go through */
	uint32_t start; /* NO_NODE if the function cannot be decoded */
	VEC(struct node) nodes; /* by address; one more at the end closes the lists of edges */
	VEC(struct edge) edges;
	uint32_t *incoming;
	VEC(struct loop) loops; /* those of one header are together */
	bool lacks_loops;	/* the loops are too many to keep */
};

/* These macros set `edge` to the position of each edge in turn. */
#define graph_each_out(edge, graph, node)                          \
	for (uint32_t edge = (graph)->nodes.items[node].first_out; \
	     (edge) < (graph)->nodes.items[(node) + 1].first_out; (edge)++)
#define graph_each_in(edge, graph, node)                                     \
	for (uint32_t at_##edge = (graph)->nodes.items[node].first_in, edge; \
	     at_##edge < (graph)->nodes.items[(node) + 1].first_in &&        \
	     ((edge) = (graph)->incoming[at_##edge], true);                  \
	     at_##edge++)

void cfg_free(struct cfg *graph);

/* Returns NO_NODE unless an instruction starts at that address. */
uint32_t cfg_node_at(const struct cfg *graph, uint64_t link_address);

static inline uint32_t graph_in_degree(const struct cfg *graph, uint32_t node)
{
	return graph->nodes.items[node + 1].first_in - graph->nodes.items[node].first_in;
}

static inline uint32_t graph_out_degree(const struct cfg *graph, uint32_t node)
{
	return graph->nodes.items[node + 1].first_out - graph->nodes.items[node].first_out;
}

static inline bool loop_has(const struct loop *loop, uint32_t node)
{
	return loop->members[node / 64] >> node % 64 & 1;
}

/* Whether the instruction runs other code: a call, a system call or a tail call. */
static inline bool node_calls(const struct node *node)
{
	return node->kind == INSTRUCTION_CALL || node->kind == INSTRUCTION_CALL_INDIRECT ||
	       node->kind == INSTRUCTION_SYSTEM_CALL ||
	       (node->exit && (node->exit->kind == EXIT_TAIL || node->exit->kind == EXIT_BEYOND));
}

/*
 * A firm node is a call or a decision. Compilers move and merge other instructions far more freely.
 */
static inline bool node_is_firm(const struct node *node)
{
	return node_calls(node) || (node->line && (node->kind == INSTRUCTION_BRANCH ||
						   node->kind == INSTRUCTION_JUMP_INDIRECT));
}

/*
 * Glue is padding, jumps and code without a line. DWARF attributes glue to whichever copy lies
 * before it, so that attribution means nothing.
 */
static inline bool node_is_glue(const struct node *node)
{
	return !node_is_firm(node) &&
	       (!node->line || node->kind == INSTRUCTION_NOP || node->kind == INSTRUCTION_JUMP ||
		node->kind == INSTRUCTION_LANDING || node->kind == INSTRUCTION_RETURN);
}
