#include "analysis/syscall_sites.h"

#include <sys/syscall.h>

#include "elf/eh_frame.h"
#include "elf/go.h"
#include "elf/instructions.h"
#include "elf/resident.h"

#define ALL_ARGUMENTS ((1U << SYSCALL_ARGUMENTS) - 1)

/* Decoding that starts inside an instruction falls into step within a few more. */
#define RUN_UP 256

struct search {
	struct object *object;
	struct decoder *decoder;
};

static bool decode_at(const struct search *s, uint64_t link_address, struct instruction *out)
{
	return decode_in_file(s->decoder, s->object, link_address, out);
}

static bool may_write(const struct search *s, const struct instruction *instruction,
		      uint16_t number)
{
	bool writes;

	return decode_result_use(s->decoder, instruction, number, &writes) ==
		       REGISTER_USE_UNKNOWN ||
	       writes;
}

/*
 * Whether code without a symbol or an unwind entry is to be expected, as in musl and at the start
 * of glibc's loader. In other files such bytes may be a table, or a template for code that will run
 * at another address.
 */
static bool has_code_without_bounds(struct object *object)
{
	const struct object_facts *facts = object_facts(object);
	struct code_range start;

	return !facts->needs_libraries && facts->entry &&
	       (!object_code_range(object, facts->entry, &start) || start.start == start.end);
}

/* The bytes that were sighted may be data, or lie inside other instructions. */
static bool starts_an_instruction(const struct search *s, uint64_t from, uint64_t call)
{
	struct instruction instruction;
	struct code_range function;
	bool has_bounds = object_code_range(s->object, from, &function);

	/* Go's assembly may have no bounds, but it sets the number just before the call. */
	if (!has_bounds && object_is_go(s->object))
		return decode_at(s, from, &instruction) && from + instruction.length == call;
	if (!has_bounds && !has_code_without_bounds(s->object))
		return false;

	uint64_t at = has_bounds ? function.start : from - MIN(from, RUN_UP);

	while (at < from) {
		bool is_code = decode_at(s, at, &instruction);

		if (!is_code && has_bounds)
			return false;
		at += is_code ? instruction.length : 1;
	}
	return at == from;
}

/* Finds room for a hop's jump: a long nop after a return, which only aligns what follows. */
static bool find_padding(const struct search *s, struct syscall_site *site)
{
	struct instruction instruction;
	struct code_range function;
	bool has_returned = false;

	if (!object_code_range(s->object, site->hook, &function))
		return false;

	uint64_t end = MIN(function.end, site->hook + patch_sizes()->hop_reach);

	for (uint64_t at = site->call_end;
	     decode_at(s, at, &instruction) && at + instruction.length < end;
	     at += instruction.length) {
		if (has_returned && instruction.kind == INSTRUCTION_NOP &&
		    instruction.length >= patch_sizes()->jump) {
			site->padding = (struct code_range){at, at + instruction.length};
			return true;
		}
		has_returned = instruction.kind == INSTRUCTION_RETURN;
	}
	return false;
}

/*
 * Puts the hook on the last instruction before the call that is as long as a jump, or else on the
 * only instruction there is.
 */
static bool choose_hook(const struct search *s, uint64_t from, uint64_t call,
			struct syscall_site *out)
{
	struct instruction instruction;
	uint64_t at = from;

	for (; at < call; at += instruction.length) {
		if (!decode_at(s, at, &instruction) || instruction.kind != INSTRUCTION_PLAIN ||
		    ((at != from || out->number == ANY_CALL) &&
		     may_write(s, &instruction, call_number_register())))
			return false;
		if (instruction.length >= patch_sizes()->jump ||
		    instruction.length == call - from) {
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
	return out->hook_end - out->hook >= patch_sizes()->jump || find_padding(s, out);
}

/* Go makes these calls where a goroutine's stack may have no room left for a hook's frame. */
static bool is_unsafe_in(struct object *object, int64_t number)
{
	return (number == HIDDEN_CALL || number == SYS_read || number == SYS_write) &&
	       object_is_go(object);
}

/* The search may look back past the window's start, so it counts from that of the segment. */
static bool search_window(const struct search *s, const struct code_window *window,
			  struct syscall_sites *sites, bool (*is_wanted)(int64_t number))
{
	const struct segment *code = window->segment;
	size_t first = window->link_address - code->link_address;
	struct call_sighting seen;

	for (size_t at = first;
	     code_next_system_call(code->bytes, first + window->reach, &at, &seen) &&
	     seen.call < first + window->size;) {
		struct syscall_site site = {.number = seen.number};
		uint64_t from = code->link_address + seen.from;
		uint64_t call = code->link_address + seen.call;

		if ((seen.number < 0 || is_wanted(seen.number)) &&
		    !is_unsafe_in(s->object, seen.number) && choose_hook(s, from, call, &site) &&
		    starts_an_instruction(s, from, call) && !vec_push(&sites->all, site))
			return false;
	}
	return true;
}

bool syscall_sites_find(struct syscall_sites *sites, struct object *object, struct decoder *decoder,
			bool (*is_wanted)(int64_t number))
{
	const struct search s = {object, decoder};

	sites->searched = true;
	for (struct code_window window = {0}; object_next_window(object, &window);)
		if (!window.segment->writable && !search_window(&s, &window, sites, is_wanted))
			return false;
	return true;
}
