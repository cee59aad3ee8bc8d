/*
 * A goroutine's stack is small, and has no guard page: a write past its end damages another. Most
 * functions check for room as they begin, and leave a fixed reserve free below their frame. That
 * reserve is for the functions that do not check, which Go calls nosplit. Its linker makes sure
 * that every chain of those fits.
 *
 * So what is free at an instruction is the reserve, less the deepest chain that can lead there.
 * This works out those chains in the same way, from the frame sizes in .gopclntab.
 */
#include "analysis/go_stack.h"

#include "elf/go_table.h"
#include "elf/instructions.h"

#define RESERVE 800 /* no release of Go has more */
#define RETURN_ADDRESS 8
#define LARGEST_PUSH 240 /* a frame that one store makes, on aarch64 */
#define MOST_GROWERS 8

/* Functions that are reached in other ways than a call, with how deep they may then be. */
static const struct {
	const char *name;
	uint32_t depth;
} special[] = {
	{"runtime.asyncPreempt", RESERVE}, /* it is only given room for itself */
	{"runtime.morestack", RESERVE},	   /* the stack is full */
	{"runtime.morestack_noctxt", RESERVE},
	{"runtime.exitThread", RESERVE}, /* it gives its stack away */
	{"gogo", RESERVE},		 /* it moves to the stack of another */
	{"runtime.gogo", RESERVE},
	{"runtime.cgocallback", RESERVE},
	{"runtime.cgocallbackg", 192}, /* it goes on below the frames of a call into C */
};

/* What these call runs on a thread's own stack, or on its stack for signals. Both are large. */
static const char *const on_large_stack[] = {
	"runtime.sigtramp",  "runtime.sigtrampgo",  "runtime.badsignal",
	"runtime.morestack", "runtime.cgocallback", "runtime.sigprofNonGoWrapper",
};

struct call {
	uint32_t from, to; /* positions among the functions */
	uint32_t depth;	   /* what it adds */
};

struct search {
	struct go_stack *stack;
	struct object *object;
	struct decoder *decoder;
	const struct go_table *table;
	uint64_t growers[MOST_GROWERS]; /* runtime.morestack and its variants */
	size_t grower_count;
	struct go_function caller;
	VEC(struct call) calls;
	bool out_of_memory;
};

/* The position of the last function that starts at or before an address in Go's code. */
static uint32_t position_of(const struct go_stack *stack, uint64_t link_address)
{
	size_t low = 1, high = stack->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (stack->functions.items[middle].start <= link_address)
			low = middle + 1;
		else
			high = middle;
	}
	return (uint32_t)low - 1;
}

static uint32_t frame_at(const struct go_function *function, uint64_t link_address)
{
	int32_t size = go_value_at(function, GO_FRAME_SIZE, link_address);

	return (uint32_t)MIN(MAX(size, 0), RESERVE);
}

static bool list_functions(struct search *s)
{
	struct go_function function;

	for (size_t i = 0; i < s->table->function_count; i++) {
		if (!go_function(s->table, i, &function))
			return false;

		struct go_stack_use use = {function.range.start, RETURN_ADDRESS, false};

		for (size_t j = 0; j < ARRAY_SIZE(special); j++)
			if (strcmp(function.name, special[j].name) == 0)
				use.depth = special[j].depth;
		if (starts_with(function.name, "runtime.morestack") &&
		    s->grower_count < MOST_GROWERS)
			s->growers[s->grower_count++] = use.start;
		if (!vec_push(&s->stack->functions, use))
			return false;
	}
	return s->stack->functions.count;
}

static void ignore_address(void *context, uint64_t link_address)
{
	(void)context;
	(void)link_address;
}

static void scan(struct search *s, struct code_range range,
		 void (*visit)(void *context, uint64_t from, uint64_t target))
{
	size_t size = 0;
	const uint8_t *code = object_bytes(s->object, range.start, &size);

	if (code)
		code_scan_references(code, MIN(size, range.end - range.start), range.start,
				     &(struct reference_visitor){visit, ignore_address, s});
}

static void note_check(void *context, uint64_t from, uint64_t target)
{
	struct search *s = context;

	for (size_t i = 0; i < s->grower_count; i++)
		if (target == s->growers[i])
			s->stack->functions.items[position_of(s->stack, from)].checks = true;
}

/* A jump is taken for a call too, which errs on the deep side. */
static void note_call(void *context, uint64_t from, uint64_t target)
{
	struct search *s = context;

	if (code_range_has(&s->table->code, target) && !code_range_has(&s->caller.range, target))
		s->out_of_memory |= !vec_push(
			&s->calls,
			(struct call){position_of(s->stack, from), position_of(s->stack, target),
				      frame_at(&s->caller, from) + RETURN_ADDRESS});
}

static bool leaves_small_stack(const struct go_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(on_large_stack); i++)
		if (strcmp(function->name, on_large_stack[i]) == 0)
			return true;
	return false;
}

/* A depth never passes the reserve, so this ends even if calls go round in a circle. */
static void follow_chains(struct search *s)
{
	struct go_stack_use *functions = s->stack->functions.items;

	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		vec_each(call, &s->calls) {
			uint32_t depth = MIN(functions[call->from].depth + call->depth, RESERVE);

			has_changed |= depth > functions[call->to].depth;
			functions[call->to].depth = MAX(functions[call->to].depth, depth);
		}
	}
}

static uint32_t largest_frame(const struct go_function *function)
{
	int32_t size = 0;

	for (struct go_run run = go_runs(function, GO_FRAME_SIZE); go_run_next(&run);)
		size = MAX(size, run.value);
	return (uint32_t)MIN(size, RESERVE);
}

/*
 * A call through a pointer may lead to any function. The runtime's own are left out: they are made
 * on a large stack, or lead to a function in `special`.
 */
static void find_indirect_calls(struct search *s, const struct go_stack_use *use)
{
	const struct go_function *function = &s->caller;
	uint32_t *deepest = &s->stack->indirect_depth;
	struct instruction instruction;

	if (use->depth + largest_frame(function) + RETURN_ADDRESS <= *deepest ||
	    starts_with(function->name, "runtime.") || strcmp(function->name, "gogo") == 0)
		return;
	for (uint64_t at = function->range.start;
	     at < function->range.end && decode_in_file(s->decoder, s->object, at, &instruction);
	     at += instruction.length)
		if (instruction.kind == INSTRUCTION_CALL_INDIRECT)
			*deepest =
				MAX(*deepest, use->depth + frame_at(function, at) + RETURN_ADDRESS);
}

static bool find_depths(struct search *s)
{
	struct go_stack *stack = s->stack;

	if (!list_functions(s))
		return false;
	scan(s, s->table->code, note_check);
	for (size_t i = 0; i < stack->functions.count; i++)
		if (!stack->functions.items[i].checks && go_function(s->table, i, &s->caller) &&
		    !leaves_small_stack(&s->caller))
			scan(s, s->caller.range, note_call);
	follow_chains(s);
	for (size_t i = 0; i < stack->functions.count; i++)
		if (!stack->functions.items[i].checks && go_function(s->table, i, &s->caller))
			find_indirect_calls(s, &stack->functions.items[i]);
	return !s->out_of_memory;
}

static void search(struct go_stack *stack, struct object *object, struct decoder *decoder)
{
	struct search s = {
		.stack = stack, .object = object, .decoder = decoder, .table = go_table(object)};

	if (!s.table || !find_depths(&s))
		vec_free(&stack->functions);
	vec_free(&s.calls);
	stack->searched = true;
}

/*
 * On aarch64 a prologue stores the return address at the far end of a large frame, and only then
 * moves the stack pointer there.
 */
static bool has_stored_ahead(const struct go_function *function, uint64_t link_address)
{
	uint8_t step = function->table->instruction_size;

	return step > 1 && frame_at(function, link_address + step) >
				   frame_at(function, link_address) + LARGEST_PUSH;
}

size_t go_stack_room(struct go_stack *stack, struct object *object, struct decoder *decoder,
		     uint64_t link_address)
{
	struct go_function function;

	if (!stack->searched)
		search(stack, object, decoder);
	if (!stack->functions.count)
		return 0;
	if (!go_function_at(object, link_address, &function))
		return SIZE_MAX; /* C code runs on the thread's own stack */
	if (has_stored_ahead(&function, link_address))
		return 0;

	const struct go_stack_use *use = &stack->functions.items[position_of(stack, link_address)];
	uint32_t reserve = go_stack_reserve(function.table);
	uint32_t frame = frame_at(&function, link_address);
	uint32_t used = use->checks && frame ? 0 : MAX(use->depth, stack->indirect_depth) + frame;

	return reserve - MIN(used, reserve);
}

void go_stack_free(struct go_stack *stack)
{
	vec_free(&stack->functions);
}
