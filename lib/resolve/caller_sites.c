/*
 * The sites in a caller that follow a tail call, wherever it leads. A site at the return address
 * sees the callee come back. The other sites are on every other way to that address. They show that
 * the caller is running again, so that a call which a longjmp has left gets no false end.
 */
#include "resolve/caller_sites.h"

#include "analysis/code_walk.h"
#include "analysis/function_exits.h"
#include "base/shared.h"
#include "elf/eh_frame.h"
#include "lang/scopes.h"

#define MOST_BRANCHES 16

struct ways_in {
	uint64_t call; /* 0 if the return address does not follow a call */
	uint64_t branches[MOST_BRANCHES];
	size_t branch_count;
};

static bool read_part(const struct binary_functions *functions, struct code_range part,
		      uint64_t return_address, struct ways_in *ways)
{
	AUTO_WALK struct code_walk walk;
	struct instruction instruction;

	if (!code_walk_start(&walk, functions, part))
		return false;
	while (code_walk_next(&walk, &instruction)) {
		if (instruction.kind == INSTRUCTION_CALL ||
		    instruction.kind == INSTRUCTION_CALL_INDIRECT) {
			if (instruction.address + instruction.length == return_address)
				ways->call = instruction.address;
		} else if (instruction.target == return_address &&
			   ways->branch_count < MOST_BRANCHES) {
			ways->branches[ways->branch_count++] = instruction.address;
		}
	}
	return true;
}

static bool find_ways_in(struct code_search *search, uint64_t return_address, struct ways_in *ways)
{
	struct code_range caller;

	/* If a function's last call never returns, the return address is in other code. */
	if (!object_code_range(search->object, return_address, &caller) ||
	    caller.start == return_address)
		return true;

	const struct binary_function *function =
		functions_get(&search->functions, caller.start, caller.end - caller.start);

	for (size_t i = 0; function && i < function->pieces.count; i++)
		if (!read_part(&search->functions, function->pieces.items[i], return_address, ways))
			return false;
	return function;
}

static struct site_spec *add_site(struct code_search *search, const struct site_spec *departure,
				  uint64_t link_address, enum flow_role role)
{
	struct site_spec *site = site_add(search, shared_text(departure->name), link_address);

	if (site)
		site->flow = (struct flow){.role = role, .scope = departure->flow.scope};
	return site;
}

/* The fields were planned for a return instruction, where the stack pointer is the callee's. */
static ir_ref shift_to_return(void *context, struct ir *to, const struct site_program *from,
			      ir_ref ref)
{
	const struct ir_node *node = &from->code.nodes[ref];
	struct fetch frame = flow_frame_in_caller();

	(void)context;
	return node->op == IR_REGISTER && node->number == frame.base ? ir_fetch(to, &frame)
								     : IR_NONE;
}

static int add_return_site(struct code_search *search, struct object *origin,
			   const struct site_spec *departure, uint64_t link_address)
{
	struct site_spec *site = add_site(search, departure, link_address, ROLE_RETURNED);

	if (!site)
		return fail_memory(search->err);

	int result = plan_at_return(search->probe, origin, departure->flow.target, &site->plan,
				    search->err);

	if (result < 0)
		return result;
	return plan_rewrite(&site->plan, shift_to_return, NULL) &&
			       site_add_own_field(site, flow_frame_in_caller()) &&
			       site_add_own_field(site, flow_return_address_used()) &&
			       site_add_own_field(site, flow_pc())
		       ? 0
		       : fail_memory(search->err);
}

static bool add_way_in(struct code_search *search, const struct site_spec *departure,
		       uint64_t link_address)
{
	struct site_spec *site = add_site(search, departure, link_address, ROLE_CALLER);

	return site && site_add_own_field(site, flow_frame_in_caller());
}

int resolve_caller(struct code_search *search, struct object *origin,
		   const struct site_spec *departure, uint64_t return_address)
{
	struct ways_in ways = {0};

	if (!find_ways_in(search, return_address, &ways))
		return fail_memory(search->err);
	if (!ways.call)
		return 0;

	int result = add_return_site(search, origin, departure, return_address);
	bool ok = result < 0 || add_way_in(search, departure, ways.call);

	for (size_t i = 0; result == 0 && ok && i < ways.branch_count; i++)
		ok = add_way_in(search, departure, ways.branches[i]);
	return ok ? result : fail_memory(search->err);
}
