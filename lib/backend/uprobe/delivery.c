#include "backend/uprobe/delivery.h"

#include "arch/uprobe.h"
#include "ir/payload.h"

/* Small rounds keep a record in the cache from here to its decoding. */
#define ROUND_SIZE (OWN_RING_SIZE / 4)

struct round {
	struct delivery *delivery;
	uint64_t thread; /* the thread that the reader ascribes the next record to */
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

static bool thread_value(void *context, enum ir_context which, uint64_t *out, char comm[COMM_SIZE])
{
	const struct snapshot *snapshot = context;
	const struct perf_record *sample = snapshot->sample;

	if (which == CONTEXT_COMM && snapshot->comm_place >> 16) {
		memcpy(comm, snapshot->comm, COMM_SIZE);
		return true;
	}
	*out = (uint64_t)(which == CONTEXT_CPU	 ? sample->ring->cpu
			  : which == CONTEXT_PID ? sample->pid
						 : sample->tid);
	return which == CONTEXT_CPU || which == CONTEXT_PID || which == CONTEXT_TID;
}

/*
 * records[1] is the record to write. records[0] is spare, for a RECORD_THREAD if the thread
 * changes.
 */
static bool write_record(struct round *round, struct record *records, pid_t pid, pid_t tid)
{
	uint64_t thread = RECORD_THREAD_IDS(pid, tid);
	struct record *first = thread == round->thread ? records + 1 : records;
	size_t size = records[1].size + (first == records ? RECORD_SIZE : 0);

	records[0] = (struct record){RECORD_THREAD, RECORD_SIZE, thread};
	if (round->written > ROUND_SIZE ||
	    !session_write_records(&round->delivery->session->state, first, size))
		return false;
	round->thread = thread;
	round->written += size;
	return true;
}

/* Which threads have lost records is not known. `total` counts from the ring's start. */
static bool report_loss(struct round *round, struct perf_ring *ring, uint64_t total)
{
	struct delivery *delivery = round->delivery;
	uint64_t lost = total > ring->lost_reported ? total - ring->lost_reported : 0;
	uint64_t words[2 * RECORD_SIZE / 8];
	struct record *records = (struct record *)words;

	if (lost && ring->kind == RING_OF_SIDEBAND) {
		sideband_recover(delivery->sideband);
	} else if (lost) {
		records[1] = (struct record){RECORD_DROPPED, RECORD_SIZE, lost};
		if (!write_record(round, records, 0, 0))
			return false;
		delivery->has_lost = true;
	}
	ring->lost_reported += lost;
	return true;
}

static bool is_traced(struct delivery *delivery, pid_t pid)
{
	const struct session *session = delivery->session;

	if (session->all_processes ||
	    (delivery->source->ops->is_inherited && session->settings.follow) ||
	    process_tracker_find(delivery->tracker, pid))
		return true;
	delivery->has_dropped_samples = true;
	return false;
}

static bool take_sample(struct round *round, const struct event *event,
			const struct perf_record *sample)
{
	struct delivery *delivery = round->delivery;
	size_t string_size = delivery->session->settings.string_size;
	struct snapshot snapshot;

	snapshot.sample = sample;
	snapshot.comm_place = 0;
	if (!is_traced(delivery, sample->pid))
		return true;
	if (!delivery->source->ops->read(delivery->source, event, sample, &snapshot)) {
		delivery->session->state.incomplete = true;
		return true;
	}

	const struct uprobe *uprobe = snapshot.uprobe;
	const struct site_spec *spec = uprobe->spec;
	struct capture_source source = {
		.get_register = get_register,
		.read = read_memory,
		.context = &snapshot,
		.thread_value = thread_value,
		.load_bias = snapshot.pc - uprobe->shift - spec->link_address,
	};

	/* An entry that was refused along with its loop may be in the kernel already. */
	if (uprobe->site->probe->raise_only || uprobe_is_refused(uprobe)) {
		delivery->has_dropped_samples = true;
		return true;
	}
	mapping_recorder_on_hit(delivery->recorder, sample, &snapshot);
	if (!vec_reserve(&delivery->record,
			 2 * (size_t)RECORD_SIZE + payload_max_size(&spec->plan, string_size))) {
		delivery->session->state.incomplete = true;
		return true;
	}

	struct record *records = (struct record *)delivery->record.items;
	size_t size = payload_capture(&spec->plan, string_size, &source, records[1].payload);

	records[1] = (struct record){uprobe->id, (uint32_t)(RECORD_SIZE + size),
				     ticks_at(delivery->clock, sample->time)};
	return write_record(round, records, sample->pid, sample->tid);
}

/* Returns false if the session has no room for the record now. */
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

	const struct event *event = perf_fds_event_of(round->delivery->fds, record);

	if (!event)
		return true;
	if (event->ring_kind == RING_OF_HITS)
		return record->type != PERF_RECORD_SAMPLE || take_sample(round, event, record);
	sideband_take(round->delivery->sideband, record);
	return true;
}

/* The kernel reports a loss along with the ring's next record, so an idle ring has to be asked. */
static bool tally(struct round *round, struct perf_ring *ring)
{
	struct delivery *delivery = round->delivery;

	if (likely(!ring->may_have_lost) || !perf_ring_is_empty(ring))
		return true;

	uint64_t total = perf_fds_count_lost(delivery->fds, ring);

	/* Records that came meanwhile may lie before the gap. */
	if (!perf_ring_is_empty(ring))
		return true;
	if (!report_loss(round, ring, total))
		return false;
	ring->may_have_lost = false;
	delivery->session->state.incomplete |= !delivery->fds->has_lost_counts;
	return true;
}

static bool drain(struct round *round)
{
	struct perf_rings *rings = round->delivery->rings;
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

bool delivery_run(struct delivery *delivery)
{
	struct round round = {delivery, .thread = UINT64_MAX};

	ticks_refresh(delivery->clock);
	process_tracker_poll(delivery->tracker);

	bool drained = drain(&round);

	/* A child that has only now turned up may have ended before its parent. */
	if (drained && delivery->tracker->ending.count && process_tracker_poll(delivery->tracker))
		drained = drain(&round);
	if (drained) {
		process_tracker_report_exits(delivery->tracker, delivery->rings->until);
		perf_fds_expire(delivery->fds, delivery->rings->until);
	} else if (round.time) {
		delivery->session->state.complete_until = ticks_at(delivery->clock, round.time);
	}
	delivery->session->state.lost_is_bound |=
		delivery->has_lost &&
		(delivery->has_dropped_samples || delivery->fds->has_dropped_copies);
	return drained;
}

void delivery_free(struct delivery *delivery)
{
	vec_free(&delivery->record);
}
