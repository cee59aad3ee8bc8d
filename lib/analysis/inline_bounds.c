/*
 * DWARF only says which instructions came from an inlined copy. They may be hoisted out of a loop,
 * sunk past other code, or duplicated, so neither the first nor the last of them need run once for
 * each call. So the starts and ends of calls are worked out on the control flow graph of the outer
 * function, in passes that set flags on its nodes and spread them along its edges.
 *
 * - gcc marks where each call begins, with DW_AT_entry_pc and a view in the line table. Those marks
 *   are the starts (inline_marks.c).
 * - For other compilers the rule is that a call site runs at most once in each turn of the caller's
 *   loop around it. A call starts at the first of the copy's instructions in a turn
 *   (inline_starts.c).
 * - A call ends once none of the copy's own calls and decisions can follow (inline_ends.c).
 *
 * An edge may lead to a start and begin no call, as the copy's own loop does. Such an edge is
 * marked, so that a site on it can cancel the start. Wherever these rules may fail, the result says
 * that its count or its ends are unsure.
 */
#include "analysis/inline_bounds.h"

#include "analysis/inline_marks.h"
#include "analysis/inline_starts.h"

/*
 * gcc merges the identical tails of copies of one function, and then only the marks tell the copies
 * apart.
 */
bool copy_is_grouped_with(const struct inlined_copy *copy, const struct inlined_copy *first)
{
	return copy->is_marked && first->is_marked && copy->is_wanted &&
	       copy->origin == first->origin && copy->recursion == first->recursion;
}

static bool take_nodes(struct inline_bounds *bounds, bool takes_glue)
{
	for (uint32_t i = 0; i < bounds->graph->count; i++) {
		const struct node *node = bounds_node(bounds, i);

		if (!bounds->roots[node->copy] || (node_is_glue(node) && !takes_glue))
			continue;
		bounds->nodes[i] |= NODE_OWN;
		if (!vec_push(&bounds->own, i))
			return false;
	}
	return true;
}

static bool find_own(struct inline_bounds *bounds)
{
	const struct cfg *graph = bounds->graph;
	const struct inlined_copy *copies = graph->tree.copies.items;

	for (uint32_t i = bounds->copy; i < graph->tree.copies.count; i++)
		bounds->roots[i] =
			i == bounds->copy || copy_is_grouped_with(&copies[i], &copies[bounds->copy])
				? i
				: bounds->roots[copies[i].parent];
	/* Without a mark, a jump or code without a line may be all that shows a call. */
	return take_nodes(bounds, false) &&
	       (bounds->own.count || copies[bounds->copy].is_marked || take_nodes(bounds, true));
}

/*
 * A vectorised loop makes several inlined calls in one turn. A copy with a real call in it cannot
 * have been vectorised.
 */
static bool may_be_vectorised(const struct inline_bounds *bounds)
{
	bool is_packed = false;

	vec_each(node, &bounds->own) {
		if (node_calls(bounds_node(bounds, *node)))
			return false;
		if (!is_packed && bounds_node(bounds, *node)->is_packed)
			vec_each(loop, &bounds->graph->loops)
				is_packed |= loop_has(loop, *node);
	}
	return is_packed;
}

bool bounds_begin(struct inline_bounds *bounds, const struct cfg *graph, uint32_t copy)
{
	*bounds = (struct inline_bounds){
		.graph = graph,
		.copy = copy,
		.roots = calloc(graph->tree.copies.count, sizeof(*bounds->roots)),
		.nodes = calloc(graph->count, sizeof(*bounds->nodes)),
		.edges = calloc(graph->edges.count + 1, sizeof(*bounds->edges)),
		.queue = calloc(graph->count, sizeof(*bounds->queue)),
		.count_is_unsure = graph->lacks_loops,
	};
	if (!bounds->roots || !bounds->nodes || !bounds->edges || !bounds->queue ||
	    !find_own(bounds))
		return false;
	bounds->count_is_unsure |= may_be_vectorised(bounds);
	return graph->tree.copies.items[copy].is_marked ? bounds_take_marks(bounds)
							: bounds_infer_starts(bounds);
}

void bounds_free(struct inline_bounds *bounds)
{
	free(bounds->roots);
	free(bounds->nodes);
	free(bounds->edges);
	free(bounds->queue);
	vec_free(&bounds->own);
	vec_free(&bounds->starts);
}
