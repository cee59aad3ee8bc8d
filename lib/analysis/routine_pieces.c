/*
 * Which code belongs to a function. Compilers move unlikely blocks away from the rest, or give each
 * block a section of its own, and a linker may then fold the pieces of several functions into one.
 */
#include "analysis/reading.h"
#include "base/cursor.h"
#include "elf/flow.h"
#include "elf/ranges.h"
#include "elf/sharing.h"

#define MOST_PIECES 16384
#define MOST_PADDING 64

enum owner {
	OWNER_UNKNOWN, /* the code has no symbol */
	OWNER_ROUTINE,
	OWNER_OTHER,
	OWNER_BOTH,
};

bool routine_has(const struct routine *routine, uint64_t link_address)
{
	vec_each(piece, &routine->pieces)
		if (code_range_has(piece, link_address))
			return true;
	return false;
}

bool range_around(struct object *object, uint64_t link_address, struct code_range *out,
		  const char **name)
{
	struct symbol symbol;

	*name = "";
	if (!object_function_at(object, link_address, &symbol))
		return object_code_range(object, link_address, out);
	*name = symbol.name;
	*out = (struct code_range){symbol.link_address, symbol.link_address + symbol.size};
	return true;
}

struct fetch frame_at(const struct reading *r, uint64_t link_address)
{
	uint16_t base;
	int64_t offset;

	return object_frame_address(r->routines->object, link_address, &base, &offset)
		       ? flow_frame_from(base, offset)
		       : flow_frame_at_entry();
}

bool has_live_frame(const struct reading *r, uint64_t link_address)
{
	struct fetch frame = frame_at(r, link_address), at_entry = flow_frame_at_entry();

	return !fetch_equal(&frame, &at_entry);
}

static bool routine_is_named(const struct reading *r, struct span stem)
{
	struct code_name own;

	for (size_t i = 0; object_next_name_at(r->routines->object, r->routine->start, &i, &own);)
		if (span_equals(name_split(own.name).stem, stem))
			return true;
	return false;
}

static enum owner owner_of(const struct reading *r, uint64_t start)
{
	struct code_name piece;
	bool is_own = false, is_other = false;

	for (size_t i = 0; object_next_name_at(r->routines->object, start, &i, &piece);) {
		struct name_parts name = name_split(piece.name);

		if (name.role == FUNCTION_COLD && !r->routine->is_go &&
		    routine_is_named(r, name.stem))
			is_own = true;
		else
			is_other = true;
	}
	if (is_own)
		return is_other ? OWNER_BOTH : OWNER_ROUTINE;
	return is_other ? OWNER_OTHER : OWNER_UNKNOWN;
}

static void add_piece(struct reading *r, struct code_range range)
{
	if (r->routine->pieces.count == MOST_PIECES)
		r->routine->problem = "it has too many pieces";
	else
		r->out_of_memory |= !vec_push(&r->routine->pieces, range);
}

/* Code that starts with a frame in place cannot be called, so it belongs to whoever jumps there. */
bool pieces_adopt(struct reading *r, struct code_range range)
{
	enum owner owner = owner_of(r, range.start);

	if (owner != OWNER_ROUTINE && (owner != OWNER_UNKNOWN || !has_live_frame(r, range.start)))
		return false;
	add_piece(r, range);
	return true;
}

bool pieces_adopt_named(struct reading *r, uint64_t link_address)
{
	struct code_range range;
	const char *name;

	return routine_has(r->routine, link_address) ||
	       (owner_of(r, link_address) == OWNER_ROUTINE &&
		range_around(r->routines->object, link_address, &range, &name) &&
		pieces_adopt(r, range));
}

/* There is no jump at which to see that a call has gone on to code that others run too. */
static void refuse_shared(struct reading *r)
{
	r->routine->problem = "the linker has folded one of its switch cases or exception handlers "
			      "with another function's";
}

/* ---- Jump tables ---- */

void pieces_note_switch(struct reading *r, uint64_t jump, const struct fetch *destination)
{
	uint64_t table = destination->base == FETCH_NO_REGISTER ? (uint64_t)destination->offset
								: r->last_table;

	r->out_of_memory |= !vec_push(&r->switches, (struct dispatch){jump, table}) ||
			    !vec_push(&r->tables, table);
}

static bool has_frame_of_a_switch(const struct reading *r, uint64_t link_address)
{
	struct fetch there = frame_at(r, link_address);

	if (!has_live_frame(r, link_address))
		return false;
	vec_each(dispatch, &r->switches) {
		struct fetch frame = frame_at(r, dispatch->jump);

		if (fetch_equal(&frame, &there))
			return true;
	}
	return false;
}

/* Nothing marks a table's end, so an entry may be the next function's. Its pieces lead back to it.
 */
static bool leads_into_another(struct reading *r, struct code_range range)
{
	AUTO_WALK struct code_walk walk;
	struct instruction next;
	struct code_range other;

	if (!code_walk_start(&walk, r->routines, range))
		return r->out_of_memory = true;
	while (code_walk_next(&walk, &next))
		if (next.target && !code_range_has(&range, next.target) &&
		    next.kind != INSTRUCTION_CALL && !routine_has(r->routine, next.target) &&
		    object_code_range(r->routines->object, next.target, &other) &&
		    !has_live_frame(r, other.start) && has_live_frame(r, next.target))
			return true;
	return false;
}

/* Whether the entry can be one of the routine's table. */
static bool follow_case(struct reading *r, uint64_t target)
{
	struct code_range range;
	const char *name;

	if (routine_has(r->routine, target))
		return true;

	/* A case that cannot be reached may lie at the very end of a piece. */
	bool is_at_end = routine_has(r->routine, target - 1);

	if (!range_around(r->routines->object, target, &range, &name))
		return is_at_end;

	enum owner owner = owner_of(r, range.start);

	if (owner == OWNER_BOTH && has_live_frame(r, target))
		refuse_shared(r);
	if (owner == OWNER_UNKNOWN &&
	    (!has_frame_of_a_switch(r, target) || leads_into_another(r, range)))
		return is_at_end;
	return pieces_adopt(r, range) || owner == OWNER_BOTH || is_at_end;
}

/* A table holds addresses, or distances from its own start. */
static void follow_table(struct reading *r, uint64_t table)
{
	struct object *object = r->routines->object;
	size_t size = 0;
	const uint8_t *bytes = object_bytes(object, table, &size);
	uint64_t target;

	for (size_t width = sizeof(int32_t); bytes && width <= sizeof(int64_t); width *= 2) {
		struct cursor entries = cursor_over(bytes, size, HOST_BIG_ENDIAN);

		do
			target = table + (uint64_t)cursor_signed(&entries, width);
		while (!entries.failed && follow_case(r, target));
	}
	while (bytes && object_pointer_at(object, table, &target) && follow_case(r, target))
		table += sizeof(uint64_t);
}

void pieces_follow_tables(struct reading *r)
{
	if (r->switches.count == 0)
		return;
	vec_sort(&r->tables, compare_u64);
	vec_each(table, &r->tables) {
		if (table != r->tables.items && table[-1] == *table)
			continue;
		/* The code may take the address of a label itself. */
		if (!pieces_adopt_named(r, *table))
			follow_table(r, *table);
	}
	r->tables.count = 0;
}

/* ---- Exceptions ---- */

static void follow_landing_pad(void *context, uint64_t link_address)
{
	struct reading *r = context;
	struct code_range range;
	const char *name;

	if (routine_has(r->routine, link_address) ||
	    !range_around(r->routines->object, link_address, &range, &name))
		return;
	if (owner_of(r, range.start) == OWNER_BOTH)
		refuse_shared(r);
	else
		pieces_adopt(r, range);
}

void pieces_follow_exceptions(struct reading *r, struct code_range piece)
{
	if (!object_each_landing_pad(r->routines->object, piece.start, follow_landing_pad, r))
		r->routine->problem = "its exception table cannot be read";
}

/* ---- The summary ---- */

static bool is_padding(const struct reading *r, uint64_t start, uint64_t end)
{
	struct instruction next;

	if (end > start + MOST_PADDING)
		return false;
	for (; start < end; start = after(&next))
		if (!routines_decode(r->routines, start, &next) ||
		    (next.kind != INSTRUCTION_NOP && next.kind != INSTRUCTION_BREAKPOINT))
			return false;
	return true;
}

static bool is_table_of_labels(const struct reading *r, uint64_t table)
{
	size_t size = 0;
	const uint8_t *bytes = object_bytes(r->routines->object, table, &size);
	struct cursor entries = cursor_over(bytes, bytes ? size : 0, HOST_BIG_ENDIAN);
	uint64_t first = table + (uint64_t)cursor_signed(&entries, sizeof(int32_t));

	return !entries.failed &&
	       (routine_has(r->routine, first) ||
		(object_pointer_at(r->routines->object, table, &first) &&
		 routine_has(r->routine, first))) &&
	       first != r->routine->start;
}

static bool is_plain_switch(const struct reading *r, const struct way *way)
{
	vec_each(dispatch, &r->switches)
		if (dispatch->jump == way->link_address && dispatch->table)
			return is_table_of_labels(r, dispatch->table);
	return false;
}

/*
 * A jump to a piece that does not fit passes for a tail call. That costs more, and a kernel backend
 * cannot follow it, so the jumps that are sure to be switches then go without a site.
 */
void pieces_summarise(struct reading *r)
{
	AUTO_VEC VEC(struct code_range) sorted = {0};
	struct code_range *parts = r->routine->parts;
	size_t count = 0;
	bool all_fit = true;

	r->out_of_memory |= !vec_copy(&sorted, &r->routine->pieces);
	ranges_sort(&sorted);
	vec_each(piece, &sorted) {
		if (count && is_padding(r, parts[count - 1].end, piece->start))
			parts[count - 1].end = MAX(parts[count - 1].end, piece->end);
		else if (count < FLOW_MAX_PARTS)
			parts[count++] = *piece;
		else
			all_fit = false;
	}
	vec_keep(way, &r->routine->ways, all_fit || !is_plain_switch(r, way));
}
