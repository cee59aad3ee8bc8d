#include "resolve/markers.h"

#include <stdio.h>

#include "arch/operand_parser.h"
#include "base/shared.h"
#include "base/text.h"
#include "dwarf/globals.h"
#include "elf/symbols.h"
#include "lang/compile.h"
#include "lang/parsed.h"

struct note_scope {
	struct scope scope;
	const struct note *note;
	size_t argument_count;
};

bool probe_matches_marker(const struct probe_spec *probe, const char *provider, const char *name)
{
	if (probe->name_or_provider && glob_matches_marker(&probe->name, provider))
		return true;
	return glob_matches_marker(&probe->provider, provider) &&
	       glob_matches_marker(&probe->name, name);
}

bool probe_matches_file(const struct probe_spec *probe, const struct object *object)
{
	if (!probe->file.glob.text)
		return true;

	struct file_names file = file_names_of(object);

	return file_rule_matches(&probe->file, &file);
}

bool probe_matches_note(const struct probe_spec *probe, const struct object *object,
			const struct note *note)
{
	return probe_matches_marker(probe, note->provider, note->name) &&
	       probe_matches_file(probe, object);
}

bool note_is_discarded(const struct object *object, const struct note *note)
{
	const struct segment *segment = object_segment_at(object, note->link_address);

	/*
	 * A discarded note has address 0 or a small offset, which may fall among a PIE's headers.
	 */
	return note->dead && (!note->link_address || !segment ||
			      (segment->link_address == 0 && !segment->executable));
}

size_t note_argument_count(const struct note *note)
{
	const char *text = note->arguments;
	const char *start;
	size_t length;
	size_t count = 0;

	while (operand_next(&text, &start, &length))
		count++;
	return count;
}

static void note_argument(const struct scope *scope, size_t index, struct variable *out)
{
	const struct note_scope *own = container_of(scope, const struct note_scope, scope);
	size_t count = own->argument_count;

	*out = (struct variable){.value.type = SDTRACE_TYPE_UNSIGNED};
	if (!object_operand(scope->object, own->note, index, &out->value))
		snprintf(out->value.unreadable, sizeof(out->value.unreadable),
			 "there is no arg%zu: this site has %zu argument%s", index, count,
			 count == 1 ? "" : "s");
}

static void note_variable(const struct scope *scope, const char *name, struct variable *out)
{
	object_global(scope->object, scope->link_address, name, out);
}

/* The caller frees the site, even after a failure. */
static int make_site(const struct probe_spec *probe, struct object *object, const struct note *note,
		     struct site_spec *site, struct error *err)
{
	struct note_scope own = {
		.scope = {.object = object,
			  .link_address = note->link_address,
			  .argument = note_argument,
			  .variable = note_variable,
			  .is_marker = true},
		.argument_count = note_argument_count(note),
		.note = note,
	};
	struct symbol function;
	bool has_function = object_function_at(object, note->link_address, &function);

	*site = (struct site_spec){
		.name = shared_take_text(format_new("%s:%s", note->provider, note->name)),
		.function = has_function ? shared_text(function.name) : NULL,
		.link_address = note->link_address,
		.file_offset = note->file_offset,
	};
	if (!site->name || (has_function && !site->function))
		return fail_memory(err);
	if (note->dead || (!probe->lists_fields && own.argument_count > PLAN_MAX_FIELDS)) {
		site->refusal = note->dead ? strdup(note->dead)
					   : format_new("it has more than %d arguments; list the "
							"fields to capture",
							PLAN_MAX_FIELDS);
		return site->refusal ? 0 : fail_memory(err);
	}
	site->semaphore = note->semaphore;
	site->semaphore_offset = note->semaphore_offset;
	return probe->lists_fields ? compile_fields(&own.scope, probe, &site->plan, err)
				   : compile_all_arguments(&own.scope, probe, own.argument_count,
							   &site->plan, err);
}

/* Linkers that fold identical code keep the notes of every copy. Returns 1 for such a repeat. */
static int is_repeat(struct map *seen, const struct note *note, struct error *err)
{
	uint64_t key = hash_bytes(0, &note->link_address, sizeof(note->link_address));

	key = hash_bytes(key, note->provider, strlen(note->provider) + 1);
	key = hash_bytes(key, note->name, strlen(note->name));

	const struct note *other = map_get(seen, key);

	if (other)
		return other->link_address == note->link_address &&
		       !strcmp(other->provider, note->provider) && !strcmp(other->name, note->name);
	return map_put(seen, key, (void *)note) ? 0 : fail_memory(err);
}

static int add_site(const struct probe_spec *probe, struct object *object, const struct note *note,
		    struct sites *out, struct error *err)
{
	struct site_spec site;
	int result = make_site(probe, object, note, &site, err);

	if (result == 0 && !sites_push(out, site))
		result = fail_memory(err);
	if (result < 0)
		site_free(&site);
	return result;
}

int resolve_markers(const struct probe_spec *probe, struct object *object, struct sites *out,
		    struct error *err)
{
	AUTO_MAP struct map seen = {0};

	const struct note *notes;
	size_t count;

	int result = object_notes(object, &notes, &count, err);

	for (size_t i = 0; result >= 0 && i < count; i++) {
		const struct note *note = &notes[i];

		if (note_is_discarded(object, note) ||
		    !probe_matches_marker(probe, note->provider, note->name))
			continue;
		result = is_repeat(&seen, note, err);
		if (result == 0)
			result = add_site(probe, object, note, out, err);
	}

	return MIN(result, 0);
}
