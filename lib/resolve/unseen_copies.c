/*
 * What can be done about inlining without DWARF. gcc may split a function, and inline only its
 * first tests. A call of the rest, f.part.0, is then a call of f, unless f itself has made it.
 */
#include "resolve/unseen_copies.h"

#include "analysis/code_walk.h"
#include "analysis/function_exits.h"
#include "dwarf/coverage.h"
#include "dwarf/go_lines.h"
#include "elf/functions.h"
#include "elf/pointers.h"
#include "lang/scopes.h"
#include "resolve/entries.h"
#include "resolve/returns.h"

/* Compilers inline a longer function only if it has one caller, and then it keeps no symbol. */
#define LONGEST_INLINED 512

#define NO_DWARF "without DWARF, calls that the compiler has inlined are not seen"

/*
 * Adds a site at each call and jump from `caller` to the part, so that the part's entry does not
 * count it as a new call.
 */
static bool exempt_calls(struct code_search *search, const char *name,
			 const struct binary_function *caller, const struct binary_function *part,
			 uint32_t group)
{
	vec_each(piece, &caller->pieces) {
		AUTO_WALK struct code_walk walk;
		struct instruction one;

		if (!code_walk_start(&walk, &search->functions, *piece))
			return false;
		while (code_walk_next(&walk, &one)) {
			struct fetch frame = one.kind == INSTRUCTION_CALL ? flow_frame_in_caller()
									  : flow_frame_at_entry();
			struct function_exit exit = {
				.link_address = one.address, .guard = GUARD_TAKEN, .frame = &frame};

			if (one.target == part->start &&
			    !site_add_no_call(search, name, part, exit, group))
				return false;
		}
	}
	return true;
}

static int add_part(struct code_search *search, const struct subject *part, uint32_t group)
{
	const struct binary_function *function =
		functions_get(&search->functions, part->start, part->size);
	struct lone_group returns = {part->name, function, part, INLINED_WITH_RESULT, group};

	if (!function)
		return fail_memory(search->err);
	vec_each(subject, &search->subjects) {
		const struct binary_function *caller =
			functions_get(&search->functions, subject->start, subject->size);

		if (!caller || !exempt_calls(search, part->name, caller, function, group))
			return fail_memory(search->err);
	}
	return search->probe->kind == PROBE_RETURN ? resolve_lone_group(search, &returns)
						   : resolve_part_entry(search, part, group);
}

/*
 * A function that its own library calls through the loader can be replaced by another library's, so
 * it is not inlined.
 */
static bool is_interposable(struct object *object, uint64_t start)
{
	const struct function_slot *slots;
	size_t count;
	uint64_t target;

	object_function_slots(object, &slots, &count, NULL);
	for (size_t i = 0; i < count; i++)
		if (slots[i].symbol && object_pointer_at(object, slots[i].link_address, &target) &&
		    target == start)
			return true;
	return false;
}

static bool may_be_inlined(const struct code_search *search, const struct subject *subject)
{
	struct object *object = search->object;

	if (object_go_table_covers(object, subject->start))
		return object_go_table_inlines(object, subject->name);
	if (object_missing_dwarf_at(object, subject->start))
		return true;
	return !subject->resolver && subject->size > 0 && subject->size <= LONGEST_INLINED &&
	       (!object_describes(object, subject->start) || object_missing_dwarf(object)) &&
	       !is_interposable(object, subject->start);
}

static char *describe_gap(struct object *object, uint64_t function)
{
	const char *own = object_missing_dwarf_at(object, function);
	const char *other =
		object_describes(object, function) ? object_missing_dwarf(object) : NULL;

	if (own)
		return format_new("%s, so parameters and inlined calls are not seen", own);
	return other ? format_new("%s, so calls that are inlined there are not seen", other)
		     : strdup(NO_DWARF);
}

static bool add_note(struct code_search *search, uint64_t function)
{
	vec_each(site, search->out)
		if (site->flow.function == function && site->flow.is_subject && !site->flow.copy &&
		    !site_add_note(site, describe_gap(search->object, function)))
			return false;
	return true;
}

int resolve_unseen_copies(struct code_search *search, const struct inlined_matches *matches,
			  uint32_t *group)
{
	vec_each(match, &matches->parts) {
		struct subject part = {
			.name = match->name, .start = match->link_address, .size = match->size};
		int result = add_part(search, &part, (*group)++);

		if (result < 0)
			return result;
		if (!add_note(search, part.start))
			return fail_memory(search->err);
	}
	vec_each(subject, &search->subjects)
		if (may_be_inlined(search, subject) && !add_note(search, subject->start))
			return fail_memory(search->err);
	return 0;
}
