/*
 * Where the calls of a copy begin if the compiler has left no marks: at the first of the copy's
 * instructions to run in a turn of the caller's loop, not counting those that were moved.
 */
#include "analysis/inline_starts.h"

#include "dwarf/inline_parameters.h"

#define PARAMETER_REACH 8 /* instructions that a start may wait for its parameters */

struct position {
	uint32_t line;
	uint32_t column;
};

struct inference {
	struct inline_bounds *bounds;
	const struct cfg *graph;
	uint32_t first_line;
	uint8_t *depths; /* for each node, how many of the caller's loops it is in */
	uint8_t deepest; /* the greatest depth among the copy's nodes */
	bool failed;
};

/*
 * Returns a node's place in the copy's own source. For code that the copy has inlined in its turn,
 * that is the place of the call.
 */
static struct position position_of(const struct inline_bounds *bounds, uint32_t number)
{
	const struct inlined_copy *copies = bounds->graph->tree.copies.items;
	const struct node *node = bounds_node(bounds, number);
	struct position position = {node->line, node->column};

	for (uint32_t at = node->copy; at != bounds->copy; at = copies[at].parent)
		position = (struct position){copies[at].call_line, copies[at].call_column};
	return position;
}

static uint64_t key_of(const struct inline_bounds *bounds, uint32_t node)
{
	struct position position = position_of(bounds, node);

	return (uint64_t)position.line << 32 | position.column;
}

static bool is_of_first_line(const struct inference *in, uint32_t node)
{
	return (in->bounds->nodes[node] & NODE_OWN) &&
	       position_of(in->bounds, node).line == in->first_line;
}

static bool is_same_call(const struct inline_bounds *bounds, uint32_t edge)
{
	return !(bounds->edges[edge] & EDGE_FRESH);
}

/* ---- Which loops are the copy's, and which the caller's ---- */

static bool is_own_loop(struct inference *in, const struct loop *loop, struct loop_share share)
{
	bool has_first_line = false;

	vec_each(node, &in->bounds->own)
		has_first_line |= loop_has(loop, *node) && is_of_first_line(in, *node);
	/* Every call runs the first line, so a loop without it is within one call. */
	if (!has_first_line) {
		in->bounds->count_is_unsure |= share.has_foreign_firm;
		return true;
	}
	/* Without a call or decision of the caller's, `while (f())` looks like f's own loop. */
	in->bounds->count_is_unsure |= !share.has_foreign_firm;
	return !share.has_foreign_code && loop->has_exit;
}

/*
 * Classifies a loop as the copy's or the caller's. `counted` has, for each node, the header that
 * last added to the node's depth, plus one.
 */
static void sort_loop(struct inference *in, const struct loop *loop, uint32_t *counted)
{
	struct inline_bounds *bounds = in->bounds;
	struct loop_share share = bounds_share(bounds, loop);

	if (!share.own)
		return;
	if (is_own_loop(in, loop, share)) {
		bounds->edges[loop->edge] |= EDGE_OWN_BACK;
		bounds->nodes[loop->header] |= NODE_OPENS;
		vec_each(node, &bounds->own)
			if (loop_has(loop, *node))
				bounds->nodes[*node] |= NODE_IN_OWN_LOOP;
		return;
	}
	bounds->nodes[loop->header] |= NODE_NEW_TURN;
	for (uint32_t node = 0; node < in->graph->count; node++) {
		if (loop_has(loop, node) && counted[node] != loop->header + 1) {
			counted[node] = loop->header + 1;
			in->depths[node] = (uint8_t)MIN(in->depths[node] + 1, UINT8_MAX);
		}
	}
}

static void sort_loops(struct inference *in)
{
	struct inline_bounds *bounds = in->bounds;

	vec_each(loop, &in->graph->loops)
		sort_loop(in, loop, bounds->queue);
	vec_each(node, &bounds->own)
		in->deepest = MAX(in->deepest, in->depths[*node]);
	for (uint32_t i = 0; in->deepest && i < in->graph->edges.count; i++) {
		struct edge edge = in->graph->edges.items[i];
		bool leaves = in->depths[edge.to] < in->depths[edge.from] &&
			      !(bounds->nodes[edge.from] & NODE_OWN);

		if (leaves || ((bounds->nodes[edge.to] & NODE_NEW_TURN) &&
			       !(bounds->edges[i] & EDGE_OWN_BACK)))
			bounds->edges[i] |= EDGE_FRESH;
	}
}

/* ---- Which nodes can open a call ---- */

/*
 * Marks the copy's code that was moved out of the caller's loop. A peeled turn has all the source
 * positions that a turn in the loop has, and code that was hoisted or sunk has fewer.
 */
static void find_strays(struct inference *in)
{
	struct inline_bounds *bounds = in->bounds;
	AUTO_MAP struct map inside = {0};
	uint32_t done = 0;

	vec_each(node, &bounds->own)
		if (in->deepest && in->depths[*node] == in->deepest)
			in->failed |= !map_put(&inside, key_of(bounds, *node), in);
	vec_each(first, &bounds->own) {
		AUTO_MAP struct map here = {0};
		bool has_firm = false;

		if (in->depths[*first] == in->deepest || *first < done)
			continue;
		done = *first;
		do {
			if (bounds->nodes[done] & NODE_OWN)
				in->failed |= !map_put(&here, key_of(bounds, done), in);
			has_firm |= bounds_is_firm(bounds, done);
			done++;
		} while (bounds_next(bounds, done - 1) == done);
		for (uint32_t at = *first; !has_firm && here.count < inside.count && at < done;
		     at++)
			bounds->nodes[at] |= NODE_STRAY;
	}
}

/*
 * Marks the nodes that can open a call: the firm ones, and those of the copy's first line. Plain
 * code of a later line was scheduled early if such a node follows it, and is a leftover if it can
 * follow such a node. Otherwise it opens a call too, as the first line has no code on its path. Go
 * is exempt: it never duplicates a call's code, and gives its lines to reloads on any path.
 */
static void find_openers(struct inference *in)
{
	struct inline_bounds *bounds = in->bounds;

	vec_each(node, &bounds->own)
		if (!(bounds->nodes[*node] & NODE_STRAY) &&
		    (bounds_is_firm(bounds, *node) || is_of_first_line(in, *node)))
			bounds->nodes[*node] |= NODE_LEADS | NODE_OPENS | NODE_FOLLOWS;
	bounds_spread(bounds, NODE_LEADS, BACKWARDS, is_same_call);
	bounds_spread(bounds, NODE_FOLLOWS, FORWARDS, is_same_call);
	vec_each(node, &bounds->own)
		if (!(bounds->nodes[*node] & (NODE_STRAY | NODE_LEADS | NODE_FOLLOWS)) &&
		    !in->graph->function->is_go)
			bounds->nodes[*node] |= NODE_OPENS;
}

/* ---- Which openers are starts ---- */

static bool stays_closed(const struct inline_bounds *bounds, uint32_t edge)
{
	return !(bounds->nodes[bounds->graph->edges.items[edge].from] & NODE_OPENS);
}

/* An exception enters a copy's clean-up code within a call, unless the copy is all such code. */
static void find_states(struct inference *in)
{
	struct inline_bounds *bounds = in->bounds;
	const struct cfg *graph = in->graph;
	bool is_reachable = false;

	vec_each(node, &bounds->own)
		is_reachable |= bounds_node(bounds, *node)->is_reachable;
	bounds->nodes[graph->start] |= NODE_CLOSED;
	for (uint32_t node = 0; node < graph->count; node++) {
		if (bounds_node(bounds, node)->is_reachable != is_reachable)
			continue;
		if (bounds->nodes[node] & NODE_OPENS)
			bounds->nodes[node] |= NODE_OPENED;
		if (graph_in_degree(graph, node) == 0)
			bounds->nodes[node] |= NODE_CLOSED;
		graph_each_out(edge, graph, node)
			if (bounds->edges[edge] & EDGE_FRESH)
				bounds->nodes[graph->edges.items[edge].to] |= NODE_CLOSED;
	}
	bounds_spread(bounds, NODE_CLOSED, FORWARDS, stays_closed);
	bounds_spread(bounds, NODE_OPENED, FORWARDS, is_same_call);
}

static bool may_be_open(const struct inline_bounds *bounds, uint32_t edge)
{
	return is_same_call(bounds, edge) &&
	       (bounds->nodes[bounds->graph->edges.items[edge].from] & NODE_OPENED);
}

static bool may_be_either(const struct inline_bounds *bounds, uint32_t edge)
{
	return may_be_open(bounds, edge) && stays_closed(bounds, edge) &&
	       (bounds->nodes[bounds->graph->edges.items[edge].from] & NODE_CLOSED);
}

/*
 * Walks back to where paths with and without an open call have met. Only the edges into that node
 * tell the two apart.
 */
static uint32_t back_to_join(const struct inline_bounds *bounds, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX && graph_in_degree(bounds->graph, node) == 1; i++) {
		uint32_t edge = bounds->graph->incoming[bounds_node(bounds, node)->first_in];
		uint32_t from = bounds->graph->edges.items[edge].from;

		if (!may_be_either(bounds, edge) || bounds_next(bounds, from) != node ||
		    from == bounds->graph->count - 1)
			break;
		node = from;
	}
	return node;
}

static bool read_parameters(struct inference *in, uint32_t node, struct variables *out)
{
	const struct inline_tree *tree = &in->graph->tree;
	struct code_place place = inline_tree_place(
		tree, in->bounds->copy, bounds_node(in->bounds, node)->link_address, NULL);

	in->failed |= !object_inlined_parameters(tree->object, &place, out);
	return !in->failed;
}

/* The caller may still be computing an argument when the copy's first instruction runs. */
static uint32_t wait_for_parameters(struct inference *in, uint32_t node)
{
	struct inline_bounds *bounds = in->bounds;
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
		if (readable == parameters.count || node_is_firm(bounds_node(bounds, node)) ||
		    ((bounds->nodes[node] & NODE_OWN) && !is_of_first_line(in, node)))
			break;
		node = bounds_next(bounds, node);
	}
	return best;
}

static void add_start(struct inference *in, struct call_start start)
{
	if (!start.is_conditional)
		start.node = wait_for_parameters(in, start.node);
	in->bounds->nodes[start.node] |= NODE_START;
	in->failed |= !vec_push(&in->bounds->starts, start);
}

/*
 * If the caller makes a decision between this node and the copy's first firm node, this node may
 * have been hoisted, and run without a call.
 */
static bool is_ahead_of_call(const struct inline_bounds *bounds, uint32_t node)
{
	for (size_t i = 0; i < RUN_MAX * 4 && !node_is_firm(bounds_node(bounds, node)); i++) {
		uint32_t edge = bounds_node(bounds, node)->first_out;

		if (graph_out_degree(bounds->graph, node) != 1 || !is_same_call(bounds, edge))
			return false;
		node = bounds->graph->edges.items[edge].to;
	}
	return !(bounds->nodes[node] & NODE_OWN) && (bounds->nodes[node] & NODE_LEADS);
}

static void consider_opener(struct inference *in, uint32_t opener)
{
	struct inline_bounds *bounds = in->bounds;
	struct call_start start = {.node = back_to_join(bounds, opener), .copy = bounds->copy};
	bool is_undecided = false;

	graph_each_in(edge, in->graph, start.node)
		is_undecided |= may_be_either(bounds, edge);
	bounds->count_is_unsure |= is_undecided || is_ahead_of_call(bounds, opener) ||
				   in->depths[opener] != in->deepest;
	if (is_undecided && !is_of_first_line(in, opener))
		return;
	graph_each_in(edge, in->graph, start.node)
		if (may_be_open(bounds, edge) && !may_be_either(bounds, edge))
			bounds_exempt(bounds, &start, edge);
	bounds->count_is_unsure |= start.is_conditional;
	add_start(in, start);
}

/* ---- Loops of the caller's that were unrolled ---- */

static bool has_new_parameter(const struct inference *in, uint32_t node)
{
	const struct inline_tree *tree = &in->graph->tree;
	struct code_place place = inline_tree_place(
		tree, in->bounds->copy, bounds_node(in->bounds, node)->link_address, NULL);

	return object_inlined_parameter_changes(tree->object, &place);
}

static bool has_repeated_firm(struct inference *in)
{
	AUTO_MAP struct map seen = {0};

	vec_each(number, &in->bounds->own) {
		const struct node *node = bounds_node(in->bounds, *number);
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

/*
 * In an unrolled loop the copy's first statement appears again, with new parameters. Without new
 * parameters, the code may only have been scheduled there.
 */
static void find_restarts(struct inference *in)
{
	struct inline_bounds *bounds = in->bounds;
	uint64_t first = UINT64_MAX;
	bool comes_again = false;

	vec_each(node, &bounds->own) {
		if (bounds_is_firm(bounds, *node))
			bounds->nodes[*node] |= NODE_PAST_FIRM;
		if (first == UINT64_MAX && is_of_first_line(in, *node))
			first = key_of(bounds, *node);
	}
	bounds_spread(bounds, NODE_PAST_FIRM, FORWARDS, is_same_call);
	for (size_t i = 1; i < bounds->own.count; i++) {
		uint32_t node = bounds->own.items[i], before = bounds->own.items[i - 1];

		if (key_of(bounds, node) != first ||
		    !is_same_call(bounds,
				  in->graph->incoming[bounds_node(bounds, node)->first_in]) ||
		    (bounds->nodes[node] & (NODE_START | NODE_CLOSED | NODE_IN_OWN_LOOP)))
			continue;
		comes_again |= bounds->nodes[before] & NODE_PAST_FIRM;
		if (key_of(bounds, before) > first && graph_in_degree(in->graph, node) == 1 &&
		    has_new_parameter(in, node)) {
			add_start(in, (struct call_start){.node = node, .copy = bounds->copy});
			bounds->count_is_unsure = true;
		}
	}
	bounds->count_is_unsure |= comes_again && has_repeated_firm(in);
}

bool bounds_infer_starts(struct inline_bounds *bounds)
{
	AUTO_FREE uint8_t *depths = calloc(bounds->graph->count, sizeof(*depths));
	struct inference in = {bounds, bounds->graph, UINT32_MAX, .depths = depths};
	bool has_firm = false;

	if (!depths)
		return false;
	vec_each(node, &bounds->own) {
		uint32_t line = position_of(bounds, *node).line;

		in.first_line = line ? MIN(in.first_line, line) : in.first_line;
		has_firm |= bounds_is_firm(bounds, *node);
		bounds->count_is_unsure |= bounds_node(bounds, *node)->is_guessed;
	}
	/* Plain code can be merged with other code, or run before it is known to be needed. */
	bounds->count_is_unsure |=
		bounds->graph->tree.is_optimised && (!has_firm || bounds->graph->tree.marks.count);
	sort_loops(&in);
	find_strays(&in);
	find_openers(&in);
	find_states(&in);
	for (uint32_t node = 0; node < bounds->graph->count - 1; node++)
		if ((bounds->nodes[node] & NODE_OPENS) && (bounds->nodes[node] & NODE_CLOSED))
			consider_opener(&in, node);
	find_restarts(&in);
	return !in.failed;
}
