/*
 * A walk follows a function's branches from its start, and carries the frame's layout along. Where
 * paths meet, only what they agree on is kept.
 *
 * Three things are assumed on the way: that a call returns, that code which no branch reaches is a
 * case of a switch, and without a symbol that the start is a function's. A wrong assumption leaves
 * the stack pointer off by some amount, so a return or a tail call that does not find it where it
 * began refutes the walk.
 */
#include "dwarf/unwind_code.h"

#include "arch/unwind.h"
#include "dwarf/unwind_starts.h"
#include "elf/instructions.h"
#include "elf/internal.h"
#include "elf/symbols.h"

#define MOST_INSTRUCTIONS 32768
#define CALL_ALIGNMENT 16

struct point {
	uint64_t address;
	struct frame_layout layout; /* before the instruction */
	enum instruction_kind kind;
	uint8_t length;
	bool is_pending;
	bool is_case;	    /* only a supposed case of a switch leads here */
	bool may_be_switch; /* it jumps to an address that it has computed */
	bool is_tail_call;
};

struct walk {
	struct code_range range; /* from the start, as far as the function may go */
	bool is_sized;		 /* a symbol gives the range */
	VEC(struct point) points;
	struct map positions; /* in `points`, by address */
	VEC(size_t) pending;
	bool failed;
	bool cases_failed;
	bool returns; /* with the stack pointer where it began */
};

struct code_frames {
	struct object *object;
	struct decoder *decoder;
	struct function_starts starts;
	struct walk walk; /* the latest, since a function tends to have several places */
};

static struct point *point_at(const struct walk *walk, uint64_t link_address)
{
	size_t position;

	return map_get_index(&walk->positions, link_address, &position)
		       ? &walk->points.items[position]
		       : NULL;
}

static bool is_listed(const struct start_list *list, uint64_t link_address)
{
	return start_list_around(list, link_address).start == link_address;
}

/* ---- Walking ---- */

static bool is_other_function(const struct code_frames *frames, uint64_t link_address)
{
	const struct walk *walk = &frames->walk;

	return walk->is_sized ? !code_range_has(&walk->range, link_address)
			      : is_listed(&frames->starts.called, link_address);
}

static uint64_t past_padding(const struct code_frames *frames, uint64_t link_address)
{
	struct instruction one;

	while (link_address < frames->walk.range.end &&
	       decode_in_file(frames->decoder, frames->object, link_address, &one) &&
	       (one.kind == INSTRUCTION_NOP || one.kind == INSTRUCTION_BREAKPOINT))
		link_address += one.length;
	return link_address;
}

static bool may_start_function(const struct code_frames *frames, uint64_t link_address)
{
	return !frames->walk.is_sized && is_listed(&frames->starts.possible, link_address);
}

static void reach(struct walk *walk, uint64_t link_address, const struct frame_layout *layout,
		  bool is_case)
{
	struct point *point = point_at(walk, link_address);

	if (point && (!layout_merge(&point->layout, layout) || point->is_pending))
		return;
	if (!point) {
		struct point fresh = {
			.address = link_address, .layout = *layout, .is_case = is_case};

		if (walk->points.count == MOST_INSTRUCTIONS || !vec_push(&walk->points, fresh) ||
		    !map_put_index(&walk->positions, link_address, walk->points.count - 1)) {
			walk->failed = true;
			return;
		}
		point = &walk->points.items[walk->points.count - 1];
	}
	point->is_pending = true;
	walk->failed |= !vec_push(&walk->pending, (size_t)(point - walk->points.items));
}

static void visit(struct code_frames *frames, struct point *point)
{
	struct walk *walk = &frames->walk;
	struct frame_layout layout = point->layout;
	bool is_case = point->is_case;
	struct frame_effect effect;
	struct instruction one;

	point->is_pending = false;
	if (!decode_in_file(frames->decoder, frames->object, point->address, &one)) {
		*(is_case ? &walk->cases_failed : &walk->failed) = true;
		return;
	}
	point->kind = one.kind;
	point->length = one.length;
	point->may_be_switch = one.kind == INSTRUCTION_JUMP_INDIRECT && !one.near;
	/* Where a symbol gives the range, a jump out of it may only lead to a cold piece. */
	point->is_tail_call = one.kind == INSTRUCTION_JUMP
				      ? !walk->is_sized && is_other_function(frames, one.target)
				      : one.kind == INSTRUCTION_JUMP_INDIRECT && one.near;
	decode_frame_effect(frames->decoder, &one, &effect);
	layout_apply(&layout, &effect);

	uint64_t next = one.address + one.length;
	bool is_call = instruction_is_call(one.kind);

	if (one.target && !is_call && !is_other_function(frames, one.target))
		reach(walk, one.target, &layout, is_case);
	if (!instruction_never_goes_on(one.kind) && one.kind != INSTRUCTION_HALT &&
	    !is_other_function(frames, next) &&
	    !(is_call && may_start_function(frames, past_padding(frames, next))))
		reach(walk, next, &layout, is_case);
}

static void follow(struct code_frames *frames, uint64_t link_address,
		   const struct frame_layout *layout, bool is_case)
{
	struct walk *walk = &frames->walk;

	reach(walk, link_address, layout, is_case);
	while (walk->pending.count && !walk->failed)
		visit(frames, &walk->points.items[walk->pending.items[--walk->pending.count]]);
}

/* What all the jumps that may be switches agree on. False if there is none. */
static bool layout_of_switches(const struct walk *walk, struct frame_layout *out)
{
	bool found = false;

	vec_each(point, &walk->points) {
		if (!point->may_be_switch)
			continue;
		if (found)
			layout_merge(out, &point->layout);
		else
			*out = point->layout;
		found = true;
	}
	return found;
}

static void follow_cases(struct code_frames *frames)
{
	struct walk *walk = &frames->walk;
	struct frame_layout layout;

	if (!layout_of_switches(walk, &layout))
		return;
	for (uint64_t at = walk->range.start; at < walk->range.end && !walk->failed;) {
		if (!point_at(walk, at))
			at = past_padding(frames, at);
		if (!point_at(walk, at) && at < walk->range.end && !may_start_function(frames, at))
			follow(frames, at, &layout, true);

		const struct point *point = point_at(walk, at);

		if (!point || !point->length)
			break;
		at += point->length;
	}
	/* A case may hold another switch, with another frame. */
	vec_each(point, &walk->points)
		if (point->may_be_switch && point->is_case &&
		    point->layout.stack_pointer != layout_at_entry().stack_pointer)
			walk->cases_failed |= point->layout.stack_pointer != layout.stack_pointer;
}

static void check_returns(struct walk *walk)
{
	int32_t empty = layout_at_entry().stack_pointer;

	vec_each(point, &walk->points) {
		int32_t found = point->layout.stack_pointer;

		if ((point->kind != INSTRUCTION_RETURN && !point->is_tail_call) ||
		    found == LAYOUT_UNKNOWN)
			continue;
		if (found == empty)
			walk->returns |= !point->is_case && !point->is_tail_call;
		else
			*(point->is_case ? &walk->cases_failed : &walk->failed) = true;
	}
}

static void walk_free(struct walk *walk)
{
	vec_free(&walk->points);
	vec_free(&walk->pending);
	map_free(&walk->positions);
}

static void walk_function(struct code_frames *frames, struct code_range range, bool is_sized)
{
	struct walk *walk = &frames->walk;
	struct frame_layout entry = layout_at_entry();

	if (walk->range.start == range.start && walk->range.end == range.end &&
	    walk->is_sized == is_sized)
		return;
	walk_free(walk);
	/* Nothing calls a program's entry point. */
	*walk = (struct walk){.range = range,
			      .is_sized = is_sized,
			      .failed = !range.start || range.start == frames->object->facts.entry};
	follow(frames, range.start, &entry, false);
	follow_cases(frames);
	check_returns(walk);
}

/* ---- Asking ---- */

static const struct point *call_before(const struct walk *walk, uint64_t link_address)
{
	for (uint8_t length = 1; length <= INSTRUCTION_MAX; length++) {
		const struct point *point = point_at(walk, link_address - length);

		if (point && point->length == length && instruction_is_call(point->kind))
			return point;
	}
	return NULL;
}

static bool read_walk(const struct walk *walk, uint64_t link_address, bool is_return,
		      struct frame_layout *out)
{
	const struct point *point =
		is_return ? call_before(walk, link_address) : point_at(walk, link_address);

	if (walk->failed || !point || (point->is_case && walk->cases_failed))
		return false;
	*out = point->layout;
	if (is_return && out->saved[unwind_machine.return_register] == LAYOUT_IN_REGISTER)
		out->saved[unwind_machine.return_register] = LAYOUT_UNKNOWN;
	return true;
}

/* A walk from a label has missed the prologue, and so finds the stack askew at a call. */
static bool is_ready_for_call(const struct frame_layout *layout)
{
	return layout->stack_pointer == LAYOUT_UNKNOWN
		       ? layout->may_keep_frame_pointer
		       : layout->stack_pointer < 0 && layout->stack_pointer % CALL_ALIGNMENT == 0;
}

/* Whether an address lies amid a function that has a switch, and so is taken for a case. */
static bool is_amid_switch(const struct walk *walk, uint64_t link_address)
{
	bool has_switch = false, goes_beyond = false;

	vec_each(point, &walk->points) {
		has_switch |= point->may_be_switch &&
			      point->layout.stack_pointer != layout_at_entry().stack_pointer;
		goes_beyond |= point->address > link_address && point->address < walk->range.end;
	}
	return has_switch && goes_beyond;
}

static bool find_without_symbol(struct code_frames *frames, uint64_t link_address, bool is_return,
				struct frame_layout *out)
{
	const struct walk *walk = &frames->walk;

	function_starts_find(&frames->starts, frames->object, frames->decoder);

	uint64_t meant = link_address - is_return;
	struct code_range range = start_list_around(&frames->starts.called, meant);
	uint64_t possible = start_list_around(&frames->starts.possible, meant).start;

	walk_function(frames, range, false);
	if (read_walk(walk, link_address, is_return, out))
		return walk->returns || (is_return && is_ready_for_call(out));
	if (possible <= range.start || is_amid_switch(walk, possible))
		return false;
	walk_function(frames, (struct code_range){possible, range.end}, false);
	return read_walk(walk, link_address, is_return, out) &&
	       (is_return ? is_ready_for_call(out) : walk->returns);
}

static struct code_frames *frames_of(struct object *object)
{
	if (!object->code_frames)
		object->code_frames = calloc(1, sizeof(*object->code_frames));

	struct code_frames *frames = object->code_frames;

	if (!frames || (!frames->decoder && decoder_new(&frames->decoder, NULL) < 0))
		return NULL;
	frames->object = object;
	return frames;
}

bool code_frame_at(struct object *object, uint64_t link_address, bool is_return,
		   struct frame_layout *out)
{
	struct code_frames *frames = frames_of(object);
	struct symbol function;

	if (!frames)
		return false;
	if (!object_function_at(object, link_address - is_return, &function) || !function.size)
		return find_without_symbol(frames, link_address, is_return, out);
	if (name_split(function.name).role == FUNCTION_COLD)
		return false;
	walk_function(
		frames,
		(struct code_range){function.link_address, function.link_address + function.size},
		true);
	return read_walk(&frames->walk, link_address, is_return, out);
}

void code_frames_free(struct code_frames *frames)
{
	if (!frames)
		return;
	walk_free(&frames->walk);
	function_starts_free(&frames->starts);
	decoder_free(frames->decoder);
	free(frames);
}
