#include "resolve/instructions.h"

#include <inttypes.h>

#include "analysis/code_walk.h"
#include "analysis/function_exits.h"
#include "base/shared.h"
#include "base/text.h"
#include "elf/eh_frame.h"
#include "elf/go.h"
#include "elf/symbols.h"
#include "lang/scopes.h"

/* How instructions are named: by their offset in a function, or by address if `name` is NULL. */
struct naming {
	const char *name;
	uint64_t start;
};

static char *place_name(const struct naming *naming, const char *kind, uint64_t link_address)
{
	if (naming->name)
		return format_new("%s%s+%" PRIu64, kind, naming->name,
				  link_address - naming->start);
	return format_new("%s0x%" PRIx64, kind, link_address);
}

static const char *site_name(const struct naming *naming, uint64_t link_address)
{
	return shared_take_text(place_name(naming, "uprobe:", link_address));
}

static int add_site(struct code_search *search, const struct naming *naming,
		    const struct subject *subject, uint64_t link_address)
{
	struct site_spec *site = site_add(search, site_name(naming, link_address), link_address);

	if (!site)
		return fail_memory(search->err);
	if (subject)
		site->flow = (struct flow){.function = subject->start,
					   .resolver = subject->resolver,
					   .is_subject = true,
					   .candidate_only = subject->resolver};
	return plan_shared(search, plan_at_instruction, link_address, &site->plan);
}

static int refuse(struct code_search *search, const struct naming *naming, uint64_t link_address,
		  char *why)
{
	return site_add_refusal(search, site_name(naming, link_address), link_address, why);
}

/* Only decoding from the start of the code shows where its instructions begin. */
static int add_checked(struct code_search *search, const struct naming *naming,
		       const struct subject *subject, struct code_range range, uint64_t wanted)
{
	AUTO_WALK struct code_walk walk;
	struct instruction one = {.address = range.start};

	if (!code_walk_start(&walk, &search->functions, range))
		return fail_memory(search->err);
	while (wanted != range.start && code_walk_next(&walk, &one) &&
	       one.address + one.length <= wanted)
		continue;
	if (wanted == (walk.failed ? range.start + walk.offset : one.address))
		return add_site(search, naming, subject, wanted);
	if (walk.failed)
		return refuse(search, naming, wanted,
			      strdup("the code before it cannot be decoded, so it may not be the "
				     "start of an instruction"));
	if (wanted - one.address >= one.length)
		return refuse(search, naming, wanted,
			      strdup("it is data of the function, not code"));

	AUTO_FREE char *before = place_name(naming, "", one.address);
	AUTO_FREE char *next = place_name(naming, "", one.address + one.length);

	return refuse(search, naming, wanted,
		      before && next ? format_new("it is inside an instruction; the nearest start "
						  "at %s and %s",
						  before, next)
				     : NULL);
}

static int add_address(struct code_search *search)
{
	uint64_t wanted = search->probe->number;
	struct naming naming = {0};
	struct code_range range;

	if (object_code_range(search->object, wanted, &range))
		return add_checked(search, &naming, NULL, range, wanted);
	return refuse(search, &naming, wanted,
		      strdup("no symbol or unwind entry covers it, so it may not be the start of "
			     "an instruction"));
}

static int add_offset(struct code_search *search, const struct subject *subject,
		      const struct binary_function *function)
{
	struct naming naming = {subject->name, subject->start};
	uint64_t offset = search->probe->number;
	uint64_t size =
		function->pieces.count ? function->pieces.items[0].end - function->start : 0;

	if (offset == 0 || offset < size)
		return add_checked(search, &naming, subject,
				   (struct code_range){subject->start, subject->start + size},
				   subject->start + offset);
	return refuse(search, &naming, subject->start + offset,
		      function->pieces.count
			      ? format_new("the function has only %" PRIu64 " bytes", size)
			      : strdup(function->problem));
}

static int add_part(struct code_search *search, const struct naming *naming,
		    const struct subject *subject, const struct code_range *part)
{
	AUTO_WALK struct code_walk walk;
	struct instruction instruction;
	int result =
		code_walk_start(&walk, &search->functions, *part) ? 0 : fail_memory(search->err);

	/* Go pads its functions with breakpoints, which never run. */
	while (result == 0 && code_walk_next(&walk, &instruction))
		if (instruction.kind != INSTRUCTION_BREAKPOINT || !object_is_go(search->object))
			result = add_site(search, naming, subject, instruction.address);
	if (walk.failed)
		return refuse(search, naming, part->start + walk.offset,
			      strdup("the code from here on cannot be decoded"));
	return result;
}

static int add_every(struct code_search *search, const struct subject *subject,
		     const struct binary_function *function)
{
	struct naming naming = {subject->name, subject->start};
	int result = 0;

	if (!function->pieces.count)
		return refuse(search, &naming, subject->start, strdup(function->problem));
	for (size_t i = 0; result == 0 && i < function->pieces.count; i++) {
		struct symbol cold = {0};

		if (i > 0) {
			object_function_at(search->object, function->pieces.items[i].start, &cold);
			naming = (struct naming){cold.name, cold.link_address};
		}
		result = add_part(search, &naming, subject, &function->pieces.items[i]);
	}
	return result;
}

int resolve_instructions(struct code_search *search)
{
	int result = search->probe->kind == PROBE_ADDRESS ? add_address(search) : 0;

	for (size_t i = 0; result == 0 && i < search->subjects.count; i++) {
		const struct subject *subject = &search->subjects.items[i];
		const struct binary_function *function =
			functions_get(&search->functions, subject->start, subject->size);

		if (!function)
			return fail_memory(search->err);
		result = search->probe->kind == PROBE_OFFSET ? add_offset(search, subject, function)
							     : add_every(search, subject, function);
	}
	return result;
}
