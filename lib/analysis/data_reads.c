#include "analysis/data_reads.h"

#include "base/ranges.h"
#include "elf/eh_frame.h"
#include "elf/instructions.h"
#include "elf/resident.h"

struct search {
	struct data_reads *reads;
	struct object *object;
	struct decoder *decoder;
	struct code_range code; /* all of the file's code */
};

static void add_candidate(void *context, struct code_read read)
{
	struct data_reads *reads = context;

	reads->out_of_memory |= !vec_push(&reads->candidates, read);
}

static struct code_range code_of(const struct object *object)
{
	struct code_range code = {UINT64_MAX, 0};
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	for (const struct segment *segment = segments; segment < segments + count; segment++)
		if (segment->executable)
			code = (struct code_range){
				MIN(code.start, segment->link_address),
				MAX(code.end, segment->link_address + segment->file_size)};
	return code;
}

static void find_candidates(const struct search *s)
{
	struct read_visitor visitor = {s->code, !object_facts(s->object)->position_independent,
				       add_candidate, s->reads};

	for (struct code_window window = {0}; object_next_window(s->object, &window);)
		code_scan_reads(window.bytes, window.reach, window.link_address, &visitor);
	ranges_sort(&s->reads->candidates);
	s->reads->searched = true;
}

/*
 * Notes the code that one instruction uses as data, if the instruction reaches past `must_pass`.
 * Returns its length, or 0 if it cannot be decoded.
 */
static size_t note_instruction(const struct search *s, uint64_t link_address, uint64_t must_pass)
{
	struct instruction instruction;
	struct code_range used;

	if (!decode_in_file(s->decoder, s->object, link_address, &instruction))
		return 0;
	if (link_address + instruction.length > must_pass &&
	    decode_fixed_access(s->decoder, &instruction, &used))
		for (uint64_t at = used.start; at < used.end; at++)
			if (code_range_has(&s->code, at))
				s->reads->out_of_memory |= !map_put(&s->reads->bytes, at, s->reads);
	return instruction.length;
}

/*
 * Notes the code that a function's instructions use as data. Returns the address up to which they
 * could be decoded.
 */
static uint64_t note_function(const struct search *s, const struct code_range *function)
{
	uint64_t at = function->start;
	size_t known;

	if (map_get_index(&s->reads->decoded, function->start, &known))
		return at + known;
	for (size_t length = 1; length && at < function->end; at += length)
		length = note_instruction(s, at, at);
	s->reads->out_of_memory |=
		!map_put_index(&s->reads->decoded, function->start, at - function->start);
	return at;
}

/*
 * Where instruction boundaries are unknown, every instruction that could contain the candidate is
 * tried.
 */
static void check_candidate(const struct search *s, const struct code_read *read)
{
	struct code_range function;

	if (object_code_range(s->object, read->from, &function) &&
	    note_function(s, &function) > read->from)
		return;
	for (size_t back = 0; back <= code_read_limits()->lead; back++)
		note_instruction(s, read->from - back, read->from);
}

bool data_reads_touch(struct data_reads *reads, struct object *object, struct decoder *decoder,
		      struct code_range bytes)
{
	struct search s = {reads, object, decoder, {0}};
	uint64_t lowest = bytes.start - MIN(bytes.start, code_read_limits()->reach);

	if (!reads->searched) {
		s.code = code_of(object);
		find_candidates(&s);
	}

	size_t first = lowest ? ranges_up_to_near(&reads->candidates, lowest - 1, &reads->hint) : 0;
	size_t end = first;

	for (; end < reads->candidates.count && reads->candidates.items[end].target < bytes.end;
	     end++) {
		struct code_read *read = &reads->candidates.items[end];

		if (read->from) {
			s.code = code_of(object);
			check_candidate(&s, read);
		}
		read->from = 0;
	}
	if (end == first)
		return reads->out_of_memory;
	for (uint64_t at = bytes.start; at < bytes.end; at++)
		if (map_get(&reads->bytes, at))
			return true;
	return reads->out_of_memory;
}

void data_reads_free(struct data_reads *reads)
{
	vec_free(&reads->candidates);
	map_free(&reads->decoded);
	map_free(&reads->bytes);
}
