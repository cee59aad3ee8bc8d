#include "analysis/cfg_loops.h"

#include "analysis/cfg.h"

#define MOST_LOOP_BITS (UINT64_C(1) << 29)

/* When the depth-first search entered a node and when it left, counted from 1. */
struct visit {
	uint32_t entered;
	uint32_t left;
	uint32_t next_edge;
};

struct search {
	struct cfg *graph;
	struct visit *visits;
	uint32_t *stack; /* has room for every node */
	uint32_t clock;
};

static void search_from(struct search *s, uint32_t root)
{
	struct cfg *graph = s->graph;
	struct node *nodes = graph->nodes.items;
	size_t depth = 0;

	for (uint32_t next = root; next != NO_NODE || depth > 0;) {
		if (next != NO_NODE && !s->visits[next].entered) {
			s->visits[next] = (struct visit){++s->clock, 0, nodes[next].first_out};
			nodes[next].is_reachable = root == graph->start;
			s->stack[depth++] = next;
		}

		uint32_t top = s->stack[depth - 1];
		struct visit *visit = &s->visits[top];

		next = visit->next_edge < nodes[top + 1].first_out
			       ? graph->edges.items[visit->next_edge++].to
			       : NO_NODE;
		if (next == NO_NODE) {
			visit->left = ++s->clock;
			depth--;
		}
	}
}

static bool descends_from(const struct search *s, uint32_t node, uint32_t ancestor)
{
	return s->visits[node].entered >= s->visits[ancestor].entered &&
	       s->visits[node].left <= s->visits[ancestor].left;
}

static void add_member(struct search *s, struct loop *loop, uint32_t node, size_t *count)
{
	if (loop_has(loop, node) || !descends_from(s, node, loop->header))
		return;
	loop->members[node / 64] |= UINT64_C(1) << node % 64;
	loop->code_count += !node_is_glue(&s->graph->nodes.items[node]);
	loop->firm_count += node_is_firm(&s->graph->nodes.items[node]);
	s->stack[(*count)++] = node;
}

/* Only descendants of the header are added, which bounds a loop that has a second way in. */
static bool add_loop(struct search *s, uint32_t back_edge)
{
	struct cfg *graph = s->graph;
	const struct edge *edges = graph->edges.items;
	struct loop loop = {.edge = back_edge, .header = edges[back_edge].to};
	size_t count = 0;

	if (!vec_reserve(&graph->loops, 1) ||
	    !(loop.members = calloc(graph->count / 64 + 1, sizeof(*loop.members))))
		return false;
	add_member(s, &loop, loop.header, &count);
	add_member(s, &loop, edges[back_edge].from, &count);
	for (size_t i = 1; i < count; i++)
		graph_each_in(edge, graph, s->stack[i])
			add_member(s, &loop, edges[edge].from, &count);
	for (size_t i = 0; i < count; i++)
		graph_each_out(edge, graph, s->stack[i])
			loop.has_exit |= !loop_has(&loop, edges[edge].to);
	graph->loops.items[graph->loops.count++] = loop;
	return true;
}

bool cfg_find_loops(struct cfg *graph)
{
	AUTO_FREE struct visit *visits = calloc(graph->count, sizeof(*visits));
	AUTO_FREE uint32_t *stack = calloc(graph->count, sizeof(*stack));
	struct search s = {graph, visits, stack, 0};

	if (!visits || !stack)
		return false;
	search_from(&s, graph->start);
	for (uint32_t node = 0; node < graph->count; node++)
		if (!visits[node].entered)
			search_from(&s, node);
	for (uint32_t node = 0; node < graph->count; node++) {
		graph_each_in(edge, graph, node) {
			if (!descends_from(&s, graph->edges.items[edge].from, node))
				continue;
			graph->lacks_loops =
				(uint64_t)graph->loops.count * graph->count > MOST_LOOP_BITS;
			if (!graph->lacks_loops && !add_loop(&s, edge))
				return false;
		}
	}
	return true;
}
