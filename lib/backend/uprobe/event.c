#include "backend/uprobe/event.h"

#include "arch/uprobe.h"
#include "base/text.h"
#include "ipc/stack_plan.h"

/* A sample takes this much of the ring however shallow the stack is. */
#define USUAL_STACK ((size_t)16 << 10)

#define WAY_OUT "; use the jump backend"

/* A record's size has 16 bits. */
#define LARGEST_STACK ((uint64_t)63 << 10)

const char *sample_cannot_hold(const struct ir_node *node)
{
	if (node->op == IR_REGISTER && !uprobe_register((uint16_t)node->number))
		return "the kernel does not report vector registers";
	if (node->op == IR_CONTEXT && node->context == CONTEXT_UID)
		return "the kernel does not report the thread's user";
	if (node->op == IR_CONTEXT &&
	    (node->context == CONTEXT_THREAD_POINTER || node->context == CONTEXT_ERRNO))
		return "the kernel does not report the thread pointer";
	if ((node->op == IR_LOAD || node->op == IR_TEXT) && node->traits & TRAIT_USES_ENTRY)
		return "the kernel cannot read at a return through a value from the entry";
	return NULL;
}

struct obstacles {
	obstacle_finder *find;
	void *context;
	const char **reasons; /* by node; one that needs a node with a reason has that too */
	bool has_any;
};

static bool note_obstacle(void *context, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];
	struct obstacles *obstacles = context;
	const char **reasons = obstacles->reasons;

	if (!reasons[ref] && node->op != IR_ENTRY)
		reasons[ref] = reasons[node->operands[0]];
	if (!reasons[ref] && node->op != IR_SELECT)
		reasons[ref] = reasons[node->operands[1]];
	if (!reasons[ref])
		reasons[ref] = sample_cannot_hold(node)
				       ?: obstacles->find(obstacles->context, program, ref);
	obstacles->has_any |= !!reasons[ref];
	return true;
}

static ir_ref give_up(void *context, struct ir *to, const struct site_program *from, ir_ref ref)
{
	const char *reason = ((const struct obstacles *)context)->reasons[ref];

	(void)from;
	return reason ? ir_fail(to, "%s" WAY_OUT, reason) : IR_NONE;
}

bool sample_give_up_values(struct plan *plan, obstacle_finder *find, void *context)
{
	const struct site_program *program = plan_program(plan);
	AUTO_FREE const char **reasons = calloc(program->counts.nodes + 1, sizeof(*reasons));
	struct obstacles obstacles = {find, context, reasons, false};

	return reasons && site_program_visit_captures(program, note_obstacle, &obstacles) &&
	       (!obstacles.has_any || plan_rewrite(plan, give_up, &obstacles));
}

static bool find_given_up(void *reason, const struct site_program *program, ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];
	const char *text = node->op == IR_FAIL ? ir_text_of(program->code, node) : "";

	*(const char **)reason = text;
	return !ends_with(text, text + strlen(text), WAY_OUT);
}

bool sample_note_given_up(struct session_state *state, const struct uprobe *uprobe)
{
	const struct site_program *program = plan_program(&uprobe->spec->plan);
	const char *reason;
	bool ok = true;

	if (uprobe->listed->public.auxiliary)
		return true;
	if (!site_program_visit(program, program->counts.filter, find_given_up, &reason))
		ok = session_add_note(state, uprobe->listed,
				      format_new("the filter lacks a value: %s", reason));
	for (size_t i = 0; ok && i < program->counts.shown; i++)
		if (!site_program_visit(program, program->fields[i].value, find_given_up, &reason))
			ok = session_add_note(state, uprobe->listed,
					      format_new("%s is unavailable: %s",
							 field_name(program, &program->fields[i]),
							 reason));
	return ok;
}

void sample_plan_stack(const struct settings *settings, struct site_spec *spec)
{
	uint64_t most = MIN(LARGEST_STACK, settings->ring_size / 2);

	stack_plan_add(settings, USUAL_STACK, spec);
	spec->plan.stack.size = (uint32_t)MIN(spec->plan.stack.size, most);
}

void sample_register(struct perf_event_attr *attributes, uint16_t dwarf_number)
{
	if (dwarf_number != FETCH_NO_REGISTER)
		attributes->sample_regs_user |= UINT64_C(1)
						<< uprobe_register(dwarf_number)->sample_bit;
}

void sample_stack(struct perf_event_attr *attributes, const struct stack_plan *plan)
{
	if (!plan->size)
		return;
	for (uint16_t number = 0; number < plan->register_count; number++)
		sample_register(attributes, number);
	attributes->sample_stack_user = MAX(attributes->sample_stack_user, plan->size);
	attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
}

bool sample_read(const struct event *event, struct cursor *cursor, struct snapshot *out)
{
	if (!event->attributes.sample_regs_user)
		return true;
	if (cursor_unsigned(cursor, 8) == PERF_SAMPLE_REGS_ABI_NONE)
		return false;
	for (uint64_t mask = event->attributes.sample_regs_user; mask; mask &= mask - 1)
		out->registers[__builtin_ctzll(mask)] = cursor_unsigned(cursor, 8);

	size_t room = event->attributes.sample_stack_user ? cursor_unsigned(cursor, 8) : 0;

	if (room) {
		const uint8_t *bytes = cursor_take(cursor, room);
		size_t copied = cursor_unsigned(cursor, 8);

		out->pieces[out->piece_count++] = (struct piece){
			out->registers[uprobe_sp()->sample_bit], bytes, MIN(copied, room)};
	}
	return !cursor->failed;
}
