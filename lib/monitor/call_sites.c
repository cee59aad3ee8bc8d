#include "monitor/call_sites.h"

#include "object/flow.h"

#define ALL_ARGUMENTS ((1U << SYSCALL_ARGUMENTS) - 1)

struct search {
	struct object *object;
	struct decoder *decoder;
};

static bool decode_at(const struct search *s, uint64_t link_address, struct instruction *out)
{
	size_t size;
	const uint8_t *code = object_bytes(s->object, link_address, &size);

	return code && decode(s->decoder, code, size, link_address, out);
}

static bool may_write(const struct search *s, const struct instruction *instruction,
		      uint16_t number)
{
	bool writes;

	return decode_result_use(s->decoder, instruction, number, &writes) ==
		       REGISTER_USE_UNKNOWN ||
	       writes;
}

/* Go's assembly and the loader's first instructions have no unwind entries to give their bounds. */
static bool has_code_without_bounds(struct object *object)
{
	const char *soname = object_facts(object)->soname;

	return object_is_go(object) || (soname && strncmp(soname, "ld-", strlen("ld-")) == 0);
}

/* The bytes that were sighted may be data, or lie inside other instructions. */
static bool starts_an_instruction(const struct search *s, uint64_t from, uint64_t call)
{
	struct instruction instruction;
	struct code_range function;

	if (!object_code_range(s->object, from, &function))
		return has_code_without_bounds(s->object) && decode_at(s, from, &instruction) &&
		       from + instruction.length == call;

	uint64_t at = function.start;

	while (at < from && decode_at(s, at, &instruction))
		at += instruction.length;
	return at == from;
}

/* Takes the last instruction before the call that a jump fits on. */
static bool choose_hook(const struct search *s, uint64_t from, uint64_t call, struct call_site *out)
{
	struct instruction instruction;
	uint64_t at = from;

	for (; at < call; at += instruction.length) {
		if (!decode_at(s, at, &instruction) || instruction.kind != INSTRUCTION_PLAIN ||
		    ((at != from || out->number == ANY_CALL) &&
		     may_write(s, &instruction, call_number_register())))
			return false;
		if (instruction.length >= patch_sizes()->jump) {
			out->hook = at;
			out->hook_end = at + instruction.length;
			out->settled = ALL_ARGUMENTS;
		}
		for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
			if (may_write(s, &instruction, call_argument_register(i)))
				out->settled &= (uint8_t) ~(1U << i);
	}
	if (at != call || !out->hook || !decode_at(s, call, &instruction))
		return false;
	out->call_end = call + instruction.length;
	return true;
}

bool call_sites_find(struct call_sites *sites, struct object *object, struct decoder *decoder,
		     bool (*is_wanted)(int64_t number))
{
	const struct search s = {object, decoder};
	struct call_sighting seen;
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	sites->searched = true;
	for (const struct segment *code = segments; code < segments + count; code++) {
		for (size_t at = 0;
		     code->executable && !code->writable &&
		     code_next_system_call(code->bytes, code->file_size, &at, &seen);) {
			struct call_site site = {.number = seen.number};
			uint64_t from = code->link_address + seen.from;
			uint64_t call = code->link_address + seen.call;

			if ((seen.number == ANY_CALL || is_wanted(seen.number)) &&
			    choose_hook(&s, from, call, &site) &&
			    starts_an_instruction(&s, from, call) && !vec_push(&sites->all, site))
				return false;
		}
	}
	return true;
}
