#include "monitor/patch/hit.h"

#include <sys/uio.h>

#include "ir/payload.h"
#include "monitor/patch/return_table.h"
#include "monitor/patch/saved_values.h"
#include "monitor/patch/span_steps.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/patch/tail_calls.h"
#include "monitor/patch/thread_values.h"
#include "monitor/process/loader.h"
#include "monitor/process/run_to_loader_done.h"
#include "monitor/resume.h"
#include "monitor/ring/holds.h"
#include "monitor/ring/ring_growth.h"
#include "monitor/ring/ring_setup.h"
#include "monitor/ring/ring_writers.h"

#define ROOM_RETRY (NS_PER_MS / 4)

static uint64_t get_register(void *context, uint16_t number)
{
	struct thread *thread = context;

	return registers_value(thread->tid, &thread->registers, number);
}

/*
 * The read of /proc/PID/mem does not wait for a userfaultfd, whose server may be waiting for us.
 * process_vm_readv() then heeds the protection of pages, so that a page without access is as
 * unreadable here as it is in a trampoline.
 */
static size_t read_allowed(const struct thread *thread, uint64_t address, void *out, size_t size)
{
	ssize_t present = pread(thread->space->proc.memory_fd, out, size, (off_t)address);

	if (present <= 0)
		return 0;

	struct iovec local = {out, (size_t)present},
		     remote = {as_pointer(address), (size_t)present};
	ssize_t allowed = process_vm_readv(thread->tid, &local, 1, &remote, 1, 0);

	if (allowed < 0)
		return errno == EFAULT ? 0 : (size_t)present;
	return (size_t)allowed;
}

/* A trampoline that still took the page for readable would fault on it at every hit. */
static void forget_page(const struct address_space *space, uint64_t address)
{
	const uint64_t nothing = 0;

	if (space->rings.mapping.header && address >> KNOWN_PAGE_SHIFT)
		address_space_write(space, space->rings.link + known_pages_entry(address), &nothing,
				    sizeof(nothing));
}

static size_t read_memory(void *context, uint64_t runtime_address, void *out, size_t size)
{
	const struct thread *thread = context;
	uint64_t address = cpu_untagged(runtime_address);
	size_t count = read_allowed(thread, address, out, size);

	if (count < size)
		forget_page(thread->space, address + count);
	return count;
}

/*
 * A copy of the stack ends at its top, or sooner if the copies of all the sites here would not fit
 * a ring.
 */
static uint64_t stack_end(struct thread *thread, const struct patch_point *point)
{
	uint64_t sp = registers_sp(&thread->registers);
	uint64_t size = thread->monitor->settings.ring_size / 4 * 3 / point->site_count;

	size = MIN(size, thread->space->program.stack_start - sp);
	return sp + MIN(size, registers_thread_pointer(&thread->registers) - sp);
}

static enum return_state look_up(void *context, uint64_t key)
{
	const struct thread *thread = context;

	return return_table_state(thread->space, key);
}

/* Whether the site is at a tail call that has to wait for a site at its return address. */
static bool must_wait(const struct site *site, const struct capture_source *source, uint64_t *key)
{
	const struct site_program *program = plan_program(&site->spec.plan);
	AUTO_EVALUATION struct evaluation evaluation = {program, .hit = source};

	if (!(program->counts.needs & NEEDS_RETURN_TABLE))
		return false;

	ir_ref ref = site_own_value(&site->spec, site->spec.flow.own_fields - 1U);
	const struct ir_node *node = &program->code.nodes[ref];
	struct ir_value state = evaluate(&evaluation, ref);

	if (state.fault || state.word != RETURN_UNKNOWN)
		return false;
	if (node->op == IR_SELECT)
		node = &program->code.nodes[node->operands[2]];
	*key = evaluate(&evaluation, node->operands[0]).word;
	return true;
}

/* A trampoline has the thread's ids from its ring, and without one would come here at each hit. */
static bool filter_reads_ids(const struct site_program *program)
{
	return program->code.nodes[program->counts.filter].traits & TRAIT_READS_IDS;
}

/* A start is counted only once its record is written, since the hit may have to be repeated. */
struct span_starts {
	struct span_start {
		const struct span_rule *rule;
		uint64_t key;
	} * items;
	size_t count;
	size_t capacity;
};

/* Fills in a record that has its time. Without memory a start goes uncounted, which is safe. */
static void capture(struct thread *thread, const struct site *site,
		    const struct capture_source *source, struct record *record,
		    struct span_starts *starts)
{
	const struct plan *plan = &site->spec.plan;
	const struct span_rule *rule = site->span_rule;
	uint64_t *payload = record->payload;
	size_t size = payload_capture_values(
		plan_program(plan), thread->monitor->settings.string_size, source, payload);
	uint64_t key = rule ? span_key(rule, payload, payload + size / sizeof(*payload)) : 0;
	bool is_quick = false;

	if (rule && rule->step == SPAN_START)
		(void)!vec_push(starts, (struct span_start){rule, key});
	else if (rule)
		is_quick = span_steps_take(thread, rule, key, record->ticks);
	record->size = RECORD_SIZE +
		       (uint32_t)payload_add_stack(&plan->stack, source, is_quick, payload, size);
}

/* With `only_waiting`, this writes just the records that tell the reader when such a wait began. */
static bool write_records(struct thread *thread, const struct patch_point *point,
			  const struct capture_source *source, bool only_waiting)
{
	struct address_space *space = thread->space;
	struct monitor *monitor = space->monitor;
	struct bytes *records = &monitor->scratch;
	uint64_t ticks = host_ticks(&monitor->host);
	uint64_t key;
	uint32_t count = 0;
	size_t most = 0;
	bool needs_ring = false;
	AUTO_VEC struct span_starts starts = {0};

	records->count = 0;
	for (uint32_t i = 0; i < point->site_count; i++) {
		const struct site *site = armed_sites_of(&space->armed, point)[i];

		most += site->record_size;
		needs_ring |= site->may_drop && filter_reads_ids(site->spec.plan.program);
		if ((only_waiting && !must_wait(site, source, &key)) ||
		    (site->may_drop &&
		     filter_drops(site->spec.plan.program, monitor->settings.string_size, source)))
			continue;
		count++;
		if (!vec_reserve(records, site->record_size)) {
			rings_count_lost(&space->rings, point->site_count);
			return true;
		}

		struct record *record = (struct record *)(records->items + records->count);

		*record = (struct record){.id = site->id, .ticks = ticks};
		capture(thread, site, source, record, &starts);
		records->count += record->size;
	}
	if ((count || needs_ring) &&
	    !ring_growth_write(thread,
			       &(struct hit_records){records->items, records->count, most, count}))
		return false;
	vec_each(start, &starts)
		span_steps_take(thread, start->rule, start->key, ticks);
	return true;
}

static bool record_or_wait(struct thread *thread, const struct patch_point *point)
{
	struct address_space *space = thread->space;
	struct capture_source source = {get_register,
					read_memory,
					thread,
					point->load_bias,
					registers_thread_pointer(&thread->registers),
					space->monitor->settings.stacks ? stack_end(thread, point)
									: 0,
					.look_up = look_up,
					.thread_value = thread_value,
					.save = saved_values_save,
					.find_saved = saved_values_find};
	uint64_t key;

	holds_on_hit(thread, point->address);
	for (uint32_t i = 0; i < point->site_count; i++) {
		const struct site *site = armed_sites_of(&space->armed, point)[i];

		if (must_wait(site, &source, &key)) {
			if (write_records(thread, point, &source, true))
				tail_calls_learn(space, point->address, site, key);
			return false;
		}
	}
	if (!write_records(thread, point, &source, false))
		return false;
	for (uint32_t i = 0; i < point->site_count; i++)
		saved_values_release(
			plan_program(&armed_sites_of(&space->armed, point)[i]->spec.plan), &source);
	return true;
}

bool hit_record(struct thread *thread, const struct patch_point *point)
{
	bool wanted = point->site_count && !thread->process->muted;

	/* The thread may have rung the doorbell because its thread pointer has changed. */
	rings_update_thread(thread);
	if (wanted && rings_end_delay(thread->space))
		return false;
	if (wanted && thread->space->rings.id && !record_or_wait(thread, point))
		return false;
	if (point->is_loader_hook && loader_on_hook(thread))
		run_to_loader_on_done(thread);
	else if (point->syscall_site && !loader_on_call_hook(thread, point))
		rings_before_call(thread->space, syscall_hooks_on_hit(thread, point));
	return true;
}

void hit_postpone(struct thread *thread)
{
	if (!thread_is_at_rest(thread))
		return;
	thread_flush_registers(thread);
	holds_count_stop(thread);
	if (ring_growth_map(thread)) {
		rings_update_thread(thread);
		thread_resume(thread, 0);
		return;
	}
	thread_set_state(thread, THREAD_PARKED);
	thread->wake_at = monotonic_ns() + ROOM_RETRY;
	monitor_wake_at(thread->monitor, thread->wake_at);
}
