/*
 * The sites of inlined calls. A copy has no frame of its own, so it pairs its entries and ends by
 * the frame of the function that holds it, in a group that it has to itself.
 */
#include "resolve/inlined.h"

#include "analysis/cfg_build.h"
#include "analysis/code_walk.h"
#include "analysis/inline_bounds.h"
#include "analysis/inline_ends.h"
#include "base/text.h"
#include "dwarf/frame_address.h"
#include "lang/scopes.h"
#include "resolve/returns.h"

#define UNSURE_COUNT                                                                              \
	"the compiler has moved or merged the code of some inlined calls, so their count may be " \
	"off"
#define UNSURE_END "the end of some inlined calls cannot be told, so their durations may be off"

/* At one address, entries are this far apart in `order`, to leave room for ends between them. */
#define ORDER_STEP 512

/* The sites of one struct inline_bounds. */
struct copy_sites {
	struct code_search *search;
	const char *name;
	struct inline_bounds flow;
	const struct inlined_copy *copy;
	uint32_t group;
	struct plan end_plan;
};

bool frame_within(const struct code_search *search, uint64_t link_address, struct fetch *out)
{
	uint16_t base;
	int64_t offset;
	bool is_known = object_frame_address(search->object, link_address, &base, &offset);

	*out = is_known ? flow_frame_from(base, offset) : flow_frame_at_entry();
	return is_known;
}

bool site_add_no_call(struct code_search *search, const char *name,
		      const struct binary_function *function, struct function_exit exit,
		      uint32_t group)
{
	struct instruction instruction;
	struct fetch tested;

	exit.guard_value = &tested;
	if (!functions_decode(&search->functions, exit.link_address, &instruction) ||
	    instruction.kind != INSTRUCTION_BRANCH ||
	    !flow_branch_test(&instruction, &tested, &exit.test))
		exit.guard = GUARD_NONE;

	struct site_spec *site = site_add(search, site_name_for(search, name), exit.link_address);

	if (site)
		site->flow = (struct flow){.role = ROLE_LOOP, .group = group};
	return site && site_add_exit(site, function, &exit);
}

static bool wants_ends(const struct copy_sites *sites)
{
	return sites->search->probe->kind == PROBE_RETURN;
}

static uint64_t result_of(const struct copy_sites *sites)
{
	return sites->copy->returns_nothing ? INLINED_WITHOUT_RESULT : INLINED_WITH_RESULT;
}

/* An endbr64 or a bti has to stay where it is, and does nothing, so the site comes after it. */
static uint64_t address_of(const struct copy_sites *sites, uint32_t number)
{
	const struct node *node = bounds_node(&sites->flow, number);

	if (sites->flow.graph->function->is_go)
		return functions_past_go_repeats(&sites->search->functions, node->link_address);
	return node->link_address + (node->kind == INSTRUCTION_LANDING ? node->length : 0);
}

/* Takes over the plan. */
static bool add_site(struct copy_sites *sites, uint32_t node, enum flow_role role, int32_t order,
		     struct plan *plan)
{
	struct code_search *search = sites->search;
	struct site_spec *site =
		site_add(search, site_name_for(search, sites->name), address_of(sites, node));
	struct fetch frame;

	if (!site) {
		plan_free(plan);
		return false;
	}
	site->plan = *plan;
	if (!plan_share(&site->plan, &search->plans))
		return false;
	site->flow = (struct flow){.role = role,
				   .group = sites->group,
				   .is_subject = true,
				   .copy = sites->flow.copy,
				   .order = order};
	sites->flow.end_is_unsure |= !frame_within(search, site->link_address, &frame);
	return site_add_frame(site, sites->flow.graph->function, frame);
}

static bool add_end(struct copy_sites *sites, uint32_t node, int32_t order)
{
	struct plan plan = plan_copy(&sites->end_plan);

	return add_site(sites, node, ROLE_RETURN, order, &plan);
}

/* gcc's marks are in the order of the calls. Otherwise the outer call begins first. */
static int32_t order_of_entry(const struct copy_sites *sites, const struct inline_mark *mark)
{
	return ORDER_STEP *
	       (int32_t)(1 + (mark ? MIN(mark->view, UINT16_MAX) : sites->copy->depth));
}

/*
 * A call that has no code left ends just before the next call at its address that is not nested in
 * it.
 */
static int32_t order_of_empty_end(const struct copy_sites *sites, const struct inline_mark *mark)
{
	const struct inline_tree *tree = &sites->flow.graph->tree;
	const struct inline_mark *last = tree->marks.items + tree->marks.count;
	uint32_t depth = tree->copies.items[mark ? mark->copy : sites->flow.copy].depth;

	for (const struct inline_mark *next = mark ? mark + 1 : last;
	     next < last && next->link_address == mark->link_address; next++)
		if (tree->copies.items[next->copy].depth <= depth)
			return order_of_entry(sites, next) - (int32_t)depth;
	return INT32_MAX - (int32_t)depth;
}

static struct code_place place_of(const struct copy_sites *sites, const struct call_start *start)
{
	return inline_tree_place(&sites->flow.graph->tree, start->copy,
				 bounds_node(&sites->flow, start->node)->link_address, start->mark);
}

static int plan_end(const struct copy_sites *sites, const struct call_start *start,
		    struct plan *out)
{
	const struct code_search *search = sites->search;
	struct code_place place = place_of(sites, start);

	return plan_at_copy_end(search->probe, search->object, result_of(sites), &place, out,
				search->err);
}

/* A start records only what its ends need of it, which each start has in places of its own. */
static int plan_paired_start(const struct copy_sites *sites, const struct call_start *start,
			     struct plan *out)
{
	struct plan own_end = {0};
	int result = plan_program(&sites->end_plan)->counts.entry_count
			     ? plan_end(sites, start, &own_end)
			     : 0;

	*out = plan_copy(result == 0 && own_end.program ? &own_end : &sites->end_plan);
	if (result == 0 && !(plan_withhold(out, "the call has only begun") &&
			     plan_add_entry_values(out, &own_end)))
		result = fail_memory(sites->search->err);
	plan_free(&own_end);
	return result;
}

static int add_start(struct copy_sites *sites, const struct call_start *start)
{
	struct code_search *search = sites->search;
	struct code_place place = place_of(sites, start);
	enum flow_role role = start->is_conditional ? ROLE_ENTRY_OR_LOOP : ROLE_ENTRY;
	struct plan plan = {0};
	int result = wants_ends(sites) ? plan_paired_start(sites, start, &plan)
				       : plan_at_copy(search->probe, search->object, &place, &plan,
						      search->err);

	if (result < 0) {
		plan_free(&plan);
		return result;
	}
	if (!add_site(sites, start->node, wants_ends(sites) ? ROLE_CALL : role,
		      order_of_entry(sites, start->mark), &plan) ||
	    (wants_ends(sites) && start->ends_at_once &&
	     !add_end(sites, start->node, order_of_empty_end(sites, start->mark))))
		return fail_memory(search->err);
	return 0;
}

static bool add_exemptions(struct copy_sites *sites)
{
	const struct cfg *graph = sites->flow.graph;

	for (uint32_t i = 0; i < graph->edges.count; i++) {
		struct edge edge = graph->edges.items[i];
		struct fetch frame;
		struct function_exit exit = {
			.frame = &frame,
			.link_address = graph->nodes.items[edge.from].link_address,
			.guard = edge.to == edge.from + 1 ? GUARD_NOT_TAKEN : GUARD_TAKEN};

		if (!(sites->flow.edges[i] & EDGE_NO_CALL))
			continue;
		sites->flow.count_is_unsure |=
			!frame_within(sites->search, exit.link_address, &frame);
		if (!site_add_no_call(sites->search, sites->name, graph->function, exit,
				      sites->group))
			return false;
	}
	return true;
}

/* A copy that makes its outer function's tail call ends when the callee returns. */
static int add_ends(struct copy_sites *sites)
{
	const struct cfg *graph = sites->flow.graph;
	struct binary_function exits_taken = {.start = graph->function->start,
					      .is_go = graph->function->is_go};
	bool ok = true;

	memcpy(exits_taken.parts, graph->function->parts, sizeof(exits_taken.parts));
	for (uint32_t i = 0; ok && i < graph->count - 1; i++) {
		const struct node *node = bounds_node(&sites->flow, i);

		if (sites->flow.nodes[i] & NODE_END)
			ok = add_end(sites, i, -(int32_t)sites->copy->depth);
		if (ok && (sites->flow.nodes[i] & NODE_IN_CALL) && node->exit)
			ok = vec_push(&exits_taken.exits, *node->exit);
	}

	struct lone_group group = {sites->name, &exits_taken, NULL, result_of(sites), sites->group};
	int result = !ok		       ? fail_memory(sites->search->err)
		     : exits_taken.exits.count ? resolve_lone_group(sites->search, &group)
					       : 0;

	vec_free(&exits_taken.exits);
	return result;
}

static bool add_notes(const struct copy_sites *sites, size_t first)
{
	const struct sites *out = sites->search->out;
	bool end_is_unsure = wants_ends(sites) && sites->flow.end_is_unsure;
	const char *note = end_is_unsure ? UNSURE_END : NULL;

	if (sites->flow.count_is_unsure)
		note = end_is_unsure ? UNSURE_COUNT ", and their durations too" : UNSURE_COUNT;

	for (struct site_spec *site = out->items + first; note && site < out->items + out->count;
	     site++)
		if (site->flow.copy && !site_add_note(site, strdup(note)))
			return false;
	return true;
}

static int add_sites(struct copy_sites *sites)
{
	struct code_search *search = sites->search;
	size_t first = search->out->count;
	int result = 0;

	if (wants_ends(sites)) {
		bounds_find_ends(&sites->flow);
		result = sites->flow.starts.count
				 ? plan_end(sites, sites->flow.starts.items, &sites->end_plan)
				 : plan_at_return(search->probe, search->object, result_of(sites),
						  &sites->end_plan, search->err);
	}
	for (size_t i = 0; result == 0 && i < sites->flow.starts.count; i++)
		result = add_start(sites, &sites->flow.starts.items[i]);
	if (result == 0 && wants_ends(sites))
		result = add_ends(sites);
	if (result == 0 && !(add_exemptions(sites) && add_notes(sites, first)))
		result = fail_memory(search->err);
	return result;
}

static int add_copies(struct code_search *search, const char *name, const struct cfg *graph,
		      uint32_t *group)
{
	const struct inline_tree *tree = &graph->tree;
	AUTO_FREE bool *is_done = calloc(tree->copies.count, sizeof(*is_done));
	int result = is_done ? 0 : fail_memory(search->err);

	for (uint32_t i = 1; is_done && result == 0 && i < tree->copies.count; i++) {
		struct copy_sites sites = {search, name, .copy = &tree->copies.items[i]};

		if (!sites.copy->is_wanted || is_done[i])
			continue;
		sites.group = (*group)++;
		result = bounds_begin(&sites.flow, graph, i) ? add_sites(&sites)
							     : fail_memory(search->err);
		for (uint32_t other = i; result == 0 && other < tree->copies.count; other++)
			is_done[other] |= sites.flow.roots[other] == other;
		bounds_free(&sites.flow);
		plan_free(&sites.end_plan);
	}
	return result;
}

static int add_outer_function(struct code_search *search, const struct inlined_matches *matches,
			      uint64_t start, uint32_t *group)
{
	struct cfg graph = {0};
	bool ok = inline_tree_read(search->object, start, &matches->functions, &graph.tree);
	bool is_wanted = false;
	int result = 0;

	vec_each(copy, &graph.tree.copies)
		is_wanted |= copy->is_wanted;
	if (!ok || (is_wanted && !cfg_build(&graph, &search->functions)))
		result = fail_memory(search->err);
	else if (is_wanted && graph.start == NO_NODE)
		result = site_add_refusal(search, site_name_for(search, matches->name), start,
					  strdup("it is inlined into code that cannot be decoded"));
	else if (is_wanted)
		result = add_copies(search, matches->name, &graph, group);
	cfg_free(&graph);
	return result;
}

int resolve_copies(struct code_search *search, struct inlined_matches *matches, uint32_t *group)
{
	uint64_t last = 0;
	int result = 0;

	vec_sort(&matches->functions.outer_functions, compare_u64);
	vec_each(start, &matches->functions.outer_functions) {
		if (result == 0 && *start != last)
			result = add_outer_function(search, matches, *start, group);
		last = *start;
	}
	return result;
}
