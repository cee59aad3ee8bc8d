/* What the analyses of a copy share, and the starts that gcc has marked. */
#include "analysis/copy_flow.h"

void copy_flow_spread(struct copy_flow *flow, enum node_flag flag, enum direction direction,
		      edge_test *passes)
{
	const struct host_graph *graph = flow->graph;
	size_t count = 0;

	for (uint32_t node = 0; node < graph->count; node++)
		if (flow->nodes[node] & flag)
			flow->queue[count++] = node;
	while (count > 0) {
		const struct node *node = copy_flow_node(flow, flow->queue[--count]);
		bool forwards = direction == FORWARDS;
		uint32_t end = forwards ? node[1].first_out : node[1].first_in;

		for (uint32_t at = forwards ? node->first_out : node->first_in; at < end; at++) {
			uint32_t edge = forwards ? at : graph->incoming[at];
			uint32_t other = forwards ? graph->edges.items[edge].to
						  : graph->edges.items[edge].from;

			if (!(flow->nodes[other] & flag) && passes(flow, edge)) {
				flow->nodes[other] |= (uint16_t)flag;
				flow->queue[count++] = other;
			}
		}
	}
}

struct loop_share copy_flow_share(const struct copy_flow *flow, const struct loop *loop)
{
	uint32_t own = 0, firm = 0;

	vec_each(node, &flow->own) {
		own += loop_has(loop, *node);
		firm += loop_has(loop, *node) && copy_flow_is_firm(flow, *node);
	}
	return (struct loop_share){own, own < loop->code_count, firm < loop->firm_count};
}

void copy_flow_exempt(struct copy_flow *flow, struct call_start *start, uint32_t edge)
{
	uint32_t from = flow->graph->edges.items[edge].from;

	if (copy_flow_node(flow, from)->kind == INSTRUCTION_JUMP_INDIRECT) {
		flow->count_is_unsure = true;
		return;
	}
	flow->edges[edge] |= EDGE_NO_CALL;
	start->is_conditional = true;
}

uint32_t copy_flow_next(const struct copy_flow *flow, uint32_t node)
{
	const struct host_graph *graph = flow->graph;

	if (graph_out_degree(graph, node) != 1)
		return NO_NODE;

	uint32_t next = graph->edges.items[copy_flow_node(flow, node)->first_out].to;

	return graph_in_degree(graph, next) == 1 && next != graph->start && next != graph->count - 1
		       ? next
		       : NO_NODE;
}

/* ---- Marks ---- */

static bool has_code_from(const struct copy_flow *flow, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX && node != NO_NODE; i++, node = copy_flow_next(flow, node)) {
		if (flow->nodes[node] & NODE_OWN)
			return true;
		if (node_is_firm(copy_flow_node(flow, node)))
			break;
	}
	return false;
}

static bool has_code_before(const struct copy_flow *flow, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX && node > 0; i++) {
		if (node_is_firm(copy_flow_node(flow, --node)) || (flow->nodes[node] & NODE_START))
			break;
		if (flow->nodes[node] & NODE_OWN)
			return true;
		if (graph_in_degree(flow->graph, node) != 1)
			break;
	}
	return false;
}

/* At any depth of recursion. */
static bool is_in_same_function(const struct copy_flow *flow, uint32_t node)
{
	const struct inlined_copy *copies = flow->graph->host.copies.items;

	for (uint32_t at = copy_flow_node(flow, node)->copy; at; at = copies[at].parent)
		if (copies[at].origin == copies[flow->copy].origin)
			return true;
	return copies->origin == copies[flow->copy].origin;
}

/*
 * A mark at a label may lie on either side of it, which the line table does not tell. It lies
 * before the label of the copy's own loop, and before one that follows all of the copy's code.
 */
static void settle_label(struct copy_flow *flow, struct call_start *start)
{
	const struct host_graph *graph = flow->graph;

	vec_each(loop, &graph->loops) {
		if (loop->header != start->node || !loop->has_exit)
			continue;

		struct loop_share share = copy_flow_share(flow, loop);

		if (share.own && !share.has_foreign_code) {
			copy_flow_exempt(flow, start, loop->edge);
			flow->count_is_unsure = true;
		}
	}

	bool is_fallen_into = false;

	graph_each_in(edge, graph, start->node) {
		uint32_t from = graph->edges.items[edge].from;

		is_fallen_into |= from + 1 == start->node;
		if (from + 1 != start->node && is_in_same_function(flow, from) &&
		    is_in_same_function(flow, start->node) &&
		    inline_host_jump_resumes(&graph->host, copy_flow_node(flow, from)->link_address,
					     start->mark)) {
			copy_flow_exempt(flow, start, edge);
			flow->count_is_unsure = true;
		}
	}
	if (!is_fallen_into || has_code_from(flow, start->node))
		return;
	flow->count_is_unsure = true;
	if (has_code_before(flow, start->node))
		graph_each_in(edge, graph, start->node)
			if (graph->edges.items[edge].from + 1 != start->node)
				copy_flow_exempt(flow, start, edge);
}

static bool is_unmarked(const struct copy_flow *flow, uint32_t edge)
{
	return !(flow->nodes[flow->graph->edges.items[edge].to] & NODE_START);
}

/* Code that runs with no mark before it has lost one, or is shared with something else. */
static void check_marks(struct copy_flow *flow)
{
	if (!(flow->nodes[flow->graph->start] & NODE_START))
		flow->nodes[flow->graph->start] |= NODE_CLOSED;
	copy_flow_spread(flow, NODE_CLOSED, FORWARDS, is_unmarked);
	vec_each(node, &flow->own)
		flow->count_is_unsure |=
			(flow->nodes[*node] & NODE_CLOSED) && copy_flow_is_firm(flow, *node);
}

static bool take_marks(struct copy_flow *flow)
{
	const struct host_graph *graph = flow->graph;

	vec_each(mark, &graph->host.marks) {
		uint32_t node = flow->roots[mark->copy] == mark->copy
					? host_graph_node_at(graph, mark->link_address)
					: NO_NODE;

		flow->count_is_unsure |= node == NO_NODE && flow->roots[mark->copy] == mark->copy;
		if (node == NO_NODE)
			continue;
		flow->nodes[node] |= NODE_START;
		if (!vec_push(&flow->starts,
			      (struct call_start){.node = node, .copy = mark->copy, .mark = mark}))
			return false;
	}
	vec_each(start, &flow->starts)
		if (graph_in_degree(graph, start->node) + (start->node == graph->start) > 1)
			settle_label(flow, start);
	check_marks(flow);
	return true;
}

/* ---- The whole ---- */

/* gcc merges the like tails of copies, and then only the marks tell them apart. */
bool copy_is_grouped_with(const struct inlined_copy *copy, const struct inlined_copy *first)
{
	return copy->is_marked && first->is_marked && copy->is_wanted &&
	       copy->origin == first->origin && copy->recursion == first->recursion;
}

static bool take_nodes(struct copy_flow *flow, bool takes_glue)
{
	for (uint32_t i = 0; i < flow->graph->count; i++) {
		const struct node *node = copy_flow_node(flow, i);

		if (!flow->roots[node->copy] || (node_is_glue(node) && !takes_glue))
			continue;
		flow->nodes[i] |= NODE_OWN;
		if (!vec_push(&flow->own, i))
			return false;
	}
	return true;
}

static bool find_own(struct copy_flow *flow)
{
	const struct host_graph *graph = flow->graph;
	const struct inlined_copy *copies = graph->host.copies.items;

	for (uint32_t i = flow->copy; i < graph->host.copies.count; i++)
		flow->roots[i] =
			i == flow->copy || copy_is_grouped_with(&copies[i], &copies[flow->copy])
				? i
				: flow->roots[copies[i].parent];
	/* Without a mark, a jump or code without a line may be all that shows a call. */
	return take_nodes(flow, false) &&
	       (flow->own.count || copies[flow->copy].is_marked || take_nodes(flow, true));
}

/* A vectorised loop makes several calls in one turn. It makes none that are out of line. */
static bool may_be_vectorised(const struct copy_flow *flow)
{
	bool is_packed = false;

	vec_each(node, &flow->own) {
		if (node_calls(copy_flow_node(flow, *node)))
			return false;
		if (!is_packed && copy_flow_node(flow, *node)->is_packed)
			vec_each(loop, &flow->graph->loops)
				is_packed |= loop_has(loop, *node);
	}
	return is_packed;
}

bool copy_flow_begin(struct copy_flow *flow, const struct host_graph *graph, uint32_t copy)
{
	*flow = (struct copy_flow){
		.graph = graph,
		.copy = copy,
		.roots = calloc(graph->host.copies.count, sizeof(*flow->roots)),
		.nodes = calloc(graph->count, sizeof(*flow->nodes)),
		.edges = calloc(graph->edges.count + 1, sizeof(*flow->edges)),
		.queue = calloc(graph->count, sizeof(*flow->queue)),
		.count_is_unsure = graph->lacks_loops,
	};
	if (!flow->roots || !flow->nodes || !flow->edges || !flow->queue || !find_own(flow))
		return false;
	flow->count_is_unsure |= may_be_vectorised(flow);
	return graph->host.copies.items[copy].is_marked ? take_marks(flow)
							: copy_flow_infer_starts(flow);
}

void copy_flow_free(struct copy_flow *flow)
{
	free(flow->roots);
	free(flow->nodes);
	free(flow->edges);
	free(flow->queue);
	vec_free(&flow->own);
	vec_free(&flow->starts);
}
