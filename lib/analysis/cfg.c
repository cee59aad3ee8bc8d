#include "analysis/cfg.h"

#include <stdlib.h>

uint32_t cfg_node_at(const struct cfg *graph, uint64_t link_address)
{
	const struct node *found = graph->count
					   ? bsearch(&link_address, graph->nodes.items,
						     graph->count - 1, sizeof(*found), compare_u64)
					   : NULL;

	return found ? (uint32_t)(found - graph->nodes.items) : NO_NODE;
}

void cfg_free(struct cfg *graph)
{
	vec_each(loop, &graph->loops)
		free(loop->members);
	vec_free(&graph->loops);
	vec_free(&graph->nodes);
	vec_free(&graph->edges);
	free(graph->incoming);
	inline_tree_free(&graph->tree);
}
