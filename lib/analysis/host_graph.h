/* The control flow graph of a function that has inlined copies, with a node for each instruction.
 */
#pragma once

#include "analysis/routine.h"
#include "dwarf/inline_host.h"

#define NO_NODE UINT32_MAX

struct node {
	uint64_t link_address;
	uint64_t target; /* of a direct branch or call, or the word that a call goes through */
	const struct way *way; /* by which it may leave the function, or NULL */
	enum instruction_kind kind;
	uint32_t copy; /* the innermost that it belongs to */
	uint32_t line;
	uint32_t column;
	uint32_t first_out; /* these are positions in `edges` and in `incoming` */
	uint32_t first_in;
	uint8_t length;
	bool is_reachable; /* without an exception */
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
	uint32_t code_count; /* of its nodes that are no glue */
	uint32_t firm_count;
	bool has_exit;
	uint64_t *members; /* a bit for each node */
};

struct host_graph {
	struct inline_host host;
	const struct routine *routine;
	uint32_t count; /* of the instructions, and then a node that guessed jumps go through */
	uint32_t start; /* NO_NODE if the function cannot be decoded */
	VEC(struct node) nodes; /* by address; one more at the end closes the lists of edges */
	VEC(struct edge) edges;
	uint32_t *incoming;
	VEC(struct loop) loops; /* those of one header are together */
	bool lacks_loops;	/* they are too many to keep */
};

/* These set `edge` to the position of each edge in turn. */
#define graph_each_out(edge, graph, node)                          \
	for (uint32_t edge = (graph)->nodes.items[node].first_out; \
	     (edge) < (graph)->nodes.items[(node) + 1].first_out; (edge)++)
#define graph_each_in(edge, graph, node)                                     \
	for (uint32_t at_##edge = (graph)->nodes.items[node].first_in, edge; \
	     at_##edge < (graph)->nodes.items[(node) + 1].first_in &&        \
	     ((edge) = (graph)->incoming[at_##edge], true);                  \
	     at_##edge++)

/* `host` is filled in, and the rest is zeroes. False if memory ran out; free it either way. */
MUST_CHECK bool host_graph_build(struct host_graph *graph, struct routines *routines);
void host_graph_free(struct host_graph *graph);

/* host_loops.c: also finds which nodes are reachable. False if memory ran out. */
MUST_CHECK bool host_graph_find_loops(struct host_graph *graph);

/* NO_NODE unless an instruction starts there. */
uint32_t host_graph_node_at(const struct host_graph *graph, uint64_t link_address);

static inline uint32_t graph_in_degree(const struct host_graph *graph, uint32_t node)
{
	return graph->nodes.items[node + 1].first_in - graph->nodes.items[node].first_in;
}

static inline uint32_t graph_out_degree(const struct host_graph *graph, uint32_t node)
{
	return graph->nodes.items[node + 1].first_out - graph->nodes.items[node].first_out;
}

static inline bool loop_has(const struct loop *loop, uint32_t node)
{
	return loop->members[node / 64] >> node % 64 & 1;
}

/* Whether other code runs before it is done. */
static inline bool node_calls(const struct node *node)
{
	return node->kind == INSTRUCTION_CALL || node->kind == INSTRUCTION_CALL_INDIRECT ||
	       node->kind == INSTRUCTION_SYSTEM_CALL ||
	       (node->way && (node->way->kind == WAY_TAIL || node->way->kind == WAY_BEYOND));
}

/* A call or a decision. Compilers move and merge other instructions far more freely. */
static inline bool node_is_firm(const struct node *node)
{
	return node_calls(node) || (node->line && (node->kind == INSTRUCTION_BRANCH ||
						   node->kind == INSTRUCTION_JUMP_INDIRECT));
}

/* Padding, jumps and code without a line count to whatever lies before them, which says nothing. */
static inline bool node_is_glue(const struct node *node)
{
	return !node_is_firm(node) &&
	       (!node->line || node->kind == INSTRUCTION_NOP || node->kind == INSTRUCTION_JUMP ||
		node->kind == INSTRUCTION_LANDING || node->kind == INSTRUCTION_RETURN);
}
