/*
 * Where the calls of a copy begin if the compiler has not marked that: at the first of its
 * instructions that runs in a turn of the caller's loop, leaving out those that were moved.
 */
#include "analysis/copy_flow.h"

#define PARAMETER_REACH 8 /* instructions that a start may wait for its parameters */

struct position {
	uint32_t line;
	uint32_t column;
};

struct inference {
	struct copy_flow *flow;
	const struct host_graph *graph;
	uint32_t first_line;
	uint8_t *
		depths; /* for each node, how many of the caller's loops around the copy it is in */
	uint8_t deepest; /* of the copy's nodes */
	bool failed;
};

/* In the copy's own source, so for what it has inlined in its turn, that of the call. */
static struct position position_of(const struct copy_flow *flow, uint32_t number)
{
	const struct inlined_copy *copies = flow->graph->host.copies.items;
	const struct node *node = copy_flow_node(flow, number);
	struct position position = {node->line, node->column};

	for (uint32_t at = node->copy; at != flow->copy; at = copies[at].parent)
		position = (struct position){copies[at].call_line, copies[at].call_column};
	return position;
}

static uint64_t key_of(const struct copy_flow *flow, uint32_t node)
{
	struct position position = position_of(flow, node);

	return (uint64_t)position.line << 32 | position.column;
}

static bool is_of_first_line(const struct inference *in, uint32_t node)
{
	return (in->flow->nodes[node] & NODE_OWN) &&
	       position_of(in->flow, node).line == in->first_line;
}

static bool is_same_call(const struct copy_flow *flow, uint32_t edge)
{
	return !(flow->edges[edge] & EDGE_FRESH);
}

/* ---- Whose each loop is ---- */

static bool is_own_loop(struct inference *in, const struct loop *loop, struct loop_share share)
{
	bool has_first_line = false;

	vec_each(node, &in->flow->own)
		has_first_line |= loop_has(loop, *node) && is_of_first_line(in, *node);
	/* Every call runs the first line, so a loop without it is within one call. */
	if (!has_first_line) {
		in->flow->count_is_unsure |= share.has_foreign_firm;
		return true;
	}
	/* `while (f())` is much like a loop of f's own. */
	in->flow->count_is_unsure |= !share.has_foreign_firm;
	return !share.has_foreign_code && loop->has_exit;
}

/* `counted` has, for each node, the header that has last added to its depth, plus one. */
static void sort_loop(struct inference *in, const struct loop *loop, uint32_t *counted)
{
	struct copy_flow *flow = in->flow;
	struct loop_share share = copy_flow_share(flow, loop);

	if (!share.own)
		return;
	if (is_own_loop(in, loop, share)) {
		flow->edges[loop->edge] |= EDGE_OWN_BACK;
		flow->nodes[loop->header] |= NODE_OPENS;
		vec_each(node, &flow->own)
			if (loop_has(loop, *node))
				flow->nodes[*node] |= NODE_IN_OWN_LOOP;
		return;
	}
	flow->nodes[loop->header] |= NODE_NEW_TURN;
	for (uint32_t node = 0; node < in->graph->count; node++) {
		if (loop_has(loop, node) && counted[node] != loop->header + 1) {
			counted[node] = loop->header + 1;
			in->depths[node] = (uint8_t)MIN(in->depths[node] + 1, UINT8_MAX);
		}
	}
}

static void sort_loops(struct inference *in)
{
	struct copy_flow *flow = in->flow;

	vec_each(loop, &in->graph->loops)
		sort_loop(in, loop, flow->queue);
	vec_each(node, &flow->own)
		in->deepest = MAX(in->deepest, in->depths[*node]);
	for (uint32_t i = 0; in->deepest && i < in->graph->edges.count; i++) {
		struct edge edge = in->graph->edges.items[i];
		bool leaves = in->depths[edge.to] < in->depths[edge.from] &&
			      !(flow->nodes[edge.from] & NODE_OWN);

		if (leaves ||
		    ((flow->nodes[edge.to] & NODE_NEW_TURN) && !(flow->edges[i] & EDGE_OWN_BACK)))
			flow->edges[i] |= EDGE_FRESH;
	}
}

/* ---- Which nodes can open a call ---- */

/* Beside a loop, a peeled turn has all that a turn in it has. What was hoisted or sunk has less. */
static void find_strays(struct inference *in)
{
	struct copy_flow *flow = in->flow;
	AUTO_MAP struct map inside = {0};
	uint32_t done = 0;

	vec_each(node, &flow->own)
		if (in->deepest && in->depths[*node] == in->deepest)
			in->failed |= !map_put(&inside, key_of(flow, *node), in);
	vec_each(first, &flow->own) {
		AUTO_MAP struct map here = {0};
		bool has_firm = false;

		if (in->depths[*first] == in->deepest || *first < done)
			continue;
		done = *first;
		do {
			if (flow->nodes[done] & NODE_OWN)
				in->failed |= !map_put(&here, key_of(flow, done), in);
			has_firm |= copy_flow_is_firm(flow, done);
			done++;
		} while (copy_flow_next(flow, done - 1) == done);
		for (uint32_t at = *first; !has_firm && here.count < inside.count && at < done;
		     at++)
			flow->nodes[at] |= NODE_STRAY;
	}
}

/*
 * Plain code of a later line was scheduled early if the first line follows it, and is a leftover if
 * it can follow that. Otherwise the first line has no code on its path, unless this is Go, which
 * never duplicates a call's code and gives its lines to the reloads on any path.
 */
static void find_openers(struct inference *in)
{
	struct copy_flow *flow = in->flow;

	vec_each(node, &flow->own)
		if (!(flow->nodes[*node] & NODE_STRAY) &&
		    (copy_flow_is_firm(flow, *node) || is_of_first_line(in, *node)))
			flow->nodes[*node] |= NODE_LEADS | NODE_OPENS | NODE_FOLLOWS;
	copy_flow_spread(flow, NODE_LEADS, BACKWARDS, is_same_call);
	copy_flow_spread(flow, NODE_FOLLOWS, FORWARDS, is_same_call);
	vec_each(node, &flow->own)
		if (!(flow->nodes[*node] & (NODE_STRAY | NODE_LEADS | NODE_FOLLOWS)) &&
		    !in->graph->routine->is_go)
			flow->nodes[*node] |= NODE_OPENS;
}

/* ---- Which of those do ---- */

static bool stays_closed(const struct copy_flow *flow, uint32_t edge)
{
	return !(flow->nodes[flow->graph->edges.items[edge].from] & NODE_OPENS);
}

/* An exception enters a copy's clean-up code within a call, unless the copy is all such code. */
static void find_states(struct inference *in)
{
	struct copy_flow *flow = in->flow;
	const struct host_graph *graph = in->graph;
	bool is_reachable = false;

	vec_each(node, &flow->own)
		is_reachable |= copy_flow_node(flow, *node)->is_reachable;
	flow->nodes[graph->start] |= NODE_CLOSED;
	for (uint32_t node = 0; node < graph->count; node++) {
		if (copy_flow_node(flow, node)->is_reachable != is_reachable)
			continue;
		if (flow->nodes[node] & NODE_OPENS)
			flow->nodes[node] |= NODE_OPENED;
		if (graph_in_degree(graph, node) == 0)
			flow->nodes[node] |= NODE_CLOSED;
		graph_each_out(edge, graph, node)
			if (flow->edges[edge] & EDGE_FRESH)
				flow->nodes[graph->edges.items[edge].to] |= NODE_CLOSED;
	}
	copy_flow_spread(flow, NODE_CLOSED, FORWARDS, stays_closed);
	copy_flow_spread(flow, NODE_OPENED, FORWARDS, is_same_call);
}

static bool may_be_open(const struct copy_flow *flow, uint32_t edge)
{
	return is_same_call(flow, edge) &&
	       (flow->nodes[flow->graph->edges.items[edge].from] & NODE_OPENED);
}

static bool may_be_either(const struct copy_flow *flow, uint32_t edge)
{
	return may_be_open(flow, edge) && stays_closed(flow, edge) &&
	       (flow->nodes[flow->graph->edges.items[edge].from] & NODE_CLOSED);
}

/* Where paths with and without an open call have met, only the edges into that place tell. */
static uint32_t back_to_join(const struct copy_flow *flow, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX && graph_in_degree(flow->graph, node) == 1; i++) {
		uint32_t edge = flow->graph->incoming[copy_flow_node(flow, node)->first_in];
		uint32_t from = flow->graph->edges.items[edge].from;

		if (!may_be_either(flow, edge) || copy_flow_next(flow, from) != node ||
		    from == flow->graph->count - 1)
			break;
		node = from;
	}
	return node;
}

static bool read_parameters(struct inference *in, uint32_t node, struct variables *out)
{
	const struct inline_host *host = &in->graph->host;
	struct code_place place = inline_host_place(
		host, in->flow->copy, copy_flow_node(in->flow, node)->link_address, NULL);

	in->failed |= !object_inlined_parameters(host->object, &place, out);
	return !in->failed;
}

/* The caller may still be computing an argument when the copy's first instruction runs. */
static uint32_t wait_for_parameters(struct inference *in, uint32_t node)
{
	struct copy_flow *flow = in->flow;
	uint32_t best = node;
	size_t most = 0;

	for (size_t i = 0; i < PARAMETER_REACH && node != NO_NODE; i++) {
		AUTO_VEC struct variables parameters = {0};
		size_t readable = 0;

		if (read_parameters(in, node, &parameters))
			vec_each(parameter, &parameters)
				readable += !parameter->value.unreadable[0];
		if (readable > most) {
			most = readable;
			best = node;
		}
		if (readable == parameters.count || node_is_firm(copy_flow_node(flow, node)) ||
		    ((flow->nodes[node] & NODE_OWN) && !is_of_first_line(in, node)))
			break;
		node = copy_flow_next(flow, node);
	}
	return best;
}

static void add_start(struct inference *in, struct call_start start)
{
	if (!start.is_conditional)
		start.node = wait_for_parameters(in, start.node);
	in->flow->nodes[start.node] |= NODE_START;
	in->failed |= !vec_push(&in->flow->starts, start);
}

/* If the caller decides between here and the copy's first firm node, this code may be hoisted. */
static bool is_ahead_of_call(const struct copy_flow *flow, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX * 4 && !node_is_firm(copy_flow_node(flow, node)); i++) {
		uint32_t edge = copy_flow_node(flow, node)->first_out;

		if (graph_out_degree(flow->graph, node) != 1 || !is_same_call(flow, edge))
			return false;
		node = flow->graph->edges.items[edge].to;
	}
	return !(flow->nodes[node] & NODE_OWN) && (flow->nodes[node] & NODE_LEADS);
}

static void consider_opener(struct inference *in, uint32_t opener)
{
	struct copy_flow *flow = in->flow;
	struct call_start start = {.node = back_to_join(flow, opener), .copy = flow->copy};
	bool is_undecided = false;

	graph_each_in(edge, in->graph, start.node)
		is_undecided |= may_be_either(flow, edge);
	flow->count_is_unsure |=
		is_undecided || is_ahead_of_call(flow, opener) || in->depths[opener] != in->deepest;
	if (is_undecided && !is_of_first_line(in, opener))
		return;
	graph_each_in(edge, in->graph, start.node)
		if (may_be_open(flow, edge) && !may_be_either(flow, edge))
			copy_flow_exempt(flow, &start, edge);
	flow->count_is_unsure |= start.is_conditional;
	add_start(in, start);
}

/* ---- Loops of the caller's that were unrolled ---- */

static bool has_new_parameter(const struct inference *in, uint32_t node)
{
	const struct inline_host *host = &in->graph->host;
	struct code_place place = inline_host_place(
		host, in->flow->copy, copy_flow_node(in->flow, node)->link_address, NULL);

	return object_inlined_parameter_changes(host->object, &place);
}

static bool has_repeated_firm(struct inference *in)
{
	AUTO_MAP struct map seen = {0};

	vec_each(number, &in->flow->own) {
		const struct node *node = copy_flow_node(in->flow, *number);
		uint64_t key = hash_mix(hash_mix(hash_mix(node->copy, node->line), node->column),
					node_calls(node) ? node->target + 1 : 0);

		if (!node_is_firm(node))
			continue;
		if (map_get(&seen, key))
			return true;
		in->failed |= !map_put(&seen, key, in);
	}
	return false;
}

/* The first statement comes again, with other parameters. Without those it may just be scheduled.
 */
static void find_restarts(struct inference *in)
{
	struct copy_flow *flow = in->flow;
	uint64_t first = UINT64_MAX;
	bool comes_again = false;

	vec_each(node, &flow->own) {
		if (copy_flow_is_firm(flow, *node))
			flow->nodes[*node] |= NODE_PAST_FIRM;
		if (first == UINT64_MAX && is_of_first_line(in, *node))
			first = key_of(flow, *node);
	}
	copy_flow_spread(flow, NODE_PAST_FIRM, FORWARDS, is_same_call);
	for (size_t i = 1; i < flow->own.count; i++) {
		uint32_t node = flow->own.items[i], before = flow->own.items[i - 1];

		if (key_of(flow, node) != first ||
		    !is_same_call(flow,
				  in->graph->incoming[copy_flow_node(flow, node)->first_in]) ||
		    (flow->nodes[node] & (NODE_START | NODE_CLOSED | NODE_IN_OWN_LOOP)))
			continue;
		comes_again |= flow->nodes[before] & NODE_PAST_FIRM;
		if (key_of(flow, before) > first && graph_in_degree(in->graph, node) == 1 &&
		    has_new_parameter(in, node)) {
			add_start(in, (struct call_start){.node = node, .copy = flow->copy});
			flow->count_is_unsure = true;
		}
	}
	flow->count_is_unsure |= comes_again && has_repeated_firm(in);
}

bool copy_flow_infer_starts(struct copy_flow *flow)
{
	AUTO_FREE uint8_t *depths = calloc(flow->graph->count, sizeof(*depths));
	struct inference in = {flow, flow->graph, UINT32_MAX, .depths = depths};
	bool has_firm = false;

	if (!depths)
		return false;
	vec_each(node, &flow->own) {
		uint32_t line = position_of(flow, *node).line;

		in.first_line = line ? MIN(in.first_line, line) : in.first_line;
		has_firm |= copy_flow_is_firm(flow, *node);
		flow->count_is_unsure |= copy_flow_node(flow, *node)->is_guessed;
	}
	/* Plain code can be merged with other code, or run before it is known to be needed. */
	flow->count_is_unsure |=
		flow->graph->host.is_optimised && (!has_firm || flow->graph->host.marks.count);
	sort_loops(&in);
	find_strays(&in);
	find_openers(&in);
	find_states(&in);
	for (uint32_t node = 0; node < flow->graph->count - 1; node++)
		if ((flow->nodes[node] & NODE_OPENS) && (flow->nodes[node] & NODE_CLOSED))
			consider_opener(&in, node);
	find_restarts(&in);
	return !in.failed;
}
