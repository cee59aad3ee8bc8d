#include "analysis/inline_state.h"

void bounds_spread(struct inline_bounds *bounds, enum node_flag flag, enum direction direction,
		   edge_test *passes)
{
	const struct cfg *graph = bounds->graph;
	size_t count = 0;

	for (uint32_t node = 0; node < graph->count; node++)
		if (bounds->nodes[node] & flag)
			bounds->queue[count++] = node;
	while (count > 0) {
		const struct node *node = bounds_node(bounds, bounds->queue[--count]);
		bool forwards = direction == FORWARDS;
		uint32_t end = forwards ? node[1].first_out : node[1].first_in;

		for (uint32_t at = forwards ? node->first_out : node->first_in; at < end; at++) {
			uint32_t edge = forwards ? at : graph->incoming[at];
			uint32_t other = forwards ? graph->edges.items[edge].to
						  : graph->edges.items[edge].from;

			if (!(bounds->nodes[other] & flag) && passes(bounds, edge)) {
				bounds->nodes[other] |= (uint16_t)flag;
				bounds->queue[count++] = other;
			}
		}
	}
}

struct loop_share bounds_share(const struct inline_bounds *bounds, const struct loop *loop)
{
	uint32_t own = 0, firm = 0;

	vec_each(node, &bounds->own) {
		own += loop_has(loop, *node);
		firm += loop_has(loop, *node) && bounds_is_firm(bounds, *node);
	}
	return (struct loop_share){own, own < loop->code_count, firm < loop->firm_count};
}

void bounds_exempt(struct inline_bounds *bounds, struct call_start *start, uint32_t edge)
{
	uint32_t from = bounds->graph->edges.items[edge].from;

	if (bounds_node(bounds, from)->kind == INSTRUCTION_JUMP_INDIRECT) {
		bounds->count_is_unsure = true;
		return;
	}
	bounds->edges[edge] |= EDGE_NO_CALL;
	start->is_conditional = true;
}

uint32_t bounds_next(const struct inline_bounds *bounds, uint32_t node)
{
	const struct cfg *graph = bounds->graph;

	if (graph_out_degree(graph, node) != 1)
		return NO_NODE;

	uint32_t next = graph->edges.items[bounds_node(bounds, node)->first_out].to;

	return graph_in_degree(graph, next) == 1 && next != graph->start && next != graph->count - 1
		       ? next
		       : NO_NODE;
}
