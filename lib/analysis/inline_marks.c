#include "analysis/inline_marks.h"

static bool has_code_from(const struct inline_bounds *bounds, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX && node != NO_NODE; i++, node = bounds_next(bounds, node)) {
		if (bounds->nodes[node] & NODE_OWN)
			return true;
		if (node_is_firm(bounds_node(bounds, node)))
			break;
	}
	return false;
}

static bool has_code_before(const struct inline_bounds *bounds, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX && node > 0; i++) {
		if (node_is_firm(bounds_node(bounds, --node)) || (bounds->nodes[node] & NODE_START))
			break;
		if (bounds->nodes[node] & NODE_OWN)
			return true;
		if (graph_in_degree(bounds->graph, node) != 1)
			break;
	}
	return false;
}

/* Whether a node is in a copy of the same function, at any depth of recursion. */
static bool is_in_same_function(const struct inline_bounds *bounds, uint32_t node)
{
	const struct inlined_copy *copies = bounds->graph->tree.copies.items;

	for (uint32_t at = bounds_node(bounds, node)->copy; at; at = copies[at].parent)
		if (copies[at].origin == copies[bounds->copy].origin)
			return true;
	return copies->origin == copies[bounds->copy].origin;
}

/*
 * The line table does not tell whether a mark at a label comes before or after the label. It is
 * taken to come before the label of the copy's own loop, and before a label that follows all of the
 * copy's code.
 */
static void settle_label(struct inline_bounds *bounds, struct call_start *start)
{
	const struct cfg *graph = bounds->graph;

	vec_each(loop, &graph->loops) {
		if (loop->header != start->node || !loop->has_exit)
			continue;

		struct loop_share share = bounds_share(bounds, loop);

		if (share.own && !share.has_foreign_code) {
			bounds_exempt(bounds, start, loop->edge);
			bounds->count_is_unsure = true;
		}
	}

	bool is_fallen_into = false;

	graph_each_in(edge, graph, start->node) {
		uint32_t from = graph->edges.items[edge].from;

		is_fallen_into |= from + 1 == start->node;
		if (from + 1 != start->node && is_in_same_function(bounds, from) &&
		    is_in_same_function(bounds, start->node) &&
		    inline_tree_jump_resumes(&graph->tree, bounds_node(bounds, from)->link_address,
					     start->mark)) {
			bounds_exempt(bounds, start, edge);
			bounds->count_is_unsure = true;
		}
	}
	if (!is_fallen_into || has_code_from(bounds, start->node))
		return;
	bounds->count_is_unsure = true;
	if (has_code_before(bounds, start->node))
		graph_each_in(edge, graph, start->node)
			if (graph->edges.items[edge].from + 1 != start->node)
				bounds_exempt(bounds, start, edge);
}

static bool is_unmarked(const struct inline_bounds *bounds, uint32_t edge)
{
	return !(bounds->nodes[bounds->graph->edges.items[edge].to] & NODE_START);
}

/*
 * If the copy's code can run without passing a mark, it has lost its mark or is shared with other
 * code, and the count is unsure.
 */
static void check_marks(struct inline_bounds *bounds)
{
	if (!(bounds->nodes[bounds->graph->start] & NODE_START))
		bounds->nodes[bounds->graph->start] |= NODE_CLOSED;
	bounds_spread(bounds, NODE_CLOSED, FORWARDS, is_unmarked);
	vec_each(node, &bounds->own)
		bounds->count_is_unsure |=
			(bounds->nodes[*node] & NODE_CLOSED) && bounds_is_firm(bounds, *node);
}

bool bounds_take_marks(struct inline_bounds *bounds)
{
	const struct cfg *graph = bounds->graph;

	vec_each(mark, &graph->tree.marks) {
		uint32_t node = bounds->roots[mark->copy] == mark->copy
					? cfg_node_at(graph, mark->link_address)
					: NO_NODE;

		bounds->count_is_unsure |=
			node == NO_NODE && bounds->roots[mark->copy] == mark->copy;
		if (node == NO_NODE)
			continue;
		bounds->nodes[node] |= NODE_START;
		if (!vec_push(&bounds->starts,
			      (struct call_start){.node = node, .copy = mark->copy, .mark = mark}))
			return false;
	}
	vec_each(start, &bounds->starts)
		if (graph_in_degree(graph, start->node) + (start->node == graph->start) > 1)
			settle_label(bounds, start);
	check_marks(bounds);
	return true;
}
