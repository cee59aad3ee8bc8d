/* The order of a trampoline's steps. */
#include "jit/trampoline.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "jit/builder.h"
#include "jit/trampoline_record.h"
#include "jit/trampoline_span.h"
#include "jit/trampoline_syscall.h"
#include "jit/trampoline_value.h"

/* Besides its values, no record needs more code than this, nor does the rest of a trampoline. */
#define CODE_PER_PART ((size_t)4096)

#define MOST_SLOTS 64

const int64_t *runtime_system_calls(size_t *count)
{
	static const int64_t calls[] = {SYS_gettid, SYS_getpid,		SYS_tgkill,
					SYS_futex,  SYS_rt_sigprocmask, SYS_clock_gettime};

	*count = ARRAY_SIZE(calls);
	return calls;
}

const struct system_call *runtime_questions(size_t *count)
{
	static const struct system_call calls[] = {
		{.number = SYS_getuid},
		{.number = SYS_getcpu},
		{.number = SYS_prctl, .arguments = {PR_GET_NAME}},
	};

	*count = ARRAY_SIZE(calls);
	return calls;
}

bool trampoline_sees_thread_pointer(void)
{
	return can_read_thread_pointer();
}

const char *trampoline_why_not(const struct plan *plan)
{
	if (!values_can_be_emitted(plan_program(plan)))
		return "only a stopped thread shows a register that a field needs";
	return values_slots(plan_program(plan)) > MOST_SLOTS
		       ? "an expression nests too deeply for a trampoline"
		       : NULL;
}

size_t trampoline_extra_stack(const struct plan *plan)
{
	return bytes_of_slots(values_slots(plan_program(plan)));
}

size_t trampoline_likely_size(const struct plan *plan)
{
	return (plan->stack.size ? 512 : 128) + values_code_size(plan_program(plan)) / 2;
}

/* Returns the skip that is taken if no probe wants the hit, or 0. */
static size_t emit_filters(struct builder *b)
{
	if (!b->filtered)
		return 0;
	emit_want_all(b);
	for (unsigned int i = 0; i < b->request->probe_count; i++)
		if (probe_is_filtered(b->request, i))
			emit_filter(b, i);
	return emit_skip_if_all_dropped(b);
}

/* Emits the code at `ask`. The doorbell only comes back if the monitor has gone. */
static void emit_asking(struct builder *b)
{
	size_t past = emit_jump_ahead(&b->e);

	b->ask = emit_here(&b->e);
	emit_doorbell(b);
	b->inert[b->inert_count++] = emit_jump_ahead(&b->e);
	emit_land(&b->e, past);
}

static void emit_records(struct builder *b)
{
	for (unsigned int i = 0; i < b->request->probe_count; i++) {
		size_t dropped = probe_is_filtered(b->request, i) ? emit_skip_if_marked(b, i) : 0;

		emit_record(b, i);
		if (dropped)
			emit_land(&b->e, dropped);
	}
}

static void emit_leave(struct builder *b)
{
	bool is_hook = b->request->syscall_hook || b->request->doorbell;

	if (!b->map->marks[MARK_COMMITTED])
		set_mark(b, MARK_COMMITTED);
	b->leave = emit_here(&b->e);
	for (unsigned int i = 0; !b->request->doorbell && i < b->request->probe_count; i++)
		emit_release(b, i);

	size_t active = is_hook && !b->request->doorbell ? emit_jump_ahead(&b->e) : 0;

	while (b->inert_count)
		emit_land(&b->e, b->inert[--b->inert_count]);
	if (is_hook)
		emit_withdrawal(b);
	if (active)
		emit_land(&b->e, active);
	emit_call_note(b);
	emit_restore(b);
	set_mark(b, MARK_RESTORED);
	emit_jump(&b->e, b->request->resume);
}

int trampoline_build(const struct trampoline_request *request, struct bytes *code,
		     struct trampoline_map *map)
{
	struct builder b = {.request = request, .map = map};
	size_t most = request->syscall_hook ? 2 * CODE_PER_PART : CODE_PER_PART;
	uint32_t needs = 0;

	for (size_t i = 0; i < request->probe_count; i++) {
		const struct plan *plan = request->probes[i].plan;
		const struct site_program *program = plan_program(plan);
		size_t slots = values_slots(program);

		b.needed += RECORD_SIZE + payload_max_size(plan, request->string_size);
		b.filtered |= probe_is_filtered(request, i);
		b.slot_count = MAX(b.slot_count, slots);
		needs |= program->counts.needs;
		most += CODE_PER_PART + values_code_size(program);
		if (request->probes[i].span_rule)
			most += span_rule_size(request->probes[i].span_rule);
	}
	b.slot_count += spans_slots(request);
	if (b.needed > INT32_MAX || b.slot_count > MOST_SLOTS ||
	    (needs & NEEDS_RETURN_TABLE && !request->return_table))
		return -ENOTSUP;
	if (!vec_reserve(code, most))
		return -ENOMEM;
	b.e = (struct emitter){code->items + code->count, 0, most, request->runtime_address, false};
	*map = (struct trampoline_map){0};
	emit_enter(&b);
	emit_call_stops(&b);
	emit_signal_call_stops(&b);
	if (request->doorbell) {
		if (!request->probe_count)
			b.inert[b.inert_count++] = emit_skip_if_muted(&b, LINK_MUTES_CHANGE);
		emit_doorbell(&b);
		emit_leave(&b);
	} else if (!request->probe_count) {
		emit_leave(&b);
	} else {
		if (needs & (NEEDS_RETURN_TABLE | NEEDS_ERRNO))
			emit_asking(&b);

		size_t unwanted = emit_filters(&b);

		emit_reserve(&b);
		emit_time(&b);
		emit_records(&b);
		emit_commit(&b);
		set_mark(&b, MARK_COMMITTED);
		emit_span_starts(&b);
		if (unwanted)
			emit_land(&b.e, unwanted);
		emit_leave(&b);
		emit_cold_paths(&b);
	}
	vec_free(&b.open_skips);
	vec_free(&b.page_checks);
	if (b.e.failed)
		return -ENOTSUP;
	map->size = (uint32_t)b.e.size;
	code->count += b.e.size;
	return 0;
}
