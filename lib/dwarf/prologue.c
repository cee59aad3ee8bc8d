#include "dwarf/prologue.h"

#include "arch/code.h"
#include "dwarf/cfi.h"
#include "dwarf/debug_info.h"
#include "dwarf/frame_address.h"
#include "dwarf/internal.h"
#include "dwarf/line_table.h"
#include "elf/function_convention.h"
#include "elf/instructions.h"
#include "elf/object.h"

#define FRAME_SAMPLES 128
#define ARM64_STEP 4
#define EPILOGUE_REACH 64 /* bytes */

/* If no row is marked as the prologue's end, the second row that starts a statement is taken. */
static uint64_t find_prologue_end(struct subprogram *subprogram)
{
	const struct line_rows *rows = unit_rows(subprogram->unit);
	struct code_range code = subprogram->first;
	uint64_t second = code.start;
	size_t statements = 0;

	for (size_t i = rows_before(rows, code.start);
	     i < rows->count && rows->items[i].range.start < code.end; i++) {
		const struct line_row *row = &rows->items[i];

		if (row->ends_prologue)
			return row->range.start;
		if (row->is_statement && ++statements == 2)
			second = row->range.start;
	}
	return second;
}

uint64_t subprogram_prologue_end(struct subprogram *subprogram)
{
	if (!subprogram->prologue_end)
		subprogram->prologue_end = find_prologue_end(subprogram);
	return subprogram->prologue_end;
}

/*
 * Returns the size of the frame at an instruction, or -1 unless the stack pointer gives it there.
 */
static int64_t frame_size_at(struct object *object, const struct convention *convention,
			     uint64_t link_address)
{
	uint16_t number;
	int64_t offset;

	if (!object_frame_address(object, link_address, &number, &offset) ||
	    number != convention->stack_pointer)
		return -1;
	return offset;
}

/*
 * If the prologue builds no frame, the function may build one only on the paths that need it. The
 * commonest size among samples of its code is then taken.
 */
static int64_t find_frame_size(struct object *object, const struct convention *convention,
			       struct subprogram *subprogram)
{
	struct code_range code = subprogram->first;
	int64_t size = frame_size_at(object, convention, subprogram_prologue_end(subprogram));
	uint64_t samples[FRAME_SAMPLES], stride = (code.end - code.start) / FRAME_SAMPLES + 1;
	size_t count = 0, longest = 0;

	if (size != convention->frame_offset)
		return size;
	for (size_t i = 0; i < FRAME_SAMPLES && i * stride < code.end - code.start; i++) {
		int64_t sample = frame_size_at(object, convention, code.start + i * stride);

		if (sample > convention->frame_offset)
			samples[count++] = (uint64_t)sample;
	}
	qsort(samples, count, sizeof(*samples), compare_u64);
	for (size_t i = 0, run = 0; i < count; i++) {
		run = i > 0 && samples[i] == samples[i - 1] ? run + 1 : 1;
		if (run > longest) {
			longest = run;
			size = (int64_t)samples[i];
		}
	}
	return size;
}

bool frame_table_lags(const struct location_query *query, uint16_t number)
{
	struct object *object = query->object;
	uint64_t here = query->link_address;
	Dwarf_Addr row_start;

	if (object->facts.machine != EM_AARCH64 ||
	    query->subprogram->unit->compiler != COMPILER_CLANG)
		return false;

	AUTO_FREE Dwarf_Frame *rules = cfi_frame_at(object, here);
	struct decoder *decoder = debug_decoder(object);

	if (!rules || !decoder || dwarf_frame_info(rules, &row_start, NULL, NULL) < 0)
		return false;
	for (uint64_t back = ARM64_STEP; back <= MIN(here - row_start, EPILOGUE_REACH);
	     back += ARM64_STEP) {
		struct instruction earlier;
		bool writes;

		if (!decode_in_file(decoder, object, here - back, &earlier) ||
		    (earlier.kind != INSTRUCTION_PLAIN && earlier.kind != INSTRUCTION_NOP))
			break;
		decode_result_use(decoder, &earlier, number, &writes);
		if (writes)
			return true;
	}
	return false;
}

bool frame_base_holds(const struct location_query *query, uint16_t number)
{
	struct subprogram *subprogram = query->subprogram;
	const struct convention *convention =
		object_convention(query->object, subprogram->first.start);
	uint16_t frame_register;
	int64_t offset;

	/* Without unwind tables, only the prologue is known to lack the frame. */
	if (!convention ||
	    !object_frame_address(query->object, query->link_address, &frame_register, &offset))
		return query->link_address >= subprogram_prologue_end(subprogram) &&
		       query->link_address > subprogram->first.start;
	if (frame_table_lags(query, frame_register))
		return false;
	if (frame_register != convention->stack_pointer)
		return true;
	if (number != convention->stack_pointer)
		return false;
	if (!subprogram->frame_size)
		subprogram->frame_size = find_frame_size(query->object, convention, subprogram);
	return offset == subprogram->frame_size;
}
