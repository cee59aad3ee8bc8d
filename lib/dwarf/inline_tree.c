#include "dwarf/inline_tree.h"

#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/line_table.h"
#include "dwarf/subprogram.h"

/* A copy's own mark, and the row that shows it in the line table. */
struct original {
	uint32_t copy;
	const struct line_row *row;
	bool is_distinct; /* no statement has its line and column, as those of a macro would */
};

struct reader {
	struct inline_tree *tree;
	const struct inlined_set *wanted;
	const struct line_rows *rows;
	VEC(struct original) originals;
	uint32_t around[DIE_MAX_NESTING + 1]; /* the copy at each depth of entries */
	bool failed;
};

static bool same_position(const struct line_row *a, const struct line_row *b)
{
	return a->line == b->line && a->column == b->column && a->source && b->source &&
	       !strcmp(a->source, b->source);
}

/*
 * Whether a mark's line and column differ from those of the copy's first statement. That statement
 * is the next row, or the first code where statements have no rows.
 */
static bool is_distinct(const struct line_rows *rows, const struct line_row *row)
{
	const struct line_row *next = row + 1, *end = rows->items + rows->count;

	while (next + 1 < end && !next->is_statement && next[1].range.start == row->range.start)
		next++;
	return row->column && (next == end || !same_position(row, next));
}

/*
 * Finds the row that marks a copy's entry. Without marks, DW_AT_entry_pc is only the start of the
 * first piece, whose row is that of an ordinary statement.
 */
static const struct line_row *row_of_mark(const struct line_rows *rows, Dwarf_Die *die)
{
	Dwarf_Addr entry;

	if (!dwarf_hasattr(die, DW_AT_entry_pc) || dwarf_entrypc(die, &entry) != 0)
		return NULL;

	uint64_t view = die_number(die, DW_AT_GNU_entry_view, UINT64_MAX);
	uint64_t line = die_number(die, DW_AT_decl_line, 0);
	uint64_t column = die_number(die, DW_AT_decl_column, 0);
	const struct line_row *found = NULL;

	for (size_t i = rows_before(rows, entry);
	     i < rows->count && rows->items[i].range.start == entry; i++) {
		const struct line_row *row = &rows->items[i];

		if (row->view == view && (!line || row->line == line))
			return row;
		if (!found && row_starts_statement(row) && row->line == line && column &&
		    row->column == column)
			found = row;
	}
	return found;
}

static void add_pieces(struct reader *r, Dwarf_Die *die, uint32_t copy)
{
	struct inline_piece piece = {.copy = copy};
	Dwarf_Addr base;

	for (ptrdiff_t at = 0;
	     (at = dwarf_ranges(die, at, &base, &piece.range.start, &piece.range.end)) > 0;)
		if (code_is_kept(piece.range.start, piece.range.end))
			r->failed |= !vec_push(&r->tree->pieces, piece);
}

/*
 * Whether the copy is inlined into a mere wrapper of itself. One form of a C++ constructor calls
 * another, and an instance of a Go generic calls the code that the instances share.
 */
static bool is_wrapped_by(const struct reader *r, Dwarf_Die *copy, uint32_t parent)
{
	Dwarf_Die around = r->tree->subprogram->die;

	if (parent && !dwarf_offdie(dwarf_cu_getdwarf(around.cu),
				    r->tree->copies.items[parent].frame, &around))
		return false;

	const char *own = die_linkage_name(copy), *other = die_linkage_name(&around);

	if (r->tree->subprogram->unit->compiler == COMPILER_GO) {
		own = dwarf_diename(copy);
		other = dwarf_diename(&around);
		return own && other && strstr(own, "go.shape.") && !strstr(other, "go.shape.");
	}
	return own && other && strcmp(own, other) != 0 &&
	       stems_are_one_function(span_of(own), span_of(other));
}

static struct inlined_copy describe(const struct reader *r, Dwarf_Die *die, uint32_t parent)
{
	const struct inlined_copy *copies = r->tree->copies.items;
	struct inlined_copy copy = {
		.frame = dwarf_dieoffset(die),
		.origin = (uintptr_t)die_origin(die).addr,
		.parent = parent,
		.depth = copies[parent].depth + 1,
		.line = (uint32_t)die_number(die, DW_AT_decl_line, 0),
		.call_line = (uint32_t)die_number(die, DW_AT_call_line, 0),
		.call_column = (uint32_t)die_number(die, DW_AT_call_column, 0),
	};

	/*
	 * The call of a split-off part is in no statement, so gcc gives it the place of the
	 * function's name.
	 */
	copy.is_part = r->tree->expects_marks && copy.origin == copies[parent].origin &&
		       copy.call_line == copy.line &&
		       copy.call_column == die_number(die, DW_AT_decl_column, 0);
	copy.is_wanted = !copy.is_part && map_get(&r->wanted->origins, copy.origin) &&
			 !(map_get(&r->wanted->origins, copies[parent].origin) &&
			   is_wrapped_by(r, die, parent));
	/* Go's DWARF does not always list the results of a function that was inlined. */
	copy.returns_nothing = copy.is_wanted &&
			       r->tree->subprogram->unit->compiler != COMPILER_GO &&
			       !dwarf_hasattr_integrate(die, DW_AT_type);
	for (uint32_t at = parent; at; at = copies[at].parent)
		copy.recursion += copies[at].origin == copy.origin && !copies[at].is_part;
	return copy;
}

static bool add_copy(void *context, Dwarf_Die *die, size_t depth)
{
	struct reader *r = context;
	struct inline_tree *tree = r->tree;
	uint32_t parent = r->around[depth + 1] = r->around[depth];
	uint32_t number = (uint32_t)tree->copies.count;
	int tag = dwarf_tag(die);

	if (tag != DW_TAG_inlined_subroutine)
		return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		       tag == DW_TAG_catch_block;

	struct inlined_copy copy = describe(r, die, parent);
	const struct line_row *row = tree->expects_marks ? row_of_mark(r->rows, die) : NULL;

	copy.is_marked = row;
	r->failed |= !vec_push(&tree->copies, copy) ||
		     (row && !vec_push(&r->originals,
				       (struct original){number, row, is_distinct(r->rows, row)}));
	if (r->failed)
		return false;
	add_pieces(r, die, number);
	r->around[depth + 1] = number;
	return true;
}

/* ---- Marks that the compiler has duplicated ---- */

static uint64_t distance_to_code(const struct inline_tree *tree, uint32_t copy,
				 uint64_t link_address)
{
	uint64_t nearest = UINT32_MAX;

	vec_each(piece, &tree->pieces) {
		const struct code_range *range = &piece->range;

		if (piece->copy != copy)
			continue;
		if (code_range_has(range, link_address))
			return 0;
		nearest = MIN(nearest, link_address < range->start ? range->start - link_address
								   : link_address - range->end + 1);
	}
	return nearest;
}

/* Whether the statement that calls the copy starts just before the row. */
static bool follows_call(const struct reader *r, const struct line_row *row, uint32_t copy)
{
	while (row > r->rows->items)
		if ((--row)->is_statement)
			return row->line == r->tree->copies.items[copy].call_line;
	return false;
}

/*
 * Guesses which mark a row duplicates. The line table does not say which copy a mark belongs to,
 * and the entries list only one mark for each copy.
 */
static const struct original *original_of(const struct reader *r, const struct line_row *row)
{
	const struct original *best = NULL;
	uint64_t least = UINT64_MAX;

	vec_each(original, &r->originals)
		if (original->row == row)
			return NULL;
	vec_each(original, &r->originals) {
		if (!same_position(original->row, row))
			continue;
		if (!original->is_distinct)
			return NULL;

		uint64_t cost = distance_to_code(r->tree, original->copy, row->range.start) +
				(follows_call(r, row, original->copy) ? 0 : UINT32_MAX);

		/* Where copies are inlined in each other, the code belongs to the innermost. */
		if (cost <= least) {
			least = cost;
			best = original;
		}
	}
	return best;
}

static uint64_t position_key(const struct line_row *row)
{
	return (uint64_t)row->line << 32 | row->column;
}

static void add_mark(struct reader *r, const struct line_row *row, uint32_t copy)
{
	if (!r->tree->copies.items[copy].is_part)
		r->failed |= !vec_push(&r->tree->marks,
				       (struct inline_mark){row->range.start, row->view, copy});
}

static void add_duplicates(struct reader *r, const struct map *positions, struct code_range range)
{
	for (size_t i = rows_before(r->rows, range.start);
	     i < r->rows->count && r->rows->items[i].range.start < range.end; i++) {
		const struct line_row *row = &r->rows->items[i];

		/* A function that is inlined into itself opens with a row just like a mark. */
		if (!row->is_statement || !map_get(positions, position_key(row)) ||
		    (row->range.start == range.start && row->view == 0))
			continue;

		const struct original *original = original_of(r, row);

		if (original)
			add_mark(r, row, original->copy);
	}
}

static int compare_marks(const void *left, const void *right)
{
	const struct inline_mark *a = left, *b = right;

	return a->link_address != b->link_address ? COMPARE(a->link_address, b->link_address)
						  : COMPARE(a->view, b->view);
}

static void find_marks(struct reader *r)
{
	struct inline_tree *tree = r->tree;
	AUTO_MAP struct map positions = {0};

	vec_each(original, &r->originals) {
		add_mark(r, original->row, original->copy);
		if (tree->copies.items[original->copy].is_wanted)
			r->failed |= !map_put(&positions, position_key(original->row), r);
	}
	vec_each(piece, &tree->pieces)
		if (piece->copy == 0 && positions.count)
			add_duplicates(r, &positions, piece->range);
	vec_sort(&tree->marks, compare_marks);
}

bool inline_tree_read(struct object *object, uint64_t start, const struct inlined_set *wanted,
		      struct inline_tree *out)
{
	struct subprogram *subprogram = subprogram_at(object, start);

	*out = (struct inline_tree){.object = object, .subprogram = subprogram};
	if (!subprogram || subprogram->first.start != start)
		return true;

	struct reader r = {.tree = out, .wanted = wanted, .rows = unit_rows(subprogram->unit)};
	struct inlined_copy own = {.origin = (uintptr_t)die_origin(&subprogram->die).addr};

	out->is_optimised = subprogram_is_optimised(subprogram);
	out->expects_marks = subprogram->unit->compiler == COMPILER_GCC;
	if (!vec_push(&out->copies, own))
		return false;
	add_pieces(&r, &subprogram->die, 0);
	die_walk_nested(&subprogram->die, add_copy, &r);
	for (uint32_t i = (uint32_t)out->copies.count; i-- > 0;) {
		struct inlined_copy *copy = &out->copies.items[i];
		struct inlined_copy *parent = &out->copies.items[copy->parent];

		copy->end = MAX(copy->end, i + 1);
		parent->end = MAX(parent->end, copy->end);
	}
	if (!r.failed)
		find_marks(&r);
	vec_free(&r.originals);
	return !r.failed;
}

void inline_tree_free(struct inline_tree *tree)
{
	vec_free(&tree->copies);
	vec_free(&tree->pieces);
	vec_free(&tree->marks);
}

void inline_tree_position(const struct inline_tree *tree, uint64_t link_address, uint32_t *line,
			  uint32_t *column)
{
	const struct line_rows *rows = unit_rows(tree->subprogram->unit);
	size_t before = ranges_up_to(rows, link_address);
	const struct line_row *row = before ? &rows->items[before - 1] : NULL;
	bool is_known = row && code_range_has(&row->range, link_address);

	*line = is_known ? row->line : 0;
	*column = is_known ? row->column : 0;
}

bool inline_tree_jump_resumes(const struct inline_tree *tree, uint64_t jump,
			      const struct inline_mark *mark)
{
	const struct line_rows *rows = unit_rows(tree->subprogram->unit);
	const struct line_row *first = rows->items + rows_before(rows, mark->link_address);
	const struct line_row *last = rows->items + ranges_up_to(rows, mark->link_address) - 1;
	const struct line_row *from = rows->items + MAX(ranges_up_to(rows, jump), 1U) - 1;
	const struct line_row *statement = from;
	bool has_statements = false, is_passed = false;

	while (first < last && first->view < mark->view)
		first++;
	while (statement > rows->items && !statement->is_statement)
		statement--;
	for (const struct line_row *row = first + 1; row <= last; row++) {
		if (!row->is_statement)
			continue;
		if (is_passed)
			return row->line > statement->line;
		has_statements = true;
		is_passed = same_position(row, statement);
	}
	/* Link-time optimisation leaves only the lines of instructions to go by. */
	return !has_statements && from->source == first->source && last->source == first->source &&
	       first->line < from->line && from->line < last->line;
}

struct code_place inline_tree_place(const struct inline_tree *tree, uint32_t copy,
				    uint64_t link_address, const struct inline_mark *mark)
{
	const struct inlined_copy *own = &tree->copies.items[copy];

	return (struct code_place){.link_address = link_address,
				   .line = MAX(own->line, 1U),
				   .view = mark ? mark->view : VIEW_LAST,
				   .frame = own->frame};
}
