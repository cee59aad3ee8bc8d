/*
 * From a source line to the places where execution enters it. Of the rows that start one of its
 * statements, each function and each inlined copy gets the first, as in a debugger; and the copies
 * of that statement too, where they can be told.
 */
#include "dwarf/line_places.h"

#include "arch/code.h"
#include "dwarf/debug_info.h"
#include "dwarf/die.h"
#include "dwarf/go_lines.h"
#include "dwarf/internal.h"
#include "dwarf/line_table.h"
#include "dwarf/prologue.h"
#include "dwarf/subprogram.h"
#include "elf/object.h"
#include "elf/symbols.h"

#define MAX_TRAIL 4096 /* instructions that are followed from one statement */

struct row {
	uint64_t link_address;
	uint32_t view;
	uint32_t column; /* 0 where columns do not tell the order of statements */
	const char *source;
	struct subprogram *subprogram; /* or NULL */
	uint64_t function;	       /* the function's start, by DWARF or by its symbol */
	uint64_t frame;
};

struct rows {
	struct row *items;
	size_t count;
	size_t capacity;
};

struct finder {
	struct object *object;
	const struct source_line *wanted;
	struct rows rows;
	bool failed;
};

/* ---- Which function a row belongs to ---- */

struct frame_search {
	const struct row *row;
	uint32_t line;
	bool may_lie_outside;
	uint64_t frame;
	uint64_t declared; /* the line that the best so far starts at */
	uint64_t distance;
};

/* Replaces dwarf_decl_file(), which takes DWARF 5's file number 0 to mean no file. */
static const char *file_named_by(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

/*
 * Only base names are compared, since units may spell one path differently. An entry that names no
 * file may be in any.
 */
static bool may_be_in(Dwarf_Die *die, unsigned int attribute, const char *source)
{
	const char *path = file_named_by(die, attribute);

	return !path || !strcmp(base_name(path), base_name(source));
}

static uint64_t distance_to(Dwarf_Die *die, uint64_t link_address)
{
	Dwarf_Addr base, start, end;
	uint64_t nearest = UINT64_MAX;

	if (dwarf_entrypc(die, &start) == 0 && start <= link_address)
		nearest = link_address - start + 1;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (link_address >= start && link_address < end)
			return 0;
		nearest =
			MIN(nearest,
			    (link_address < start ? start - link_address : link_address - end) + 1);
	}
	return nearest;
}

/*
 * The code at a row's address may be that of a callee or of a caller, so the line decides: it
 * belongs to the function that starts last before it.
 */
static bool consider_frame(void *context, Dwarf_Die *die)
{
	struct frame_search *search = context;
	const char *source = search->row->source;
	int tag = dwarf_tag(die);

	if (tag != DW_TAG_inlined_subroutine)
		return tag == DW_TAG_lexical_block;

	uint64_t distance = distance_to(die, search->row->link_address);
	uint64_t declared = die_number(die, DW_AT_decl_line, search->line);
	/*
	 * gcc gives a lambda no line, and nothing says where the function around it resumes, so a
	 * lambda gets only the rows within its code.
	 */
	bool is_lambda =
		!dwarf_hasattr_integrate(die, DW_AT_decl_line) || die_flag(die, DW_AT_artificial);

	if (distance > 0 && (!search->may_lie_outside || is_lambda))
		return search->may_lie_outside;
	if (declared > search->line || declared < search->declared ||
	    (declared == search->declared && distance > search->distance) ||
	    !may_be_in(die, DW_AT_decl_file, source) ||
	    (die_number(die, DW_AT_call_line, 0) == search->line &&
	     may_be_in(die, DW_AT_call_file, source)))
		return true;
	search->frame = dwarf_dieoffset(die);
	search->declared = declared;
	search->distance = distance;
	return true;
}

static uint64_t frame_of(const struct row *row, uint32_t line)
{
	Dwarf_Die *function = &row->subprogram->die;
	uint64_t declared = die_number(function, DW_AT_decl_line, 0);
	struct frame_search search = {
		.row = row,
		.line = line,
		/* gcc marks a statement where it takes effect, even if it left no code there. */
		.may_lie_outside = row->subprogram->unit->compiler == COMPILER_GCC,
		.frame = dwarf_dieoffset(function),
	};

	if (declared <= line && may_be_in(function, DW_AT_decl_file, row->source))
		search.declared = declared;
	die_walk(function, consider_frame, &search);
	return search.frame;
}

/* ---- The rows of a line ---- */

static bool is_wanted_source(struct finder *finder, struct unit *unit, const char *name)
{
	return name && finder->wanted->matches(finder->wanted->context,
					       source_path(finder->object->debug_info, unit, name));
}

static void add_row(struct finder *finder, struct unit *unit, struct row row)
{
	const struct segment *segment = object_segment_at(finder->object, row.link_address);
	struct symbol symbol;

	/* A unit keeps its rows for code that the linker merged into another unit's. */
	if (!segment || !segment->executable || unit_at(finder->object, row.link_address) != unit)
		return;
	row.source = source_path(finder->object->debug_info, unit, row.source);
	row.subprogram = subprogram_at(finder->object, row.link_address);
	if (row.subprogram) {
		row.function = row.subprogram->first.start;
		row.frame = frame_of(&row, finder->wanted->line);
	} else if (object_function_at(finder->object, row.link_address, &symbol)) {
		row.function = symbol.link_address;
	}
	if (!row.subprogram || unit->compiler != COMPILER_GCC ||
	    !subprogram_is_optimised(row.subprogram))
		row.column = 0;
	finder->failed |= !vec_push(&finder->rows, row);
}

/* A function's code starts at its brace, but its name and parameters may stand further up. */
static bool opens_function(struct finder *finder, uint64_t link_address, const char *source)
{
	struct subprogram *subprogram = subprogram_at(finder->object, link_address);

	return subprogram && subprogram->first.start == link_address &&
	       die_number(&subprogram->die, DW_AT_decl_line, UINT64_MAX) <= finder->wanted->line &&
	       may_be_in(&subprogram->die, DW_AT_decl_file, source);
}

static bool has_wanted_source(struct finder *finder, struct unit *unit)
{
	Dwarf_Files *files;
	size_t count;

	if (dwarf_getsrcfiles(&unit->die, &files, &count) != 0)
		return false;
	for (size_t i = 0; i < count; i++)
		if (is_wanted_source(finder, unit, dwarf_filesrc(files, i, NULL, NULL)))
			return true;
	return false;
}

static struct row row_of(const struct line_row *entry)
{
	return (struct row){.link_address = entry->range.start,
			    .view = entry->view,
			    .column = entry->column,
			    .source = entry->source};
}

static void search_unit(struct finder *finder, struct unit *unit)
{
	uint32_t wanted = finder->wanted->line;

	if (!unit->has_code || !has_wanted_source(finder, unit))
		return;

	const struct line_rows *table = unit_rows(unit);

	vec_each(entry, table) {
		if (!row_starts_statement(entry) || entry->line < wanted)
			continue;
		if ((entry->line == wanted ||
		     (entry->view == 0 &&
		      opens_function(finder, entry->range.start, entry->source))) &&
		    is_wanted_source(finder, unit, entry->source))
			add_row(finder, unit, row_of(entry));
	}
}

static bool is_opening(const struct row *row)
{
	return row->subprogram && row->link_address == row->function && row->view == 0 &&
	       row->frame == dwarf_dieoffset(&row->subprogram->die);
}

/* ---- Copies of a statement ---- */

enum meeting {
	MEETS_NOTHING,
	MEETS_OTHER_LINE,
	MEETS_ITSELF, /* another statement with its line and its column */
};

/* Classifies the first statement of the same frame at an address, from a view on. */
static enum meeting meet_at(const struct finder *finder, const struct row *from,
			    uint64_t link_address, uint32_t first_view)
{
	const struct line_rows *table = unit_rows(from->subprogram->unit);

	for (size_t i = rows_before(table, link_address);
	     i < table->count && table->items[i].range.start == link_address; i++) {
		const struct line_row *entry = &table->items[i];
		struct row row = row_of(entry);

		row.subprogram = from->subprogram;
		if (row.view < first_view || !row_starts_statement(entry) ||
		    frame_of(&row, entry->line) != from->frame)
			continue;
		if (entry->line != finder->wanted->line)
			return MEETS_OTHER_LINE;
		if (row.column == from->column)
			return link_address == from->link_address && row.view == from->view
				       ? MEETS_OTHER_LINE
				       : MEETS_ITSELF;
	}
	return MEETS_NOTHING;
}

typedef VEC(uint64_t) addresses;

/* Adds the instructions that can run after the one at an address. False if they are not known. */
static bool push_successors(struct finder *finder, uint64_t link_address, addresses *pending)
{
	struct instruction next;
	size_t size;
	const uint8_t *code = object_bytes(finder->object, link_address, &size);

	if (!code || !decode(debug_decoder(finder->object), code, size, link_address, &next) ||
	    !vec_reserve(pending, 2))
		return false;
	if (next.kind == INSTRUCTION_BRANCH || next.kind == INSTRUCTION_JUMP)
		pending->items[pending->count++] = next.target;
	if (next.kind != INSTRUCTION_JUMP && next.kind != INSTRUCTION_JUMP_INDIRECT &&
	    next.kind != INSTRUCTION_RETURN && next.kind != INSTRUCTION_HALT)
		pending->items[pending->count++] = link_address + next.length;
	return true;
}

/*
 * Whether execution reaches another line, or returns, before it meets another statement with the
 * row's line and column.
 */
static bool stands_alone(struct finder *finder, const struct row *row)
{
	AUTO_VEC addresses pending = {0};
	AUTO_MAP struct map seen = {0};
	uint32_t first_view = row->view + 1;

	if (!vec_push(&pending, row->link_address))
		return false;
	for (; pending.count > 0; first_view = 0) {
		uint64_t at = pending.items[--pending.count];

		if (map_get(&seen, at) || subprogram_at(finder->object, at) != row->subprogram)
			continue;

		enum meeting meeting = meet_at(finder, row, at, first_view);

		if (meeting == MEETS_ITSELF || seen.count == MAX_TRAIL ||
		    !map_put(&seen, at, finder) ||
		    (meeting == MEETS_NOTHING && !push_successors(finder, at, &pending)))
			return false;
	}
	return true;
}

/*
 * When gcc unrolls a loop or threads a jump, it marks each copy of a statement, and one execution
 * passes just one. The statements of a macro share a column too, but they follow each other.
 */
static size_t count_copies(struct finder *finder, const struct row *rows, size_t count)
{
	size_t copies = 1;

	while (rows->column && !is_opening(rows) && copies < count &&
	       rows[copies].column == rows->column)
		copies++;
	if (copies == 1 || !debug_decoder(finder->object))
		return 1;
	/*
	 * In a range-based for, the start and the step share a column, and would pass for copies.
	 * The loop's test, in another column, gives them away.
	 */
	if (copies < count &&
	    language_is_cxx(die_language(&rows->subprogram->die, rows->subprogram->unit)))
		return 1;
	for (size_t i = 0; i < copies; i++)
		if (!stands_alone(finder, &rows[i]))
			return 1;
	return copies;
}

/* ---- Choosing among the rows ---- */

static bool is_cold(const struct row *row)
{
	return row->subprogram && (row->link_address < row->subprogram->first.start ||
				   row->link_address >= row->subprogram->first.end);
}

static int compare_groups(const struct row *a, const struct row *b)
{
	if (a->function != b->function)
		return COMPARE(a->function, b->function);
	return a->frame != b->frame ? COMPARE(a->frame, b->frame) : strcmp(a->source, b->source);
}

/*
 * Columns rank before addresses: optimised code may put a loop's step before its start, but in the
 * source the step is never to the left.
 */
static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = compare_groups(a, b);

	if (order == 0)
		order = COMPARE(is_opening(b), is_opening(a));
	if (order == 0)
		order = COMPARE(a->column, b->column);
	if (order == 0)
		order = COMPARE(is_cold(a), is_cold(b));
	if (order == 0)
		order = COMPARE(a->link_address, b->link_address);
	return order ? order : COMPARE(a->view, b->view);
}

/*
 * A function's opening line is placed after the prologue in unoptimised code, which stores its
 * parameters there, and in Go, which restarts the function after growing its stack.
 */
static struct line_place place_of(const struct row *row, uint32_t line)
{
	struct code_place place = {row->link_address, line, row->view, false, row->frame};

	if (is_opening(row)) {
		if (row->subprogram->unit->compiler == COMPILER_GO ||
		    !subprogram_is_optimised(row->subprogram))
			place.link_address = subprogram_prologue_end(row->subprogram);
		place.at_start = place.link_address == row->function;
	}
	return (struct line_place){place, row->source, false};
}

static int compare_places(const void *left, const void *right)
{
	const struct line_place *a = left, *b = right;

	return a->place.link_address != b->place.link_address
		       ? COMPARE(a->place.link_address, b->place.link_address)
		       : COMPARE(a->place.view, b->place.view);
}

int object_line_places(struct object *object, const struct source_line *wanted,
		       struct line_places *out, struct error *err)
{
	struct finder finder = {.object = object, .wanted = wanted};

	debug_each_unit(unit, object) search_unit(&finder, unit);
	vec_sort(&finder.rows, compare_rows);
	for (size_t first = 0, count; first < finder.rows.count; first += count) {
		const struct row *rows = &finder.rows.items[first];

		for (count = 1; first + count < finder.rows.count; count++)
			if (compare_groups(rows, rows + count) != 0)
				break;
		for (size_t i = count_copies(&finder, rows, count); i-- > 0;)
			finder.failed |= !vec_push(out, place_of(&rows[i], wanted->line));
	}
	vec_free(&finder.rows);
	finder.failed |= !go_line_places(object, wanted, out);
	vec_sort(out, compare_places);
	return finder.failed ? fail_memory(err) : 0;
}
