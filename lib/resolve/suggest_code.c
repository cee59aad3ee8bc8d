#include "resolve/suggest_code.h"

#include <inttypes.h>
#include <stdio.h>

#include "dwarf/coverage.h"
#include "dwarf/go_lines.h"
#include "dwarf/inline_index.h"
#include "dwarf/lines.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "elf/demangle.h"
#include "elf/functions.h"
#include "elf/go.h"
#include "elf/pointers.h"
#include "elf/symbols.h"
#include "lang/parsed.h"
#include "resolve/functions.h"
#include "resolve/ranking.h"

struct statement {
	char source[NAME_SHOWN];
	uint32_t line; /* 0 if there is none */
};

/* What the search has met that is worth saying. Each text names one file, or is empty. */
struct findings {
	const struct probe_spec *probe;
	char wanted[NAME_SHOWN]; /* the name without a version, or a source's folders */
	struct ranking nearest;
	bool is_cold;
	bool is_inlined_by_go; /* in a program without DWARF */
	bool has_part;
	bool is_inlined;
	bool lacks_dwarf; /* the program does, or a file that the probe names */
	bool has_other_version;
	char elsewhere[NAME_SHOWN]; /* a file that has the function, but that FILE rules out */
	char importer[NAME_SHOWN];  /* a file that only calls it */
	char lacking[NAME_SHOWN];   /* a file without symbols, or for a line without DWARF */
	size_t lacking_count;
	char missing_dwarf[NAME_SHOWN];
	const char *go_problem; /* why `lacking` has no Go names, or NULL */
	bool is_partial;	/* a file could not be read again */

	const char *last_source; /* the previous statement's; `is_wanted_source` is about it */
	bool is_wanted_source;
	struct statement before; /* the nearest at or before the line, and after it */
	struct statement after;
};

static void note_file(char to[NAME_SHOWN], const struct object *object)
{
	snprintf(to, NAME_SHOWN, "%s", object_path(object));
}

/* Of several files that lack symbols, the program is the likeliest to be meant. */
static void note_lacking(struct findings *findings, struct object *object)
{
	if (findings->lacking_count++ > 0 && !object_is_program(object))
		return;
	note_file(findings->lacking, object);
	findings->go_problem = object_go_names_problem(object);
}

/* Among thousands of names some are always nearest, so only near ones count. */
static size_t most_distance(const struct findings *findings)
{
	return 2 + strlen(findings->wanted) / 4;
}

static void offer_if_near(struct findings *findings, const char *name, const char *shown)
{
	struct glob wanted = {findings->wanted, findings->probe->name.literal};
	size_t distance = glob_distance(&wanted, name);

	/* Of the names that merely contain the wanted one, the shortest are the better guesses. */
	if (distance == 1 && strlen(name) > strlen(wanted.text) + 4)
		distance++;
	if (distance <= most_distance(findings))
		ranking_offer(&findings->nearest, distance, NULL, shown);
}

static void offer_mangled(struct findings *findings, const struct name_parts *name)
{
	char text[NAME_SHOWN], shown[NAME_SHOWN];

	if (!name_spell_like(text, name->stem, findings->wanted))
		return;

	size_t length = strlen(text);

	memcpy(shown, text, length + 1);
	if (name->role == FUNCTION_PART)
		snprintf(shown + length, NAME_SHOWN - length, "%s",
			 name->stem.text + name->stem.length);
	findings->has_part |= name->role == FUNCTION_PART && !strcmp(text, findings->wanted);
	offer_if_near(findings, text, shown);
}

static void offer_function(void *context, const struct name_parts *name)
{
	struct findings *findings = context;
	struct span wanted = span_of(findings->wanted);
	struct span own = name->role == FUNCTION_PART ? name->whole : name->stem;
	char text[NAME_SHOWN];

	if (name->role == FUNCTION_COLD) {
		findings->is_cold |= span_equals(name->whole, wanted);
		return;
	}
	if (name_is_mangled(own.text) && !name_is_mangled(wanted.text)) {
		offer_mangled(findings, name);
		return;
	}
	snprintf(text, sizeof(text), "%.*s", (int)MIN(own.length, sizeof(text)), own.text);
	if (span_equals(own, wanted) && name->version) {
		size_t length = strlen(text);

		snprintf(text + length, sizeof(text) - length, "@%s", name->version);
		findings->has_other_version = true;
		ranking_offer(&findings->nearest, 0, NULL, text);
	} else if (span_equals(name->stem, wanted)) {
		findings->has_part |= name->role == FUNCTION_PART;
		ranking_offer(&findings->nearest, 0, NULL, text);
	} else {
		offer_if_near(findings, text, text);
	}
}

static int note_inlined(void *context, const struct inlined_function *function)
{
	struct findings *findings = context;

	findings->is_inlined |=
		function_name_matches(findings->probe, function->name, function->is_symbol) > 0;
	return 0;
}

/* To read the DWARF of every library would take too long for a suggestion. */
static void search_names(struct findings *findings, struct name_catalog *catalog)
{
	const struct probe_spec *probe = findings->probe;
	struct span wanted = span_of(findings->wanted);
	bool needs_dwarf = probe->file.glob.text || object_is_program(catalog->object);
	struct near_search near = {findings->wanted, most_distance(findings),
				   needs_dwarf && !glob_has_wildcards(&probe->name), offer_function,
				   findings};

	name_catalog_search(catalog, &near);
	findings->lacks_dwarf |= needs_dwarf && !object_has_debug_info(catalog->object);
	if (near.with_inlined)
		object_each_inlined(catalog->object,
				    &(struct inlined_search){wanted, demangled_clue(wanted),
							     note_inlined, findings});
}

static bool imports(struct object *object, const char *name)
{
	const struct function_slot *slots;
	struct symbol own;
	size_t count;

	object_function_slots(object, &slots, &count, NULL);
	for (size_t i = 0; i < count; i++)
		if (slots[i].symbol && strcmp(slots[i].symbol, name) == 0)
			return object_find_symbol(object, name, &own) == -ENOENT;
	return false;
}

static void search_functions(struct findings *findings, struct name_catalog *catalog, bool is_named)
{
	struct object *object = catalog->object;

	if (!is_named) {
		if (!findings->elsewhere[0] && functions_exist(findings->probe, object, NULL) > 0)
			note_file(findings->elsewhere, object);
		return;
	}
	search_names(findings, catalog);
	findings->is_inlined_by_go |= object_go_table_inlines(object, findings->wanted);
	if (!findings->missing_dwarf[0] && object_missing_dwarf(object))
		snprintf(findings->missing_dwarf, NAME_SHOWN, "%s", object_missing_dwarf(object));
	if (object_is_stripped(object))
		note_lacking(findings, object);
	if (imports(object, findings->wanted))
		note_file(findings->importer, object);
}

static void offer_statement(void *context, const char *path, uint32_t line)
{
	struct findings *findings = context;
	const struct probe_spec *probe = findings->probe;
	bool is_after = line > probe->number;
	struct statement *best = is_after ? &findings->after : &findings->before;

	if (path != findings->last_source) {
		struct glob wanted = {findings->wanted, probe->name.literal};
		const char *name = base_name(path);

		findings->last_source = path;
		findings->is_wanted_source = glob_matches(&wanted, name, strlen(name));
		if (!findings->is_wanted_source)
			offer_if_near(findings, name, name);
	}
	if (!findings->is_wanted_source ||
	    (best->line && (is_after ? line >= best->line : line <= best->line)))
		return;
	/* If the probe names folders, they may be the mistake, so the whole path is shown. */
	snprintf(best->source, sizeof(best->source), "%s",
		 strchr(probe->name.text, '/') ? path : base_name(path));
	best->line = line;
}

static void search_lines(struct findings *findings, struct object *object)
{
	findings->last_source = NULL;
	if (object_has_lines(object))
		object_each_statement(object, offer_statement, findings);
	else
		note_lacking(findings, object);
}

static void search(struct findings *findings, struct name_catalog *catalog, bool is_named)
{
	if (findings->probe->kind == PROBE_LINE && is_named)
		search_lines(findings, catalog->object);
	else if (findings->probe->kind != PROBE_LINE && findings->probe->kind != PROBE_ADDRESS)
		search_functions(findings, catalog, is_named);
}

#define append(err, format, ...) error_set(err, ENOENT, "%s" format, (err)->text, ##__VA_ARGS__)

static void append_lacking(const struct findings *findings, const char *is, const char *are,
			   const char *build, struct error *err)
{
	size_t others = findings->lacking_count - 1;

	if (findings->lacking_count == 0)
		return;
	if (findings->go_problem)
		append(err, "; %s %s, and %s", findings->lacking, is, findings->go_problem);
	else if (others)
		append(err, "; %s and %zu other file%s %s", findings->lacking, others,
		       others == 1 ? "" : "s", are);
	else
		append(err, "; %s %s", findings->lacking, is);
	append(err, ": install the debug package (-dbgsym, -dbg or -debuginfo), %s, or %s", build,
	       debuginfod_is_wanted() ? "give the file's path, so that debuginfod is asked for it"
				      : "set DEBUGINFOD_URLS");
}

static void conclude_function(struct findings *findings, struct error *err)
{
	const char *file = findings->probe->file.glob.text, *name = findings->probe->name.text;

	error_set(err, ENOENT, "no function %s%s%smatches %s", file ? "in " : "", file ? file : "",
		  file ? " " : "", name);
	if (findings->elsewhere[0]) {
		append(err, ", but one in %s does", findings->elsewhere);
	} else if (findings->is_cold) {
		append(err, ": that is a cold part, which is never called; probe the function that "
			    "it belongs to");
	} else if (findings->has_other_version) {
		append(err, ": it has no such version");
		ranking_append(&findings->nearest, err);
	} else if (findings->is_inlined) {
		append(err, ": it has only inlined copies, which have no offsets; probe its entry, "
			    "its return or a line");
	} else if (findings->is_inlined_by_go) {
		append(err, ": it has only inlined copies, which take DWARF to probe; link without "
			    "-s and -w, or probe one of its lines");
	} else if (findings->has_part) {
		append(err,
		       ": the compiler inlined its start, and left a part that only some calls "
		       "reach");
		ranking_append(&findings->nearest, err);
	} else if (findings->importer[0] && file) {
		append(err, ": %s only calls it; name the library that defines it, or no file",
		       findings->importer);
	} else {
		ranking_append(&findings->nearest, err);
		append_lacking(findings, "is stripped of all but its exported names",
			       "are stripped of all but their exported names",
			       "build without stripping", err);
		if (findings->missing_dwarf[0])
			append(err, "; it may be inlined, and %s", findings->missing_dwarf);
		if (findings->nearest.count || findings->lacking_count || findings->is_partial)
			return;
		if (findings->lacks_dwarf)
			append(err, "; a function that is always inlined is found only by DWARF: "
				    "compile with -g");
		else if (glob_has_wildcards(&findings->probe->name))
			append(err, "; a function that is always inlined is found only by its "
				    "whole name");
	}
}

static void conclude_line(const struct findings *findings, struct error *err)
{
	const struct probe_spec *probe = findings->probe;
	const struct statement *before = &findings->before, *after = &findings->after;
	const struct statement *first = before->line ? before : after;
	const char *file = probe->file.glob.text ? probe->file.glob.text : "the target";

	if (!first->line) {
		error_set(err, ENOENT, "no source file of %s matches %s", file, probe->name.text);
		ranking_append(&findings->nearest, err);
		append_lacking(findings, "has no DWARF", "have no DWARF", "compile with -g", err);
		return;
	}

	bool both = before->line && after->line && before->line != probe->number;

	error_set(err, ENOENT,
		  "no code in %s comes from %s:%" PRIu64 "; the nearest %s %s:%" PRIu32, file,
		  probe->name.text, probe->number, both ? "are" : "is", first->source, first->line);
	if (both)
		append(err, " and %s:%" PRIu32, after->source, after->line);
}

static void begin(struct findings *findings, const struct probe_spec *probe)
{
	const char *name =
		probe->kind == PROBE_LINE ? base_name(probe->name.text) : probe->name.text;
	size_t length = probe->kind == PROBE_LINE ? strlen(name) : name_split(name).whole.length;

	*findings = (struct findings){.probe = probe};
	snprintf(findings->wanted, sizeof(findings->wanted), "%.*s", (int)length, name);
}

static int conclude(struct findings *findings, struct error *err)
{
	const struct probe_spec *probe = findings->probe;

	if (probe->kind == PROBE_ADDRESS)
		error_set(err, ENOENT,
			  "%s has no code at %#" PRIx64
			  "; give the address as nm or objdump prints it, not as it is loaded",
			  probe->file.glob.text, probe->number);
	else if (err && probe->kind == PROBE_LINE)
		conclude_line(findings, err);
	else if (err)
		conclude_function(findings, err);
	return -ENOENT;
}

int explain_no_code_in(const struct probe_spec *probe, struct object *object, struct error *err)
{
	struct name_catalog catalog = {.object = object};
	struct findings findings;

	begin(&findings, probe);
	search(&findings, &catalog, true);
	name_catalog_free(&catalog);
	return conclude(&findings, err);
}

int explain_no_code(const struct probe_spec *probe, const struct known_names *names,
		    struct error *err)
{
	struct known_file *file;
	struct findings findings;

	begin(&findings, probe);
	map_each(file, &names->files) {
		struct name_catalog *catalog = known_file_catalog(file);

		findings.is_partial |= !catalog;
		if (catalog)
			search(&findings, catalog, file_rule_matches(&probe->file, &file->names));
	}
	return conclude(&findings, err);
}
