#include "resolve/namesakes.h"

#include "analysis/code_walk.h"
#include "base/text.h"
#include "dwarf/folding.h"
#include "elf/go.h"
#include "elf/names.h"
#include "elf/resident.h"
#include "elf/symbols.h"

#define MOST_GO_WRAPPER 512 /* bytes */

static int compare_start(const void *wanted, const void *subject)
{
	return COMPARE(*(const uint64_t *)wanted, ((const struct subject *)subject)->start);
}

static const struct subject *subject_at(const struct code_search *search, uint64_t start)
{
	return bsearch(&start, search->subjects.items, search->subjects.count,
		       sizeof(*search->subjects.items), compare_start);
}

/* ---- Wrappers ---- */

/* Whether another subject starts there, whose events have the same name. */
static bool has_namesake_at(const struct code_search *search, const struct subject *subject,
			    uint64_t start)
{
	const struct subject *other = start == subject->start ? NULL : subject_at(search, start);

	return other && strcmp(other->name, subject->name) == 0;
}

/*
 * Overloads share a name too, so only the symbols show that two addresses are forms of one
 * function.
 */
static bool are_one_function(struct object *object, uint64_t start, uint64_t other_start)
{
	struct code_name own, other;

	for (size_t i = 0; object_next_name_at(object, start, &i, &own);) {
		struct span stem = name_split(own.name).stem;

		for (size_t j = 0; object_next_name_at(object, other_start, &j, &other);)
			if (stems_are_one_function(stem, name_split(other.name).stem))
				return true;
	}
	return false;
}

/*
 * A subject that only jumps to a namesake is a jump table entry of control-flow integrity, or a
 * copy that was merged.
 */
static bool jumps_to_namesake(const struct code_search *search, const struct subject *subject)
{
	uint64_t target =
		object_only_jump(search->object, search->functions.decoder, subject->start);

	return target && has_namesake_at(search, subject, target) &&
	       are_one_function(search->object, subject->start, target);
}

/*
 * Go wraps a function for callers with the other convention, and wraps the code that a generic's
 * instances share for each type. Returns 1 if this is such a wrapper.
 */
static int calls_namesake(const struct code_search *search, const struct subject *subject)
{
	AUTO_WALK struct code_walk walk = {0};
	struct code_range range = {subject->start, subject->start + subject->size};
	struct instruction next;
	struct symbol own;

	/* Go's names have a package, unlike those of the C that is linked with it. */
	if (subject->size > MOST_GO_WRAPPER ||
	    !object_function_at(search->object, subject->start, &own) || !strchr(own.name, '.') ||
	    strstr(own.name, "go.shape."))
		return 0;
	if (!code_walk_start(&walk, &search->functions, range))
		return -ENOMEM;
	while (code_walk_next(&walk, &next))
		if (next.target && has_namesake_at(search, subject, next.target))
			return 1;
	return 0;
}

int subjects_drop_wrappers(struct code_search *search)
{
	struct subjects kept = {0};
	bool is_go = object_is_go(search->object);
	int result = 0;

	if (search->subjects.count < 2)
		return 0;
	vec_each(subject, &search->subjects) {
		int is_wrapper = is_go ? calls_namesake(search, subject)
				       : jumps_to_namesake(search, subject);

		object_move_on(search->object);
		if (is_wrapper < 0 || (!is_wrapper && !vec_push(&kept, *subject)))
			result = fail_memory(search->err);
	}
	vec_free(&search->subjects);
	search->subjects = kept;
	return result;
}

/* ---- Folded code ---- */

static bool find_notes(struct code_search *search, struct folding_notes *notes)
{
	struct folding folding = {.object = search->object, .decoder = search->functions.decoder};
	bool ok = true;

	for (size_t i = 0; ok && i < search->subjects.count; i++) {
		uint64_t start = search->subjects.items[i].start;
		char *note;

		object_move_on(search->object);
		ok = folding_describe(&folding, start, &note) == 0 &&
		     (!note || map_put(&notes->by_start, start, note));
		if (!ok)
			free(note);
	}
	return notes->are_found = ok;
}

int sites_note_folding(struct code_search *search, struct folding_notes *notes)
{
	if (!notes->are_found && !find_notes(search, notes))
		return fail_memory(search->err);
	vec_each(site, search->out) {
		const char *note = site->flow.is_subject
					   ? map_get(&notes->by_start, site->flow.function)
					   : NULL;

		if (note && !site_add_note(site, strdup(note)))
			return fail_memory(search->err);
	}
	return 0;
}
