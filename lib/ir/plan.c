#include "ir/plan.h"

#include "base/shared.h"

/*
 * All the plans that share a program and get the same own field share the longer program. The
 * shorter one remembers it, in `longer`, by the hash of the fetch.
 */
struct longer_program {
	struct fetch fetch;
	struct site_program *program;
};

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than a plan has own fields. */
static void program_drop(struct site_program *program)
{
	struct longer_program *longer;

	if (program && shared_has_one_owner(program)) {
		map_each(longer, &program->longer)
			program_drop(longer->program);
		map_free_values(&program->longer);
	}
	shared_drop(program);
}

void plan_free(struct plan *plan)
{
	program_drop(plan->program);
	*plan = (struct plan){0};
}

/* Takes over the program, which may be NULL for want of memory. */
static bool replace_program(struct plan *plan, struct site_program *program)
{
	if (program) {
		program_drop(plan->program);
		plan->program = program;
	}
	return program;
}

bool plan_make(struct plan *plan, struct ir *ir)
{
	struct site_program *program = site_program_finish(ir);

	ir_free(ir);
	return replace_program(plan, program);
}

bool plan_rewrite(struct plan *plan, ir_rewriter *rewrite, void *context)
{
	struct ir ir = {0};

	site_program_reopen(plan_program(plan), rewrite, context, &ir);
	return plan_make(plan, &ir);
}

static ir_ref withhold(void *reason, struct ir *to, const struct site_program *from, ir_ref ref)
{
	enum ir_op op = from->code.nodes[ref].op;

	return op == IR_REGISTER || op == IR_LOAD || op == IR_TEXT || op == IR_FAIL ||
			       (op == IR_CONTEXT && from->code.nodes[ref].context > CONTEXT_TID)
		       ? ir_fail(to, "%s", (const char *)reason)
		       : IR_NONE;
}

bool plan_withhold(struct plan *plan, const char *reason)
{
	return plan_rewrite(plan, withhold, as_pointer((uintptr_t)reason));
}

bool plan_add_entry_values(struct plan *plan, const struct plan *at_return)
{
	const struct site_program *from = plan_program(at_return);
	struct ir ir = {0};

	if (!from->counts.entry_count)
		return true;
	site_program_reopen(plan_program(plan), NULL, NULL, &ir);
	for (size_t i = 1; i < from->counts.nodes; i++) {
		const struct ir_node *node = &from->code.nodes[i];

		if (node->op != IR_ENTRY)
			continue;

		ir_ref value = site_program_copy_value(from, node->operands[0], &ir);

		if (node->capture)
			value = ir_add(&ir, (struct ir_node){.op = IR_SAVE,
							     .operands = {value},
							     .number = node->number});

		uint16_t number =
			ir_add_field(&ir, NO_FIELD, (struct field_form){"", .value = value});

		if (ir.out_of_memory)
			break;
		ir.fields.items[number].role = FIELD_ENTRY_VALUE;
		ir.fields.items[number].entry = (uint8_t)node->number;
	}
	return plan_make(plan, &ir);
}

bool plan_add_own_value(struct plan *plan, struct ir *ir, ir_ref value)
{
	uint16_t number = ir_add_field(
		ir, NO_FIELD,
		(struct field_form){"", SDTRACE_TYPE_UNSIGNED, sizeof(uint64_t), value});

	if (!ir->out_of_memory)
		ir->fields.items[number].role = FIELD_OWN;
	return plan_make(plan, ir);
}

static bool add_own_field(struct plan *plan, const struct fetch *fetch)
{
	struct ir ir = {0};

	site_program_reopen(plan_program(plan), NULL, NULL, &ir);
	return plan_add_own_value(plan, &ir, ir_fetch(&ir, fetch));
}

bool plan_add_own_field(struct plan *plan, const struct fetch *fetch)
{
	struct site_program *shorter = plan->program;

	if (!shorter || shared_has_one_owner(shorter))
		return add_own_field(plan, fetch);

	uint64_t key = fetch_hash(fetch);
	struct longer_program *longer;

	while ((longer = map_get(&shorter->longer, key)) && !fetch_equal(&longer->fetch, fetch))
		key++;
	if (!longer && (longer = map_obtain(&shorter->longer, key, sizeof(*longer))))
		longer->fetch = *fetch;
	if (longer && longer->program)
		return replace_program(plan, shared_hold(longer->program));
	if (!longer || !add_own_field(plan, fetch))
		return false;
	longer->program = shared_hold(plan->program);
	return true;
}

struct plan plan_copy(const struct plan *from)
{
	return (struct plan){.program = shared_hold(from->program)};
}

static bool programs_equal(const struct site_program *a, const struct site_program *b)
{
	return a == b || (a->counts.size == b->counts.size &&
			  !memcmp(&a->counts, &b->counts, a->counts.size));
}

bool plan_equal(const struct plan *a, const struct plan *b)
{
	return programs_equal(plan_program(a), plan_program(b));
}

bool plan_share(struct plan *plan, struct plan_set *set)
{
	if (!plan->program && !plan_make(plan, &(struct ir){0}))
		return false;

	uint64_t key = hash_bytes(0, &plan->program->counts, plan->program->counts.size);
	struct site_program *known;

	while ((known = map_get(&set->by_hash, key)) && !programs_equal(known, plan->program))
		key++;
	if (known)
		return replace_program(plan, shared_hold(known));
	if (!map_put(&set->by_hash, key, plan->program))
		return false;
	shared_hold(plan->program);
	return true;
}

void plan_set_free(struct plan_set *set)
{
	struct site_program *program;

	map_each(program, &set->by_hash)
		program_drop(program);
	map_free(&set->by_hash);
}
