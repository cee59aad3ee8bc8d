/*
 * The sites of function returns. No return address is touched: there is a site at each way out of
 * the function, and of every function that it can reach by tail calls, and one at each of their
 * entries. The reader puts these together by frame. A tail call through the PLT or a pointer ends
 * in its caller, whose sites caller_sites.c finds when the call happens.
 *
 * Functions whose values are fetched alike form a group and share those sites, so a function that a
 * thousand others jump to has a few records a hit and not a thousand.
 */
#include "resolve/returns.h"

#include "analysis/function_exits.h"
#include "base/text.h"
#include "elf/go.h"
#include "lang/scopes.h"

#define NOT_FOLLOWED "the function left by a tail call that cannot be followed"

struct member {
	const struct binary_function *function;
	const struct subject *subject; /* NULL for a function that only tail calls reach */
	const char *name;	       /* the subject's, or that of the first subject to reach it */
	bool reached;
	bool is_copy; /* `function` has only the exits that an inlined copy takes */
};

struct group {
	struct plan plan;
	struct plan unfollowed; /* the same fields, as unavailable */
	struct plan entry;	/* likewise, with the values that a return needs of its entry */
	VEC(struct member) members;
	struct map index;   /* by start */
	uint64_t result_of; /* what `plan` was made for */
};

struct groups {
	struct group *items;
	size_t count;
	size_t capacity;
};

static bool add_member(struct group *group, struct member member)
{
	return (member.is_copy ||
		map_put_index(&group->index, member.function->start, group->members.count)) &&
	       vec_push(&group->members, member);
}

/* Takes over the plan. */
static struct group *group_for(struct groups *groups, struct plan *plan, uint64_t result_of)
{
	vec_each(group, groups) {
		if (plan_equal(&group->plan, plan)) {
			plan_free(plan);
			return group;
		}
	}
	if (vec_push(groups, (struct group){.plan = *plan, .result_of = result_of}))
		return &groups->items[groups->count - 1];
	plan_free(plan);
	return NULL;
}

static int refuse(struct code_search *search, const char *name,
		  const struct binary_function *function)
{
	return site_add_refusal(
		search, site_name_for(search, name), function->start,
		format_new("the function's returns cannot all be found: %s", function->problem));
}

static int add_subject(struct code_search *search, struct groups *groups,
		       const struct subject *subject)
{
	const struct binary_function *function =
		functions_get(&search->functions, subject->start, subject->size);
	struct plan plan = {0};

	if (!function)
		return fail_memory(search->err);
	if (function->problem)
		return refuse(search, subject->name, function);

	int result = plan_shared(search, plan_at_return, subject->start, &plan);

	if (result < 0) {
		plan_free(&plan);
		return result;
	}

	struct group *group = group_for(groups, &plan, subject->start);

	if (!group ||
	    !add_member(group, (struct member){function, subject, subject->name, .reached = false}))
		return fail_memory(search->err);
	return 0;
}

static bool add_reached(struct code_search *search, struct group *group)
{
	for (size_t i = 0, known; i < group->members.count; i++) {
		struct member from = group->members.items[i];

		vec_each(exit, &from.function->exits) {
			if (exit->kind != EXIT_TAIL)
				continue;
			if (map_get_index(&group->index, exit->target, &known)) {
				group->members.items[known].reached = true;
				continue;
			}

			const struct binary_function *to =
				functions_get(&search->functions, exit->target, 0);

			if (!to ||
			    (!to->problem && !add_member(group, (struct member){to, NULL, from.name,
										.reached = true})))
				return false;
		}
	}
	return true;
}

/* Only a return captures the fields. Other sites have them as unavailable, for their names. */
static struct site_spec *add_site(struct code_search *search, const struct group *group,
				  uint32_t number, const struct member *member,
				  uint64_t link_address, enum flow_role role)
{
	struct site_spec *site =
		site_add(search, site_name_for(search, member->name), link_address);
	uint64_t resolver = member->subject ? member->subject->resolver : 0;

	if (!site)
		return NULL;
	site->plan = plan_copy(role == ROLE_RETURN		      ? &group->plan
			       : role == ROLE_CALL && member->subject ? &group->entry
								      : &group->unfollowed);
	site->flow = (struct flow){.role = role,
				   .group = number,
				   .is_subject = member->subject,
				   .resolver = resolver,
				   .candidate_only = resolver && !member->reached};
	return site;
}

static enum flow_role role_of(const struct group *group, const struct function_exit *exit)
{
	size_t index;

	if (exit->kind == EXIT_RETURN)
		return ROLE_RETURN;
	if (exit->kind == EXIT_LOOP)
		return ROLE_LOOP;
	if (exit->kind == EXIT_BEYOND || !map_get_index(&group->index, exit->target, &index))
		return ROLE_DEPARTURE;
	return exit->skips_entry ? ROLE_TAIL_INSIDE : ROLE_TAIL;
}

/* Go's own functions, whose names have a package, may come back on a stack that has moved. */
static bool can_be_followed(const struct code_search *search, const struct site_spec *site,
			    const struct function_exit *exit)
{
	struct fetch at_entry = flow_frame_at_entry();

	return fetch_equal(exit->frame, &at_entry) &&
	       !(object_is_go(search->object) && (!site->function || strchr(site->function, '.')));
}

static ir_ref keep_first(void *context, struct ir *to, const struct site_program *from, ir_ref ref)
{
	struct ir_node node = from->code.nodes[ref];

	(void)context;
	if (node.op != IR_SAVE)
		return IR_NONE;
	node.operands[0] = site_program_copy_value(from, node.operands[0], to);
	node.keeps_first = true;
	return ir_add(to, node);
}

/* A loop that passes the entry again must not replace the values that the call has saved there. */
static bool allow_for_loops(struct plan *entry, const struct binary_function *function)
{
	if (plan_program(entry)->counts.needs & NEEDS_SAVED_VALUES)
		vec_each(exit, &function->exits)
			if (exit->kind == EXIT_LOOP)
				return plan_rewrite(entry, keep_first, NULL);
	return true;
}

static bool add_sites(struct code_search *search, const struct group *group, uint32_t number,
		      const struct member *member)
{
	const struct binary_function *function = member->function;
	struct site_spec *site = member->is_copy ? NULL
						 : add_site(search, group, number, member,
							    function->entry, ROLE_CALL);

	if (!member->is_copy && (!site || !allow_for_loops(&site->plan, function) ||
				 !site_add_frame(site, function, flow_frame_at_entry())))
		return false;
	vec_each(exit, &function->exits) {
		site = add_site(search, group, number, member, exit->link_address,
				role_of(group, exit));
		if (!site || !site_add_exit(site, function, exit))
			return false;
		site->flow.target = exit->target;
		if (site->flow.role == ROLE_DEPARTURE) {
			site->flow.target = group->result_of;
			site->flow.can_be_followed = can_be_followed(search, site, exit);
		}
	}
	return true;
}

static bool plan_others(struct code_search *search, struct group *group)
{
	group->unfollowed = plan_copy(&group->plan);
	if (!plan_withhold(&group->unfollowed, NOT_FOLLOWED) ||
	    !plan_share(&group->unfollowed, &search->plans))
		return false;
	group->entry = plan_copy(&group->unfollowed);
	return plan_add_entry_values(&group->entry, &group->plan) &&
	       plan_share(&group->entry, &search->plans);
}

/* Adds the group's sites, unless `result` is a failure already, and frees the group. */
static int finish_group(struct code_search *search, struct group *group, uint32_t number,
			int result)
{
	if (result == 0 && !(plan_others(search, group) && add_reached(search, group)))
		result = fail_memory(search->err);
	for (size_t i = 0; result == 0 && i < group->members.count; i++)
		if (!add_sites(search, group, number, &group->members.items[i]))
			result = fail_memory(search->err);
	plan_free(&group->plan);
	plan_free(&group->unfollowed);
	plan_free(&group->entry);
	vec_free(&group->members);
	map_free(&group->index);
	return result;
}

int resolve_lone_group(struct code_search *search, const struct lone_group *lone)
{
	struct group group = {.result_of = lone->result_of};
	struct member first = {lone->function, lone->subject, lone->name,
			       .is_copy = !lone->subject};

	if (lone->function->problem)
		return refuse(search, lone->name, lone->function);

	int result = plan_shared(search, plan_at_return, lone->result_of, &group.plan);

	if (result == 0 && !add_member(&group, first))
		result = fail_memory(search->err);
	return finish_group(search, &group, lone->number, result);
}

int resolve_returns(struct code_search *search)
{
	struct groups groups = {0};
	int result = 0;

	for (size_t i = 0; result == 0 && i < search->subjects.count; i++) {
		/* Without DWARF there is only one group. */
		if (groups.count)
			map_prefetch(&groups.items[0].index,
				     vec_ahead(&search->subjects, i)->start);
		result = add_subject(search, &groups, &search->subjects.items[i]);
	}
	for (uint32_t number = 0; number < groups.count; number++)
		result = finish_group(search, &groups.items[number], number, result);
	vec_free(&groups);
	return result;
}
