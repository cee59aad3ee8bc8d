/*
 * Where the calls of a copy end: at the first instruction that is not the copy's own, once none of
 * its calls and decisions can follow. Plain instructions that were sunk further take no time to
 * speak of, and waiting for them would add the caller's time to the call.
 */
#include "analysis/inline_ends.h"

/* Whether an open call is over when it takes the edge, whatever code lies beyond. */
static bool is_final(const struct inline_bounds *bounds, uint32_t edge)
{
	uint32_t to = bounds->graph->edges.items[edge].to;
	const struct node *node = bounds_node(bounds, to);

	if (bounds->edges[edge] & EDGE_NO_CALL)
		return false;
	return (bounds->nodes[to] & (NODE_START | NODE_NEW_TURN)) ||
	       (node->exit && node->exit->kind == EXIT_RETURN) ||
	       (node_calls(node) && !(bounds->nodes[to] & NODE_OWN));
}

static bool is_not_final(const struct inline_bounds *bounds, uint32_t edge)
{
	return !is_final(bounds, edge);
}

static bool belongs_to_call(const struct inline_bounds *bounds, uint32_t number)
{
	const struct node *node = bounds_node(bounds, number);
	uint16_t flags = bounds->nodes[number];

	return (flags & NODE_NEEDED) || number == bounds->graph->count - 1 ||
	       (!(flags & NODE_FOREIGN_START) &&
		((flags & NODE_OWN) || node->kind == INSTRUCTION_NOP ||
		 node->kind == INSTRUCTION_LANDING));
}

static bool goes_on(const struct inline_bounds *bounds, uint32_t edge)
{
	return !is_final(bounds, edge) &&
	       belongs_to_call(bounds, bounds->graph->edges.items[edge].to);
}

/*
 * A call lasts at least until the calls inlined in it have begun, and ends before the next call
 * beside it begins.
 */
static void note_marks(struct inline_bounds *bounds)
{
	const struct inline_tree *tree = &bounds->graph->tree;
	uint32_t depth = tree->copies.items[bounds->copy].depth;

	vec_each(mark, &tree->marks) {
		uint32_t root = bounds->roots[mark->copy];
		uint32_t node = root == mark->copy ? NO_NODE
						   : cfg_node_at(bounds->graph, mark->link_address);

		if (node != NO_NODE && !root && tree->copies.items[mark->copy].depth <= depth)
			bounds->nodes[node] |= NODE_FOREIGN_START;
		else if (node != NO_NODE && root && !(bounds->nodes[node] & NODE_START))
			graph_each_in(edge, bounds->graph, node)
				if (graph_in_degree(bounds->graph, node) == 1)
					bounds->nodes[bounds->graph->edges.items[edge].from] |=
						NODE_NEEDED;
	}
}

static bool ends_at_once(const struct inline_bounds *bounds, const struct call_start *start)
{
	const struct node *node = bounds_node(bounds, start->node);
	bool is_last = start + 1 == bounds->starts.items + bounds->starts.count;

	if ((!is_last && start[1].node == start->node) ||
	    (node->exit && node->exit->kind == EXIT_RETURN))
		return true;
	return !(bounds->nodes[start->node] & NODE_OWN) &&
	       (node_calls(node) || !(bounds->nodes[start->node] & NODE_NEEDED));
}

void bounds_find_ends(struct inline_bounds *bounds)
{
	const struct cfg *graph = bounds->graph;

	note_marks(bounds);
	vec_each(node, &bounds->own)
		if (bounds_is_firm(bounds, *node))
			bounds->nodes[*node] |= NODE_NEEDED;
	bounds_spread(bounds, NODE_NEEDED, BACKWARDS, is_not_final);
	vec_each(start, &bounds->starts) {
		start->ends_at_once = ends_at_once(bounds, start);
		if (!start->ends_at_once)
			bounds->nodes[start->node] |= NODE_IN_CALL;
	}
	bounds_spread(bounds, NODE_IN_CALL, FORWARDS, goes_on);
	for (uint32_t edge = 0; edge < graph->edges.count; edge++)
		if ((bounds->nodes[graph->edges.items[edge].from] & NODE_IN_CALL) &&
		    !goes_on(bounds, edge))
			bounds->nodes[graph->edges.items[edge].to] |= NODE_END;
	vec_each(number, &bounds->own) {
		const struct node *node = bounds_node(bounds, *number);

		bounds->end_is_unsure |=
			node->is_guessed || (node_calls(node) && node->is_reachable &&
					     !(bounds->nodes[*number] & NODE_IN_CALL));
	}
}
