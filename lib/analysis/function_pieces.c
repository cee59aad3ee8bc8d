/*
 * Which code belongs to a function. Compilers move unlikely blocks away from the rest, or give each
 * block a section of its own, and a linker may then fold the pieces of several functions into one.
 */
#include "analysis/function_pieces.h"

#include "analysis/code_walk.h"
#include "analysis/function_scan.h"
#include "base/cursor.h"
#include "base/ranges.h"
#include "dwarf/frame_address.h"
#include "elf/eh_frame.h"
#include "elf/object.h"
#include "elf/pointers.h"
#include "elf/symbols.h"

#define MOST_PIECES 16384
#define MOST_PADDING 64

enum owner {
	OWNER_UNKNOWN, /* the code has no symbol */
	OWNER_SELF,
	OWNER_OTHER,
	OWNER_BOTH,
};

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

struct fetch frame_at(const struct function_scan *scan, uint64_t link_address)
{
	uint16_t base;
	int64_t offset;

	return object_frame_address(scan->functions->object, link_address, &base, &offset)
		       ? flow_frame_from(base, offset)
		       : flow_frame_at_entry();
}

bool has_live_frame(const struct function_scan *scan, uint64_t link_address)
{
	struct fetch frame = frame_at(scan, link_address), at_entry = flow_frame_at_entry();

	return !fetch_equal(&frame, &at_entry);
}

static bool function_is_named(const struct function_scan *scan, struct span stem)
{
	struct code_name own;

	for (size_t i = 0;
	     object_next_name_at(scan->functions->object, scan->function->start, &i, &own);)
		if (span_equals(name_split(own.name).stem, stem))
			return true;
	return false;
}

static enum owner owner_of(const struct function_scan *scan, uint64_t start)
{
	struct code_name piece;
	bool is_own = false, is_other = false;

	for (size_t i = 0; object_next_name_at(scan->functions->object, start, &i, &piece);) {
		struct name_parts name = name_split(piece.name);

		if (name.role == FUNCTION_COLD && !scan->function->is_go &&
		    function_is_named(scan, name.stem))
			is_own = true;
		else
			is_other = true;
	}
	if (is_own)
		return is_other ? OWNER_BOTH : OWNER_SELF;
	return is_other ? OWNER_OTHER : OWNER_UNKNOWN;
}

static void add_piece(struct function_scan *scan, struct code_range range)
{
	if (scan->function->pieces.count == MOST_PIECES)
		scan->function->problem = "it has too many pieces";
	else
		scan->out_of_memory |= !vec_push(&scan->function->pieces, range);
}

/* Code that starts with a frame in place cannot be called, so it belongs to whoever jumps there. */
bool pieces_adopt(struct function_scan *scan, struct code_range range)
{
	enum owner owner = owner_of(scan, range.start);

	if (owner != OWNER_SELF && (owner != OWNER_UNKNOWN || !has_live_frame(scan, range.start)))
		return false;
	add_piece(scan, range);
	return true;
}

bool pieces_adopt_named(struct function_scan *scan, uint64_t link_address)
{
	struct code_range range;
	const char *name;

	return function_has(scan->function, link_address) ||
	       (owner_of(scan, link_address) == OWNER_SELF &&
		range_around(scan->functions->object, link_address, &range, &name) &&
		pieces_adopt(scan, range));
}

/*
 * A switch case or exception handler that other functions share is not entered by a direct jump of
 * this function, so no site could see a call go there.
 */
static void refuse_shared(struct function_scan *scan)
{
	scan->function->problem =
		"the linker has folded one of its switch cases or exception handlers "
		"with another function's";
}

/* ---- Jump tables ---- */

void pieces_note_switch(struct function_scan *scan, uint64_t jump, const struct fetch *destination)
{
	uint64_t table = destination->base == FETCH_NO_REGISTER ? (uint64_t)destination->offset
								: scan->last_table;

	scan->out_of_memory |= !vec_push(&scan->switches, (struct dispatch){jump, table}) ||
			       !vec_push(&scan->tables, table);
}

static bool has_frame_of_a_switch(const struct function_scan *scan, uint64_t link_address)
{
	struct fetch there = frame_at(scan, link_address);

	if (!has_live_frame(scan, link_address))
		return false;
	vec_each(dispatch, &scan->switches) {
		struct fetch frame = frame_at(scan, dispatch->jump);

		if (fetch_equal(&frame, &there))
			return true;
	}
	return false;
}

/*
 * Nothing marks a jump table's end, so an entry may belong to the next function's table. The sign
 * of that is a piece that leads back into the other function.
 */
static bool leads_into_another(struct function_scan *scan, struct code_range range)
{
	AUTO_WALK struct code_walk walk;
	struct instruction next;
	struct code_range other;

	if (!code_walk_start(&walk, scan->functions, range))
		return scan->out_of_memory = true;
	while (code_walk_next(&walk, &next))
		if (next.target && !code_range_has(&range, next.target) &&
		    next.kind != INSTRUCTION_CALL && !function_has(scan->function, next.target) &&
		    object_code_range(scan->functions->object, next.target, &other) &&
		    !has_live_frame(scan, other.start) && has_live_frame(scan, next.target))
			return true;
	return false;
}

/* Follows an entry of a jump table. Returns whether the entry can belong to this function. */
static bool follow_case(struct function_scan *scan, uint64_t target)
{
	struct code_range range;
	const char *name;

	if (function_has(scan->function, target))
		return true;

	/* A case that cannot be reached may lie at the very end of a piece. */
	bool is_at_end = function_has(scan->function, target - 1);

	if (!range_around(scan->functions->object, target, &range, &name))
		return is_at_end;

	enum owner owner = owner_of(scan, range.start);

	if (owner == OWNER_BOTH && has_live_frame(scan, target))
		refuse_shared(scan);
	if (owner == OWNER_UNKNOWN &&
	    (!has_frame_of_a_switch(scan, target) || leads_into_another(scan, range)))
		return is_at_end;
	return pieces_adopt(scan, range) || owner == OWNER_BOTH || is_at_end;
}

/* A table holds addresses, or distances from its own start. */
static void follow_table(struct function_scan *scan, uint64_t table)
{
	struct object *object = scan->functions->object;
	size_t size = 0;
	const uint8_t *bytes = object_bytes(object, table, &size);
	uint64_t target;

	for (size_t width = sizeof(int32_t); bytes && width <= sizeof(int64_t); width *= 2) {
		struct cursor entries = cursor_over(bytes, size, HOST_BIG_ENDIAN);

		do
			target = table + (uint64_t)cursor_signed(&entries, width);
		while (!entries.failed && follow_case(scan, target));
	}
	while (bytes && object_pointer_at(object, table, &target) && follow_case(scan, target))
		table += sizeof(uint64_t);
}

void pieces_follow_tables(struct function_scan *scan)
{
	if (scan->switches.count == 0)
		return;
	vec_sort(&scan->tables, compare_u64);
	vec_each(table, &scan->tables) {
		if (table != scan->tables.items && table[-1] == *table)
			continue;
		/* The address may be that of a label, and not of a table. */
		if (!pieces_adopt_named(scan, *table))
			follow_table(scan, *table);
	}
	scan->tables.count = 0;
}

/* ---- Exceptions ---- */

static void follow_landing_pad(void *context, uint64_t link_address)
{
	struct function_scan *scan = context;
	struct code_range range;
	const char *name;

	if (function_has(scan->function, link_address) ||
	    !range_around(scan->functions->object, link_address, &range, &name))
		return;
	if (owner_of(scan, range.start) == OWNER_BOTH)
		refuse_shared(scan);
	else
		pieces_adopt(scan, range);
}

void pieces_follow_exceptions(struct function_scan *scan, struct code_range piece)
{
	if (!object_each_landing_pad(scan->functions->object, piece.start, follow_landing_pad,
				     scan))
		scan->function->problem = "its exception table cannot be read";
}

/* ---- The summary ---- */

static bool is_padding(const struct function_scan *scan, uint64_t start, uint64_t end)
{
	struct instruction next;

	if (end > start + MOST_PADDING)
		return false;
	for (; start < end; start = after(&next))
		if (!functions_decode(scan->functions, start, &next) ||
		    (next.kind != INSTRUCTION_NOP && next.kind != INSTRUCTION_BREAKPOINT))
			return false;
	return true;
}

static bool is_table_of_labels(const struct function_scan *scan, uint64_t table)
{
	size_t size = 0;
	const uint8_t *bytes = object_bytes(scan->functions->object, table, &size);
	struct cursor entries = cursor_over(bytes, bytes ? size : 0, HOST_BIG_ENDIAN);
	uint64_t first = table + (uint64_t)cursor_signed(&entries, sizeof(int32_t));

	return !entries.failed &&
	       (function_has(scan->function, first) ||
		(object_pointer_at(scan->functions->object, table, &first) &&
		 function_has(scan->function, first))) &&
	       first != scan->function->start;
}

static bool is_plain_switch(const struct function_scan *scan, const struct function_exit *exit)
{
	vec_each(dispatch, &scan->switches)
		if (dispatch->jump == exit->link_address && dispatch->table)
			return is_table_of_labels(scan, dispatch->table);
	return false;
}

/*
 * An indirect jump to a piece that does not fit in `parts` passes for a tail call. That costs more,
 * and a kernel backend cannot follow it, so if some pieces do not fit, the jumps that are sure to
 * be switches get no site.
 */
void pieces_summarise(struct function_scan *scan)
{
	AUTO_VEC VEC(struct code_range) sorted = {0};
	struct code_range *parts = scan->function->parts;
	size_t count = 0;
	bool all_fit = true;

	if (scan->function->pieces.count == 1) {
		parts[0] = scan->function->pieces.items[0];
		return;
	}
	scan->out_of_memory |= !vec_copy(&sorted, &scan->function->pieces);
	ranges_sort(&sorted);
	vec_each(piece, &sorted) {
		if (count && is_padding(scan, parts[count - 1].end, piece->start))
			parts[count - 1].end = MAX(parts[count - 1].end, piece->end);
		else if (count < FLOW_MAX_PARTS)
			parts[count++] = *piece;
		else
			all_fit = false;
	}
	vec_keep(exit, &scan->function->exits, all_fit || !is_plain_switch(scan, exit));
}
