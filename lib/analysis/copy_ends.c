/*
 * Where the calls of a copy end: once none of its calls and decisions can follow, at the first
 * instruction that is not its own. Plain instructions that were sunk further take no time to speak
 * of, and waiting for them would add the caller's.
 */
#include "analysis/copy_flow.h"

/* Whether an open call is over when it takes the edge, whatever code lies beyond. */
static bool is_final(const struct copy_flow *flow, uint32_t edge)
{
	uint32_t to = flow->graph->edges.items[edge].to;
	const struct node *node = copy_flow_node(flow, to);

	if (flow->edges[edge] & EDGE_NO_CALL)
		return false;
	return (flow->nodes[to] & (NODE_START | NODE_NEW_TURN)) ||
	       (node->way && node->way->kind == WAY_RETURN) ||
	       (node_calls(node) && !(flow->nodes[to] & NODE_OWN));
}

static bool is_not_final(const struct copy_flow *flow, uint32_t edge)
{
	return !is_final(flow, edge);
}

static bool belongs_to_call(const struct copy_flow *flow, uint32_t number)
{
	const struct node *node = copy_flow_node(flow, number);
	uint16_t flags = flow->nodes[number];

	return (flags & NODE_NEEDED) || number == flow->graph->count - 1 ||
	       (!(flags & NODE_FOREIGN_START) &&
		((flags & NODE_OWN) || node->kind == INSTRUCTION_NOP ||
		 node->kind == INSTRUCTION_LANDING));
}

static bool goes_on(const struct copy_flow *flow, uint32_t edge)
{
	return !is_final(flow, edge) && belongs_to_call(flow, flow->graph->edges.items[edge].to);
}

/* A call lasts until those inlined in it have begun, and not until the next one beside it has. */
static void note_marks(struct copy_flow *flow)
{
	const struct inline_host *host = &flow->graph->host;
	uint32_t depth = host->copies.items[flow->copy].depth;

	vec_each(mark, &host->marks) {
		uint32_t root = flow->roots[mark->copy];
		uint32_t node = root == mark->copy
					? NO_NODE
					: host_graph_node_at(flow->graph, mark->link_address);

		if (node != NO_NODE && !root && host->copies.items[mark->copy].depth <= depth)
			flow->nodes[node] |= NODE_FOREIGN_START;
		else if (node != NO_NODE && root && !(flow->nodes[node] & NODE_START))
			graph_each_in(edge, flow->graph, node)
				if (graph_in_degree(flow->graph, node) == 1)
					flow->nodes[flow->graph->edges.items[edge].from] |=
						NODE_NEEDED;
	}
}

static bool ends_at_once(const struct copy_flow *flow, const struct call_start *start)
{
	const struct node *node = copy_flow_node(flow, start->node);
	bool is_last = start + 1 == flow->starts.items + flow->starts.count;

	if ((!is_last && start[1].node == start->node) ||
	    (node->way && node->way->kind == WAY_RETURN))
		return true;
	return !(flow->nodes[start->node] & NODE_OWN) &&
	       (node_calls(node) || !(flow->nodes[start->node] & NODE_NEEDED));
}

void copy_flow_find_ends(struct copy_flow *flow)
{
	const struct host_graph *graph = flow->graph;

	note_marks(flow);
	vec_each(node, &flow->own)
		if (copy_flow_is_firm(flow, *node))
			flow->nodes[*node] |= NODE_NEEDED;
	copy_flow_spread(flow, NODE_NEEDED, BACKWARDS, is_not_final);
	vec_each(start, &flow->starts) {
		start->ends_at_once = ends_at_once(flow, start);
		if (!start->ends_at_once)
			flow->nodes[start->node] |= NODE_IN_CALL;
	}
	copy_flow_spread(flow, NODE_IN_CALL, FORWARDS, goes_on);
	for (uint32_t edge = 0; edge < graph->edges.count; edge++)
		if ((flow->nodes[graph->edges.items[edge].from] & NODE_IN_CALL) &&
		    !goes_on(flow, edge))
			flow->nodes[graph->edges.items[edge].to] |= NODE_END;
	vec_each(number, &flow->own) {
		const struct node *node = copy_flow_node(flow, *number);

		flow->end_is_unsure |=
			node->is_guessed || (node_calls(node) && node->is_reachable &&
					     !(flow->nodes[*number] & NODE_IN_CALL));
	}
}
