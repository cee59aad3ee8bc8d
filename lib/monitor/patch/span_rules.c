#include "monitor/patch/span_rules.h"

#include "arch/counter.h"
#include "ir/payload.h"
#include "monitor/patch/return_keys.h"
#include "runtime/span_table.h"

#define RATE_TIME (NS_PER_MS / 10)
#define RATE_TRIES 3

/* The host's conversion of ticks follows a slewing clock, and is exact to this at either end. */
#define MARGIN_SHARE 16
#define MARGIN_NS 1000

/* The clock's readings enclose the counter's, so preemption can only make the rate too low. */
static double least_ticks_per_ns(void)
{
	uint64_t before = monotonic_ns(), first = counter_read(), last, after;

	do {
		last = counter_read();
		after = monotonic_ns();
	} while (after - before < RATE_TIME);
	return (double)(last - first) / (double)(after - before);
}

uint64_t span_rules_quick(const struct settings *settings, uint64_t least)
{
	double rate = settings->use_counter ? 0 : 1;

	for (int i = 0; settings->use_counter && i < RATE_TRIES; i++) {
		double found = least_ticks_per_ns();

		rate = MAX(rate, found);
	}
	least -= MIN(least, least / MARGIN_SHARE + MARGIN_NS);
	return (uint64_t)MIN((double)least * rate, (double)(INT64_MAX / 2));
}

static uint64_t weight_for(uint64_t what, uint64_t which)
{
	return hash_mix(hash_mix(KEY_MULTIPLIER, what), which) | 1;
}

/* Returns the part for a value that the record has as the host will see it; or NULL. */
static struct span_part *part_for(struct span_rule *rule, const struct site_program *program,
				  ir_ref ref)
{
	const struct ir_node *node = &program->code.nodes[ref];

	if (!ref || !node->capture || node->traits & TRAIT_USES_ENTRY)
		return NULL;
	rule->part_count = MAX(rule->part_count, node->capture);
	return &rule->parts[node->capture - 1];
}

/* False if the hit does not have the value. */
static bool add_to_key(struct span_rule *rule, const struct site_program *program, ir_ref ref,
		       uint64_t weight)
{
	const struct ir_node *node = &program->code.nodes[ref];
	struct span_part *part = part_for(rule, program, ref);

	if (part)
		part->weight += weight;
	else if (node->op == IR_CONSTANT)
		rule->seed += weight * node->number;
	return part || node->op == IR_CONSTANT;
}

/* ---- Calls ---- */

static enum span_step step_of_call(const struct flow *flow)
{
	if (flow->role == ROLE_CALL)
		return SPAN_ENTER;
	if (flow->role == ROLE_RETURNED)
		return SPAN_COME_BACK;
	if (flow->role != ROLE_RETURN)
		return SPAN_GO_ON;
	return flow->guard == GUARD_NONE && flow->order >= 0 ? SPAN_RETURN : SPAN_MAY_RETURN;
}

/* In Go a frame is the goroutine and the depth in its stack. */
static bool describe_call(struct span_rule *rule, const struct site *site)
{
	const struct site_spec *spec = &site->spec;
	const struct site_program *program = plan_program(&spec->plan);
	uint64_t depth = weight_for(0, 0);

	rule->step = (uint8_t)step_of_call(&spec->flow);
	rule->seed = return_key_offset(site);
	return spec->kind == SDTRACE_KIND_RETURN && spec->flow.role < ROLE_CALLER &&
	       spec->flow.own_fields &&
	       add_to_key(rule, program, site_own_value(spec, 0), -depth) &&
	       (!spec->flow.moving_stack ||
		(add_to_key(rule, program, site_own_value(spec, 1), weight_for(0, 1)) &&
		 add_to_key(rule, program, site_own_value(spec, 2), depth)));
}

/* ---- Starts and ends ---- */

static bool add_id(struct span_rule *rule, const struct site *site, uint32_t id)
{
	const struct site_program *program = plan_program(&site->spec.plan);

	for (const struct field *field = program->fields;
	     field < program->fields + program->counts.shown; field++) {
		if (span_id_hash(field_name(program, field)) != id)
			continue;
		rule->must_nest |= field->type == SDTRACE_TYPE_STRING &&
				   site->probe->spans.pairing == PAIRS_IN_THREAD;
		return (field->type <= SDTRACE_TYPE_POINTER || field_is_data(field)) &&
		       add_to_key(rule, program, field->value, weight_for(1, id));
	}
	return false;
}

/* To count a start that the host does not see would make an older one look recent. */
static bool is_sure_start(struct span_rule *rule, const struct site_spec *spec)
{
	const struct site_program *program = plan_program(&spec->plan);
	const struct flow *flow = &spec->flow;
	struct span_part *filter = part_for(rule, program, program->counts.filter);

	if (filter)
		filter->is_filter = true;
	return (filter || !program->counts.filter) && !flow->resolver &&
	       flow->guard == GUARD_NONE &&
	       (flow->role == ROLE_HIT || flow->role == ROLE_ENTRY ||
		(flow->role == ROLE_RETURN && flow->is_subject && !flow->copy));
}

/* After tail calls among the functions of a pattern, one record is the end of several spans. */
static bool is_single_end(const struct site *site)
{
	return site->spec.plan.stack.size &&
	       !(site->spec.kind == SDTRACE_KIND_RETURN && probe_is_open_ended(site->probe->spec));
}

static bool describe_pair(struct span_rule *rule, const struct site *site)
{
	const struct span_watch *watch = &site->probe->spans;

	rule->step = watch->is_end ? SPAN_END : SPAN_START;
	rule->seed = weight_for(2, watch->start);
	*(watch->pairing == PAIRS_IN_THREAD ? &rule->thread_weight : &rule->process_weight) =
		weight_for(3, watch->start);
	for (size_t i = 0; i < watch->id_count; i++)
		if (!add_id(rule, site, watch->ids[i]))
			return false;
	return watch->is_end ? is_single_end(site) : is_sure_start(rule, &site->spec);
}

bool span_rules_add(const struct settings *settings, struct site *site)
{
	const struct site_program *program = plan_program(&site->spec.plan);
	const struct span_watch *watch = &site->probe->spans;

	if (!watch->least)
		return true;

	AUTO_FREE struct span_rule *rule =
		calloc(1, sizeof(*rule) + program->counts.captures * sizeof(*rule->parts));

	if (!rule)
		return false;
	rule->quick = watch->least;
	rule->fault_words = (uint16_t)payload_fault_words(program);
	for (size_t i = 0; i < program->counts.captures; i++)
		if (program->code.nodes[program->captures[i]].traits & TRAIT_TEXT)
			rule->parts[i].most_bytes = (uint32_t)settings->string_size;
	if (watch->pairing == PAIRS_BY_FRAME ? describe_call(rule, site)
					     : describe_pair(rule, site))
		site->span_rule = take_pointer(rule);
	return true;
}
