/*
 * An IFUNC's symbol is a resolver, which each process runs to pick an implementation. Running the
 * resolver ourselves could have side effects, so every function whose address it takes is a
 * candidate, and its returns are probed to see the choice.
 */
#include "resolve/ifunc.h"

#include "analysis/code_walk.h"
#include "analysis/function_exits.h"
#include "elf/eh_frame.h"
#include "elf/pointers.h"
#include "elf/symbols.h"

#define MOST_DEPTH 2 /* of the helpers that a resolver calls */
#define MOST_TABLE 64

struct expansion {
	struct code_search *search;
	const char *name;
	uint64_t resolver;
	size_t first;
	bool out_of_memory;
};

static bool offer(struct expansion *e, uint64_t address)
{
	struct subjects *subjects = &e->search->subjects;
	struct code_range range;
	struct symbol symbol;

	if (address == e->resolver ||
	    !((object_function_at(e->search->object, address, &symbol) &&
	       symbol.link_address == address) ||
	      (object_code_range(e->search->object, address, &range) && range.start == address)))
		return false;
	for (size_t i = e->first; i < subjects->count; i++)
		if (subjects->items[i].start == address)
			return true;
	e->out_of_memory |= !vec_push(subjects, (struct subject){e->name, address, 0, e->resolver});
	return true;
}

/* The slot holds one pointer, as in a GOT, or starts a table of them. */
static void offer_pointers(struct expansion *e, uint64_t slot, size_t most)
{
	uint64_t address;

	for (size_t i = 0;
	     i < most && object_pointer_at(e->search->object, slot, &address) && offer(e, address);
	     i++)
		slot += sizeof(uint64_t);
}

static void scan(struct expansion *e, uint64_t start, size_t depth)
{
	struct address_halves halves = {0};
	struct instruction instruction;
	struct code_range range;

	if (!object_code_range(e->search->object, start, &range) || range.start != start)
		return;
	for (uint64_t at = start;
	     at < range.end && functions_decode(&e->search->functions, at, &instruction);
	     at += instruction.length) {
		decode_in_sequence(&halves, &instruction);
		if (instruction.reference && !offer(e, instruction.reference))
			offer_pointers(e, instruction.reference, MOST_TABLE);
		else if (!instruction.reference && instruction.kind == INSTRUCTION_PLAIN)
			offer_pointers(e, instruction.near, instruction.near ? 1 : 0);
		if (instruction.target && !code_range_has(&range, instruction.target) &&
		    depth < MOST_DEPTH)
			scan(e, instruction.target, depth + 1);
	}
}

int ifunc_expand(struct code_search *search, const char *name, uint64_t resolver, uint64_t size)
{
	struct expansion e = {search, name, resolver, search->subjects.count, false};
	const struct binary_function *function = functions_get(&search->functions, resolver, size);

	scan(&e, resolver, 0);
	if (!function || e.out_of_memory)
		return fail_memory(search->err);
	if (search->subjects.count == e.first)
		return site_add_refusal(
			search, site_name_for(search, name), resolver,
			strdup("it is an IFUNC whose implementations cannot be found in the "
			       "file; probe one by its own name"));
	vec_each(exit, &function->exits) {
		if (exit->kind != EXIT_RETURN)
			continue;

		struct site_spec *site =
			site_add(search, site_name_for(search, name), exit->link_address);

		if (!site || !site_add_own_field(site, flow_result()) ||
		    !site_add_own_field(site, flow_pc()))
			return fail_memory(search->err);
		site->flow.role = ROLE_CHOICE;
		site->flow.resolver = resolver;
	}
	return 0;
}
