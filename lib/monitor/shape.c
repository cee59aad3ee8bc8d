#include "monitor/shape.h"

#include "monitor/file_code.h"
#include "object/thunks.h"

#define MOST_PADDING 64

struct reading {
	struct shapes *shapes;
	struct shape *shape;
	VEC(uint64_t) targets;
	uint32_t computed_registers;
	bool jumps_by_arithmetic;
	bool takes_own_label;
	bool has_table;
};

static bool decode_at(const struct shapes *shapes, uint64_t link_address, struct instruction *out)
{
	return decode_in_file(shapes->decoder, shapes->object, link_address, out);
}

static bool add_step(struct shape *shape, const struct instruction *instruction)
{
	struct step step = {(uint32_t)(instruction->address - shape->range.start),
			    instruction->length, (uint8_t)instruction->kind, false};

	return vec_push(&shape->steps, step);
}

/* The register that an indirect jump goes to, also if it takes a thunk to do so; or -1. */
static int jump_register(const struct shapes *shapes, const struct instruction *instruction)
{
	if (instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_CALL)
		return instruction->jumps_via;

	struct thunk thunk =
		instruction->kind == INSTRUCTION_JUMP
			? object_thunk_called(shapes->object, shapes->decoder, instruction->target)
			: object_thunk_at(shapes->object, shapes->decoder, instruction->address);

	return thunk.kind == THUNK_INDIRECT_JUMP ? thunk.jump.jumps_via : -1;
}

static bool note_flow(struct reading *r, const struct instruction *instruction)
{
	struct landings *landings = &r->shapes->landings;
	uint64_t reference = instruction->reference;

	if (code_range_has(&r->shape->range, reference) && reference != r->shape->range.start) {
		r->takes_own_label = true;
		landings_add(landings, reference);
	}
	if (reference && !r->has_table)
		r->has_table = landings_table_at(landings, r->shapes->object, reference);
	if (instruction->writes >= 0) {
		r->computed_registers &= ~(1U << instruction->writes);
		r->computed_registers |= (uint32_t)instruction->computes << instruction->writes;
	}

	int via = jump_register(r->shapes, instruction);

	if (via >= 0 && r->computed_registers >> via & 1)
		r->jumps_by_arithmetic = true;
	if (!instruction->target)
		return true;
	landings_add(landings, instruction->target);
	return vec_push(&r->targets, instruction->target);
}

/* Alignment after the function is its to use, up to anything that is entered. */
static bool read_padding(const struct shapes *shapes, struct shape *shape)
{
	struct instruction instruction;

	for (uint64_t at = shape->range.end; at < shape->range.end + MOST_PADDING;
	     at += instruction.length) {
		if (landings_have(&shapes->landings, at) || !decode_at(shapes, at, &instruction) ||
		    (instruction.kind != INSTRUCTION_NOP &&
		     instruction.kind != INSTRUCTION_BREAKPOINT))
			break;
		if (!add_step(shape, &instruction))
			return false;
	}
	return true;
}

static bool read_function(struct reading *r)
{
	struct shape *shape = r->shape;
	struct instruction instruction;
	uint64_t body = object_after_header(r->shapes->object, shape->range.start);

	for (uint64_t at = shape->range.start; at < shape->range.end; at += instruction.length) {
		if (at > shape->range.start && at < body) {
			instruction = (struct instruction){.address = at,
							   .length = (uint8_t)(body - at),
							   .kind = INSTRUCTION_FIXED,
							   .jumps_via = -1,
							   .writes = -1};
		} else if (!decode_at(r->shapes, at, &instruction) ||
			   instruction.length > shape->range.end - at) {
			shape->unsure = "its function has bytes that cannot be decoded";
			return true;
		}
		if (!add_step(shape, &instruction) || !note_flow(r, &instruction))
			return false;
	}
	/* A sum can lead anywhere, unless it is a table's own address plus one of its entries. */
	if (r->jumps_by_arithmetic && (r->takes_own_label || !r->has_table))
		shape->unsure = "its function jumps to addresses that it computes";
	vec_each(target, &r->targets) {
		size_t index = shape_step_at(shape, *target);

		if (index < shape->steps.count &&
		    shape->range.start + shape->steps.items[index].offset != *target)
			shape->steps.items[index].entered_inside = true;
	}
	return read_padding(r->shapes, shape);
}

static void shape_free(struct shape *shape)
{
	if (shape)
		vec_free(&shape->steps);
	free(shape);
}

static struct shape *shape_of(struct shapes *shapes, const struct code_range *range)
{
	struct reading r = {.shapes = shapes, .shape = map_get(&shapes->functions, range->start)};

	if (r.shape)
		return r.shape;
	r.shape = calloc(1, sizeof(*r.shape));
	if (!r.shape)
		return NULL;
	r.shape->range = *range;
	if (!read_function(&r) || !map_put(&shapes->functions, range->start, r.shape))
		shape_free(take_pointer(r.shape));
	vec_free(&r.targets);
	return r.shape;
}

/* Hand-written code makes short branches between functions. Decoding tells the real ones. */
static void read_neighbour(struct shapes *shapes, const struct shape *shape, uint64_t from)
{
	for (uint64_t at = from; at != from + patch_sizes()->hop_reach; at++) {
		struct code_range range;
		uint64_t target;
		size_t size;
		const uint8_t *code = object_bytes(shapes->object, at, &size);

		if (!code || !code_short_branch(code, size, at, &target) ||
		    target - shape->range.start >=
			    shape->range.end + MOST_PADDING - shape->range.start)
			continue;

		const struct shape *other = object_code_range(shapes->object, at, &range)
						    ? shape_of(shapes, &range)
						    : NULL;

		if (!other || shape_step_at(other, at) == other->steps.count)
			landings_add(&shapes->landings, target);
	}
}

const struct shape *shapes_at(struct shapes *shapes, uint64_t link_address, const char **reason)
{
	struct code_range range;

	*reason = "no symbol or unwind entry gives the bounds of its function";
	if (!object_code_range(shapes->object, link_address, &range))
		return NULL;
	if (!shapes->searched)
		shapes->search_failed = landings_find(&shapes->landings, shapes->object, NULL) < 0;
	shapes->searched = true;
	*reason = "the file's branch and exception tables cannot be read";

	struct shape *shape = shapes->search_failed ? NULL : shape_of(shapes, &range);

	if (shape && !shape->neighbours_read) {
		read_neighbour(shapes, shape, range.start - patch_sizes()->hop_reach);
		read_neighbour(shapes, shape, range.end);
		shape->neighbours_read = true;
	}
	return shape;
}

size_t shape_step_at(const struct shape *shape, uint64_t link_address)
{
	uint64_t offset = link_address - shape->range.start;
	size_t low = 0, high = shape->steps.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct step *step = &shape->steps.items[middle];

		if (offset < step->offset)
			high = middle;
		else if (offset - step->offset >= step->length)
			low = middle + 1;
		else
			return middle;
	}
	return shape->steps.count;
}

void shapes_free(struct shapes *shapes)
{
	struct shape *shape;

	map_each(shape, &shapes->functions)
		shape_free(shape);
	map_free(&shapes->functions);
	landings_free(&shapes->landings);
	data_reads_free(&shapes->reads);
	vec_free(&shapes->calls.all);
}
