/* The order of a trampoline's steps. */
#include "jit/trampoline.h"

#include <sys/syscall.h>

#include "jit/builder.h"
#include "jit/trampoline_filter.h"
#include "jit/trampoline_record.h"
#include "jit/trampoline_syscall.h"

/* No field needs more code than this, nor does the rest of a trampoline. */
#define CODE_PER_FIELD ((size_t)4096)

const int64_t *runtime_system_calls(size_t *count)
{
	static const int64_t calls[] = {SYS_gettid, SYS_getpid,		SYS_tgkill,
					SYS_futex,  SYS_rt_sigprocmask, SYS_clock_gettime};

	*count = ARRAY_SIZE(calls);
	return calls;
}

bool trampoline_sees_thread_pointer(void)
{
	return can_read_thread_pointer();
}

static bool can_fetch(const struct fetch *fetch)
{
	return (fetch->base == FETCH_NO_REGISTER || can_fetch_register(fetch->base)) &&
	       (fetch->index == FETCH_NO_REGISTER || can_fetch_register(fetch->index)) &&
	       (!fetch->add_thread_pointer || trampoline_sees_thread_pointer());
}

bool trampoline_can_fetch(const struct plan *plan)
{
	for (size_t i = 0; i < plan->field_count; i++) {
		const struct field *field = &plan->fields[i];

		if (!field->unavailable && !field->is_own &&
		    (!can_fetch(&field->value) ||
		     (field->has_length && !can_fetch(&field->length))))
			return false;
	}
	return true;
}

static bool is_filtered(const struct trampoline_request *request, size_t probe)
{
	return probe < FILTERED_PROBES && request->probes[probe].filter;
}

static void emit_filters(struct builder *b)
{
	const struct trampoline_request *request = b->request;

	if (!b->filtered)
		return;
	emit_want_all(b);
	for (unsigned int i = 0; i < request->probe_count; i++)
		if (is_filtered(request, i))
			emit_filter(b, &request->probes[i], i);
	b->inert[b->inert_count++] = emit_skip_if_all_dropped(b);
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
		size_t dropped = is_filtered(b->request, i) ? emit_skip_if_dropped(b, i) : 0;

		emit_record(b, &b->request->probes[i]);
		if (dropped)
			emit_land(&b->e, dropped);
	}
}

static void emit_leave(struct builder *b)
{
	bool is_hook = b->request->syscall_hook || b->request->doorbell;

	set_mark(b, MARK_COMMITTED);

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
	size_t most = request->syscall_hook ? 2 * CODE_PER_FIELD : CODE_PER_FIELD;
	bool looks_up = false;

	for (size_t i = 0; i < request->probe_count; i++) {
		const struct plan *plan = request->probes[i].plan;

		b.needed += RECORD_SIZE + payload_max_size(plan, request->string_size);
		b.filtered |= is_filtered(request, i);
		looks_up |= plan_has_return_key(plan);
		most += (plan->field_count + 1) * CODE_PER_FIELD;
		if (is_filtered(request, i))
			most += request->probes[i].filter->test_count * CODE_PER_FIELD;
	}
	if (b.needed > INT32_MAX || (looks_up && !request->return_table))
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
		if (looks_up)
			emit_asking(&b);
		emit_filters(&b);
		emit_reserve(&b);
		emit_time(&b);
		emit_records(&b);
		emit_commit(&b);
		emit_leave(&b);
		emit_cold_paths(&b);
	}
	if (b.e.failed)
		return -ENOTSUP;
	map->size = (uint32_t)b.e.size;
	code->count += b.e.size;
	return 0;
}
