#include "analysis/data_reads.h"

#include "elf/eh_frame.h"
#include "elf/instructions.h"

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

static int compare_targets(const void *a, const void *b)
{
	return COMPARE(((const struct code_read *)a)->target,
		       ((const struct code_read *)b)->target);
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
	size_t count;
	const struct segment *segments = object_segments(s->object, &count);

	for (const struct segment *segment = segments; segment < segments + count; segment++)
		if (segment->executable)
			code_scan_reads(segment->bytes, segment->file_size, segment->link_address,
					&visitor);
	vec_sort(&s->reads->candidates, compare_targets);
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

static size_t first_at_or_after(const struct data_reads *reads, uint64_t target)
{
	size_t low = 0, high = reads->candidates.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (reads->candidates.items[middle].target < target)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool data_reads_touch(struct data_reads *reads, struct object *object, struct decoder *decoder,
		      struct code_range bytes)
{
	const struct search s = {reads, object, decoder, code_of(object)};
	uint64_t lowest = bytes.start - MIN(bytes.start, code_read_limits()->reach);

	if (!reads->searched)
		find_candidates(&s);
	for (size_t i = first_at_or_after(reads, lowest);
	     i < reads->candidates.count && reads->candidates.items[i].target < bytes.end; i++) {
		struct code_read *read = &reads->candidates.items[i];

		if (read->from)
			check_candidate(&s, read);
		read->from = 0;
	}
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
