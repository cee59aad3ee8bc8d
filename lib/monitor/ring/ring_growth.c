#include "monitor/ring/ring_growth.h"

#include "monitor/ptrace/inject.h"
#include "monitor/ring/ring_index.h"
#include "monitor/ring/ring_mapping.h"
#include "runtime/ring_writer.h"

#define FIRST_RING (UINT64_C(32) << 10)
#define FIRST_RING_COUNT 4

/* Among this many threads most are idle, so each starts with the smallest ring. */
#define MANY_WRITERS 256

/* Each step costs the thread a stop, so small rings grow fourfold. Larger ones double. */
#define SMALL_RING (UINT64_C(256) << 10)

#define HITS_IN_A_RING 4

static uint64_t first_size(const struct rings *rings)
{
	return MIN(FIRST_RING, rings->region.geometry.ring_size);
}

bool ring_growth_reserve_first(struct rings *rings, struct batch *out)
{
	return pool_reserve_rings(&rings->pool, first_size(rings), FIRST_RING_COUNT, out);
}

static bool move_to(struct rings *rings, struct writer *writer, uint64_t size, bool is_mapped)
{
	struct thread *thread = writer->thread;
	uint64_t held = writer->ring ? pool_view(&rings->pool, writer->ring).control->held : 0;
	uint32_t number = pool_open(&rings->pool, size, is_mapped, thread->process->pid,
				    thread->tid, writer->ring);

	if (!number)
		return false;
	writer->ring = number;
	pool_view(&rings->pool, number).control->held = held;
	if (!ring_index_update(rings, writer))
		monitor_out_of_memory(thread->monitor);
	return true;
}

void ring_growth_give_first(struct rings *rings, struct writer *writer)
{
	pool_collect(&rings->pool);
	if (rings->mapping.header && rings->pool.busy_bytes < FIRST_RING_COUNT * first_size(rings))
		move_to(rings, writer, first_size(rings), true);
}

/* ---- Choosing a size ---- */

static uint64_t size_for(const struct rings *rings, uint64_t least, uint64_t bytes)
{
	while (least < bytes)
		least *= 2;
	return MIN(least, rings->region.geometry.ring_size);
}

static uint64_t starting_size(const struct rings *rings, uint64_t needed)
{
	return size_for(rings,
			rings->writers.count > MANY_WRITERS ? 1U << SMALLEST_RING_LOG2 : FIRST_RING,
			HITS_IN_A_RING * needed);
}

/*
 * Returns 0 if the thread has to do with what it has. Past the budget a thread still gets a ring
 * that holds one hit, unless the budget has gone to closed rings that nobody reads.
 */
static uint64_t next_size(const struct rings *rings, uint64_t present, uint64_t needed)
{
	uint64_t budget = rings->region.geometry.budget;
	uint64_t size = size_for(rings, starting_size(rings, needed),
				 present * (present < SMALL_RING ? 4 : 2));

	if (rings->pool.busy_bytes + size > budget)
		size = present < needed && rings->pool.closed_bytes < budget
			       ? size_for(rings, 1U << SMALLEST_RING_LOG2, needed)
			       : 0;
	return size > present ? size : 0;
}

/* ---- Finding a ring of that size ---- */

/* Breakpoints have no use for a ring in the target. */
static bool may_map(const struct rings *rings, const struct writer *writer)
{
	return !writer->thread->space->limits.no_jumps[0] &&
	       ring_mapping_may_extend(&rings->mapping);
}

static bool move_to_unmapped(struct rings *rings, struct writer *writer, uint64_t size)
{
	struct batch batch;

	if (!pool_has_free(&rings->pool, size, false) &&
	    pool_reserve_rings(&rings->pool, size, 0, &batch))
		pool_add(&rings->pool, &batch, 0);
	return move_to(rings, writer, size, false);
}

/* Takes the largest free ring that the target maps, if there is one that holds a hit. */
static bool move_to_any_mapped(struct rings *rings, struct writer *writer, uint64_t needed)
{
	for (uint64_t size = rings->region.geometry.ring_size; size >= needed; size /= 2)
		if (pool_has_free(&rings->pool, size, true))
			return move_to(rings, writer, size, true);
	return false;
}

/* Returns false if the thread has to map the ring first. */
static bool grow(struct rings *rings, struct writer *writer, uint64_t needed)
{
	struct pooled_ring present =
		writer->ring ? *pool_ring(&rings->pool, writer->ring) : (struct pooled_ring){0};
	uint64_t size = next_size(rings, present.size, needed);

	if (size && move_to(rings, writer, size, true))
		return true;
	if (size && may_map(rings, writer)) {
		writer->wanted_size = size;
		return false;
	}
	if (size && move_to_unmapped(rings, writer,
				     present.is_mapped ? starting_size(rings, needed) : size))
		return true;
	/*
	 * The thread may ask again after a lap of its ring, which shows that the reader is at work.
	 */
	if (present.size) {
		struct ring *control = pool_view(&rings->pool, writer->ring).control;

		control->ask_from = present.size < rings->region.geometry.ring_size
					    ? control->head + present.size
					    : UINT64_MAX;
	}
	return true;
}

static bool map_rings(struct rings *rings, struct writer *writer, struct injection *injection)
{
	struct batch batch;

	if (!pool_reserve_rings(&rings->pool, writer->wanted_size, 0, &batch))
		return false;

	uint64_t address = ring_mapping_extend(&rings->mapping, injection, &batch);

	if (address)
		pool_add(&rings->pool, &batch, address);
	else
		pool_cancel(&rings->pool, &batch);
	return address;
}

bool ring_growth_map(struct thread *thread)
{
	struct rings *rings = &thread->space->rings;
	struct writer *writer = thread->writer;
	struct injection injection = {.space = thread->space, .thread = thread};

	if (!writer ||
	    (!writer->wanted_size && !(writer->lacks_slot && ring_index_may_grow(rings))))
		return false;

	bool is_done = writer->wanted_size ? map_rings(rings, writer, &injection)
					   : ring_index_grow(rings, &injection);

	injection_end(&injection);
	if (writer->wanted_size && is_done)
		is_done = move_to(rings, writer, writer->wanted_size, true);
	writer->wanted_size = 0;
	if (!is_done)
		rings->mapping.refused_at = monotonic_ns();
	/* Rings that cannot grow have to be read more often. */
	store_shared(&rings->region.ledger->room,
		     is_done ? rings->region.geometry.ring_size : first_size(rings));

	return true;
}

/* ---- Writing ---- */

static bool append(const struct rings *rings, const struct writer *writer,
		   const struct hit_records *records)
{
	if (!writer->ring)
		return false;

	struct ring_view ring = pool_view(&rings->pool, writer->ring);

	return !records->size || ring_append(&ring, records->bytes, records->size);
}

/*
 * Whether the thread has asked for a larger ring. It gets one even if the reader has made room
 * since, or else it would stop at each lap.
 */
static bool take_request(const struct rings *rings, const struct writer *writer)
{
	return writer->ring &&
	       __atomic_exchange_n(&pool_view(&rings->pool, writer->ring).control->has_asked, 0,
				   __ATOMIC_RELAXED);
}

/* Whether room will come, if the thread waits for it. */
static bool may_wait(const struct rings *rings, const struct writer *writer, uint64_t needed)
{
	const struct monitor *monitor = writer->thread->monitor;
	int32_t reader = load_shared(&rings->region.header->reader);
	bool fits = writer->ring && needed <= pool_ring(&rings->pool, writer->ring)->size;

	return monitor->settings.lossless && reader != writer->thread->tid &&
	       reader != READER_STUCK &&
	       (fits || (rings->pool.closed_bytes && needed <= rings->region.geometry.ring_size));
}

bool ring_growth_write(struct thread *thread, const struct hit_records *records)
{
	struct rings *rings = &thread->space->rings;
	struct writer *writer = thread->writer;

	if (!writer) {
		rings_count_lost(rings, records->count);
		return true;
	}
	pool_collect(&rings->pool);
	writer->wanted_size = 0;
	if (writer->lacks_slot && ring_index_may_grow(rings))
		return false;

	bool has_asked = take_request(rings, writer);
	uint64_t needed = RECORD_SIZE + (has_asked ? records->most : records->size);

	if (writer->ring && !pool_ring(&rings->pool, writer->ring)->is_mapped &&
	    !move_to_any_mapped(rings, writer, RECORD_SIZE + records->most) &&
	    may_map(rings, writer)) {
		writer->wanted_size = starting_size(rings, RECORD_SIZE + records->most);
		return false;
	}
	if (!has_asked && append(rings, writer, records))
		return true;
	if (!grow(rings, writer, needed))
		return false;
	if (append(rings, writer, records))
		return true;
	if (may_wait(rings, writer, RECORD_SIZE + records->size))
		return false;
	if (writer->ring) {
		struct ring_view ring = pool_view(&rings->pool, writer->ring);

		ring_count_lost(&ring, records->count);
	} else {
		rings_count_lost(rings, records->count);
	}
	return true;
}
