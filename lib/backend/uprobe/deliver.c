#include "backend/uprobe/deliver.h"

#include "arch/uprobe.h"
#include "backend/uprobe/moves.h"
#include "backend/uprobe/perf_fds.h"
#include "backend/uprobe/placements.h"
#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/ticks.h"
#include "ir/payload.h"

/* Small rounds keep a record in the cache from here to its decoding. */
#define ROUND_SIZE (OWN_FEED_SIZE / 4)

struct round {
	struct kernel *kernel;
	uint64_t thread; /* that the reader takes the next record to be from */
	size_t written;
	uint64_t time; /* of the latest record that was taken */
};

static uint64_t get_register(void *context, uint16_t number)
{
	const struct snapshot *snapshot = context;

	if (number == uprobe_pc()->dwarf)
		return snapshot->pc - snapshot->uprobe->shift;
	return snapshot->registers[uprobe_register(number)->sample_bit];
}

static size_t read_memory(void *context, uint64_t runtime_address, void *out, size_t size)
{
	const struct snapshot *snapshot = context;
	size_t most = 0;

	for (size_t i = 0; i < snapshot->piece_count && most < size; i++) {
		const struct piece *piece = &snapshot->pieces[i];
		uint64_t skip = runtime_address - piece->runtime_address;

		if (skip < piece->size && piece->size - skip > most) {
			most = MIN(piece->size - skip, size);
			memcpy(out, piece->bytes + skip, most);
		}
	}
	return most;
}

/* `records` is a free record, for a change of thread, and then the one to write. */
static bool write_record(struct round *round, struct record *records, pid_t pid, pid_t tid)
{
	uint64_t thread = RECORD_THREAD_IDS(pid, tid);
	struct record *first = thread == round->thread ? records + 1 : records;
	size_t size = records[1].size + (first == records ? RECORD_SIZE : 0);

	records[0] = (struct record){RECORD_THREAD, RECORD_SIZE, thread};
	if (round->written > ROUND_SIZE || !feed_write(&round->kernel->session->state, first, size))
		return false;
	round->thread = thread;
	round->written += size;
	return true;
}

/* Which threads lost them is not known. `total` counts from the ring's start. */
static bool report_loss(struct round *round, struct perf_ring *ring, uint64_t total)
{
	struct kernel *kernel = round->kernel;
	uint64_t lost = total > ring->lost_reported ? total - ring->lost_reported : 0;
	uint64_t words[2 * RECORD_SIZE / 8];
	struct record *records = (struct record *)words;

	if (lost && ring->kind == RING_OF_NEWS) {
		family_recover(kernel);
	} else if (lost) {
		records[1] = (struct record){RECORD_DROPPED, RECORD_SIZE, lost};
		if (!write_record(round, records, 0, 0))
			return false;
		kernel->has_lost = true;
	}
	ring->lost_reported += lost;
	return true;
}

static bool is_traced(struct kernel *kernel, pid_t pid)
{
	const struct session *session = kernel->session;

	if (session->all_processes ||
	    (kernel->interface->is_inherited && session->settings.follow) ||
	    map_get(&kernel->processes, (uint64_t)pid))
		return true;
	kernel->loss_is_a_bound = true;
	return false;
}

static bool take_sample(struct round *round, const struct event *event,
			const struct perf_record *sample)
{
	struct kernel *kernel = round->kernel;
	size_t string_size = kernel->session->settings.string_size;
	struct snapshot snapshot;

	if (!is_traced(kernel, sample->pid))
		return true;
	if (!kernel->interface->read(kernel, event, sample, &snapshot)) {
		kernel->session->state.incomplete = true;
		return true;
	}

	const struct uprobe *uprobe = snapshot.uprobe;
	const struct site_spec *site = &uprobe->known->site;
	struct capture_source source = {
		.get_register = get_register,
		.read = read_memory,
		.context = &snapshot,
		.load_bias = snapshot.pc - uprobe->shift - site->link_address,
	};

	if (uprobe->known->probe->raise_only) {
		kernel->loss_is_a_bound = true;
		return true;
	}
	placements_on_hit(kernel, sample, &snapshot);
	if (!vec_reserve(&kernel->record,
			 2 * (size_t)RECORD_SIZE + payload_max_size(&site->plan, string_size))) {
		kernel->session->state.incomplete = true;
		return true;
	}

	struct record *records = (struct record *)kernel->record.items;
	size_t size = payload_capture(&site->plan, string_size, &source, records[1].payload);

	records[1] = (struct record){uprobe->id, (uint32_t)(RECORD_SIZE + size),
				     ticks_at(kernel, sample->time)};
	return write_record(round, records, sample->pid, sample->tid);
}

/* False if there is no room for it now. */
static bool take(struct round *round, const struct perf_record *record)
{
	struct perf_ring *ring = record->ring;

	if (unlikely(record->type == PERF_RECORD_LOST)) {
		const uint64_t *id_and_count = record->body;

		if (!report_loss(round, ring, ring->lost_in_records + id_and_count[1]))
			return false;
		ring->lost_in_records += id_and_count[1];
		return true;
	}

	const struct event *event = taps_event_of(round->kernel, record);

	if (!event)
		return true;
	if (record->type != PERF_RECORD_SAMPLE)
		family_take(round->kernel, record);
	else if (event->ring_kind == RING_OF_NEWS)
		moves_take(round->kernel, record);
	else
		return take_sample(round, event, record);
	return true;
}

/* The kernel reports a loss along with the ring's next record, so before a silence, ask. */
static bool tally(struct round *round, struct perf_ring *ring)
{
	struct kernel *kernel = round->kernel;

	if (likely(!ring->may_have_lost) || !perf_ring_is_empty(ring))
		return true;

	uint64_t total = taps_count_lost(kernel, ring);

	/* Records that came meanwhile may lie before the gap. */
	if (!perf_ring_is_empty(ring))
		return true;
	if (!report_loss(round, ring, total))
		return false;
	ring->may_have_lost = false;
	kernel->session->state.incomplete |= !kernel->has_lost_counts;
	return true;
}

static bool drain(struct round *round)
{
	struct perf_rings *rings = &round->kernel->rings;
	struct perf_record record;
	bool has_room = true;

	perf_rings_begin(rings);
	while (has_room && perf_rings_peek(rings, &record) && (has_room = take(round, &record))) {
		round->time = MAX(round->time, record.time);
		perf_rings_skip(rings);
		if (record.ring->tail == record.ring->head)
			has_room = tally(round, record.ring);
	}
	perf_rings_end(rings);
	vec_each(ring, &rings->all)
		has_room = has_room && tally(round, ring);
	return has_room;
}

bool deliver(struct kernel *kernel)
{
	struct round round = {kernel, .thread = UINT64_MAX};

	ticks_refresh(kernel);
	family_watch(kernel);

	bool drained = drain(&round);

	/* A child that has only now turned up may have ended before its parent. */
	if (drained && kernel->ending.count && family_watch(kernel))
		drained = drain(&round);
	if (drained) {
		family_report_exits(kernel, kernel->rings.until);
		taps_expire(kernel, kernel->rings.until);
	} else if (round.time) {
		kernel->session->state.complete_until = ticks_at(kernel, round.time);
	}
	kernel->session->state.incomplete |= kernel->has_lost && kernel->loss_is_a_bound;
	return drained;
}
