/* What the code around an instruction says about it. */
#include "arch/aarch64/machine.h"

/* The architecture only promises progress to an exclusive sequence of 32 instructions. */
#define MOST_WALKED 96

void code_scan_references(const uint8_t *code, size_t size, uint64_t address,
			  const struct reference_visitor *visitor)
{
	for (size_t at = -address % WORD_SIZE; at + WORD_SIZE <= size; at += WORD_SIZE) {
		uint32_t word = read_word(code + at);

		if (is_b_or_bl(word) || is_conditional(word))
			visitor->branch(visitor->context, address + at,
					relative_address(word, address + at));
		else if (is_adr_or_adrp(word) && !is_adrp(word))
			visitor->address(visitor->context, relative_address(word, address + at));
	}
}

const struct code_read_limits *code_read_limits(void)
{
	static const struct code_read_limits limits = {.lead = 0, .reach = 16};

	return &limits;
}

void code_scan_reads(const uint8_t *code, size_t size, uint64_t address,
		     const struct read_visitor *visitor)
{
	for (size_t at = -address % WORD_SIZE; at + WORD_SIZE <= size; at += WORD_SIZE) {
		uint32_t word = read_word(code + at);
		struct code_read read = {relative_address(word, address + at), address + at};

		if (is_literal(word) && code_range_has(&visitor->targets, read.target))
			visitor->visit(visitor->context, read);
	}
}

bool decode_fixed_access(struct decoder *decoder, const struct instruction *instruction,
			 struct code_range *out)
{
	uint32_t word = word_of(instruction);

	(void)decoder;
	*out = (struct code_range){instruction->near, instruction->near + literal_size(word)};
	return is_literal(word);
}

bool code_short_branch(const uint8_t *code, size_t size, uint64_t address, uint64_t *target)
{
	(void)code;
	(void)size;
	*target = address;
	return false;
}

/* ---- Following all paths from an instruction ---- */

enum verdict {
	GO_ON,
	PATH_ENDS,
	FOUND,
};

struct walk {
	const struct memory *memory;
	enum verdict (*judge)(uint32_t word, unsigned int argument);
	unsigned int argument;
	bool gave_up; /* on a path that was too long, or could not be read */
	uint64_t seen[MOST_WALKED];
	size_t count;
};

static void walk_to(struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < walk->count; i++)
		if (walk->seen[i] == address)
			return;
	if (walk->count == MOST_WALKED)
		walk->gave_up = true;
	else
		walk->seen[walk->count++] = address;
}

static bool walk_finds(struct walk *walk, uint64_t start)
{
	walk_to(walk, start);
	for (size_t i = 0; i < walk->count; i++) {
		uint64_t address = walk->seen[i];
		uint32_t word;

		if (!walk->memory->read(walk->memory->context, address, &word, sizeof(word))) {
			walk->gave_up = true;
			continue;
		}

		enum verdict verdict = walk->judge(word, walk->argument);

		if (verdict == FOUND)
			return true;
		if (verdict == GO_ON && (is_b_or_bl(word) || is_conditional(word)))
			walk_to(walk, relative_address(word, address));
		if (verdict == GO_ON && !is_b_or_bl(word))
			walk_to(walk, address + WORD_SIZE);
	}
	return false;
}

static bool read_context(void *context, uint64_t offset, void *out, size_t size)
{
	const struct code_context *place = context;

	if (offset > place->size || size > place->size - offset)
		return false;
	memcpy(out, place->code + offset, size);
	return true;
}

static enum verdict judge_exclusive(uint32_t word, unsigned int unused)
{
	(void)unused;
	if (is_exclusive(word))
		return is_load(word) ? PATH_ENDS : FOUND;
	return is_clrex(word) || is_bl(word) || is_to_register(word) || is_exception(word) ||
			       is_udf(word)
		       ? PATH_ENDS
		       : GO_ON;
}

/*
 * A trap or a store between a load-exclusive and its store-exclusive makes the store fail, on every
 * retry.
 */
const char *code_why_no_probe(struct code_context place)
{
	struct walk walk = {.memory = &(struct memory){read_context, &place},
			    .judge = judge_exclusive};

	if (place.offset % WORD_SIZE)
		return "it is in the middle of an instruction";
	return walk_finds(&walk, place.offset)
		       ? "it is inside an exclusive sequence, which a probe would keep from ending"
		       : NULL;
}

/* Go fills the bottom of a large frame before it moves the stack pointer there. */
const char *code_why_no_jump(struct code_context place)
{
	uint32_t word, before;

	if (!read_context(&place, place.offset, &word, sizeof(word)) ||
	    !read_context(&place, place.offset - WORD_SIZE, &before, sizeof(before)))
		return NULL;
	return is_add_constant(word) && rt_of(word) == SP && rn_of(word) != SP &&
			       (is_pair(before) || is_at_offset(before)) && !is_load(before) &&
			       rn_of(before) == rn_of(word)
		       ? "a trampoline could overwrite data that is still below the stack pointer"
		       : NULL;
}

/* Linkers may change x16 and x17 in any call, so nothing is kept there across one. */
static enum verdict judge_scratch(uint32_t word, unsigned int reg)
{
	bool in_rt = rt_of(word) == reg, in_rn = rn_of(word) == reg;
	bool in_third = bits_of(word, 10, 5) == reg, in_rm = bits_of(word, 16, 5) == reg;

	if (is_bl(word))
		return PATH_ENDS;
	if (is_b_or_bl(word) || is_b_if(word))
		return GO_ON;
	if (is_to_register(word))
		return in_rt || in_rn || !bits_of(word, 21, 2) ? FOUND : PATH_ENDS;
	if (is_conditional(word) || is_adr_or_adrp(word) || is_literal(word) ||
	    (is_system(word) && !is_hint(word)))
		return in_rt ? FOUND : GO_ON;
	if (is_hint(word))
		return hint_of(word) / 8 == HINT_PACIA1716 / 8 ? FOUND : GO_ON;
	if (is_data_constant(word) || is_at_offset(word)) {
		bool is_extr = bits_of(word, 23, 6) == 0x27;

		return in_rt || in_rn || (is_extr && in_rm) ? FOUND : GO_ON;
	}
	return in_rt || in_rn || in_third || (in_rm && !is_pair(word)) ? FOUND : GO_ON;
}

bool scratch_is_dead(const struct memory *memory, uint64_t pc, enum reg reg)
{
	struct walk walk = {.memory = memory, .judge = judge_scratch, .argument = reg};

	return !walk_finds(&walk, pc) && !walk.gave_up;
}

/* A jump here hides no instruction, so it never matters where a computed one goes. */
uint64_t code_lowest_jump_target(const struct instruction *run, size_t count)
{
	(void)run;
	(void)count;
	return 0;
}
