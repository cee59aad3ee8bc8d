#include "monitor/ring/ring_index.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/ring/ring_mapping.h"
#include "proc/status.h"
#include "runtime/table.h"

#define GROWTH_BITS 2

/* If keys still collide in an index this sparse, a larger one is not the cure. */
#define MOST_SLOTS_PER_THREAD 32

static size_t slot_count(unsigned int bits)
{
	return ((size_t)1 << bits) + INDEX_WINDOW;
}

static size_t first_position(const struct ring_index *index, uint64_t key)
{
	return table_first_position(key, index->bits);
}

static struct slot *slot_of(const struct rings *rings, const struct writer *writer)
{
	return (struct slot *)region_at(&rings->region, rings->index.offset) + (writer->slot - 1);
}

static void show_sole_slot(const struct rings *rings)
{
	const struct ring_index *index = &rings->index;
	const struct writer *sole = index->running == 1 ? as_pointer(index->running_sum) : NULL;

	store_shared(&rings->region.header->sole_slot,
		     sole && sole->slot
			     ? index->runtime_address + (sole->slot - 1) * sizeof(struct slot)
			     : 0);
}

static void show_index(const struct rings *rings)
{
	store_shared(&rings->region.header->index,
		     table_handle(rings->index.runtime_address, rings->index.bits));
	show_sole_slot(rings);
}

bool ring_index_begin(struct rings *rings)
{
	rings->index = (struct ring_index){
		.offset = REGION_HEADER_OFFSET + offsetof(struct region_header, first_index),
		.runtime_address =
			rings->mapping.header + offsetof(struct region_header, first_index),
		.bits = FIRST_INDEX_BITS,
		.owners = calloc(slot_count(FIRST_INDEX_BITS), sizeof(struct writer *)),
	};
	show_index(rings);
	return rings->index.owners;
}

/* ---- Slots ---- */

/* The slot stays the writer's, since its thread may be about to read the rest of it. */
static void clear_key(const struct rings *rings, struct writer *writer)
{
	store_shared(&slot_of(rings, writer)->key, 0);
	writer->key = 0;
}

static void give_up_slot(struct rings *rings, struct writer *writer)
{
	if (writer->slot) {
		clear_key(rings, writer);
		rings->index.owners[writer->slot - 1] = NULL;
	}
	writer->slot = 0;
	writer->lacks_slot = false;
}

static void fill_slot(const struct rings *rings, const struct writer *writer)
{
	struct slot *slot = slot_of(rings, writer);

	if (writer->thread->process->muted) {
		*slot = (struct slot){.ring = rings->link + LINK_SINK};
	} else {
		const struct pooled_ring *ring = pool_ring(&rings->pool, writer->ring);

		*slot = (struct slot){.ring = ring->target_bias + ring->control,
				      .data = ring->target_bias + ring->data,
				      .mask = ring->size - sizeof(uint64_t)};
	}
	store_shared(&slot->key, writer->key);
}

static void take_slot(struct rings *rings, struct writer *writer, uint64_t key)
{
	struct writer **owners = rings->index.owners;
	size_t first = first_position(&rings->index, key), position = first;

	while (position < first + INDEX_WINDOW && owners[position])
		position++;
	writer->lacks_slot = position == first + INDEX_WINDOW;
	if (writer->lacks_slot)
		return;
	owners[position] = writer;
	writer->slot = position + 1;
	writer->key = key;
	fill_slot(rings, writer);
}

/* ---- Keys ---- */

static size_t sharers(const struct ring_index *index, uint64_t thread_pointer)
{
	size_t count;

	return map_get_index(&index->sharers, thread_pointer, &count) ? count : 0;
}

static bool uncount(struct ring_index *index, struct writer *writer)
{
	if (!writer->is_counted)
		return true;

	size_t others = sharers(index, writer->thread_pointer) - 1;

	writer->is_counted = false;
	index->running--;
	index->running_sum -= (uintptr_t)writer;
	map_remove(&index->sharers, writer->thread_pointer);
	return !others || map_put_index(&index->sharers, writer->thread_pointer, others);
}

/* A thread pointer only serves as a key while no other thread that can run has the same one. */
static bool count(struct rings *rings, struct writer *writer)
{
	struct ring_index *index = &rings->index;
	uint64_t pointer = writer->thread->thread_pointer;
	size_t first = first_position(index, ~pointer);

	for (size_t i = first; i < first + INDEX_WINDOW; i++)
		if (index->owners[i] && index->owners[i] != writer &&
		    index->owners[i]->key == ~pointer)
			clear_key(rings, index->owners[i]);
	if (!map_put_index(&index->sharers, pointer, sharers(index, pointer) + 1))
		return false;
	writer->is_counted = true;
	writer->thread_pointer = pointer;
	index->running++;
	index->running_sum += (uintptr_t)writer;
	return true;
}

static uint64_t key_for(const struct ring_index *index, struct writer *writer)
{
	const struct thread *thread = writer->thread;
	struct status status = {.own_tid = thread->tid};

	if (sharers(index, writer->thread_pointer) == 1)
		return ~writer->thread_pointer;
	if (!writer->own_tid && process_has_other_ids(thread->process))
		status_read(thread->tid, &status, NULL);
	if (!writer->own_tid)
		writer->own_tid = status.own_tid;
	return (uint64_t)writer->own_tid;
}

static bool can_run(const struct thread *thread)
{
	return !thread->is_worker && thread->state != THREAD_VFORKING &&
	       thread->state != THREAD_AWAY && thread->state != THREAD_EXITING;
}

static bool can_write(const struct rings *rings, const struct writer *writer)
{
	return writer->thread->process->muted ||
	       (writer->ring && pool_ring(&rings->pool, writer->ring)->is_mapped);
}

bool ring_index_update(struct rings *rings, struct writer *writer)
{
	const struct thread *thread = writer->thread;
	struct ring_index *index = &rings->index;
	bool ok = true;

	if (!index->owners)
		return true;
	if (!can_run(thread) || writer->thread_pointer != thread->thread_pointer)
		ok = uncount(index, writer);
	if (can_run(thread) && !writer->is_counted)
		ok &= count(rings, writer);
	if (thread->state != THREAD_RUNNING && thread->state != THREAD_NEW) {
		give_up_slot(rings, writer);
		if (writer->is_counted && can_write(rings, writer))
			take_slot(rings, writer, key_for(index, writer));
	}
	show_sole_slot(rings);
	return ok;
}

void ring_index_remove(struct rings *rings, struct writer *writer)
{
	if (!rings->index.owners)
		return;
	if (!uncount(&rings->index, writer))
		monitor_out_of_memory(writer->thread->monitor);
	give_up_slot(rings, writer);
	show_sole_slot(rings);
}

/* ---- Growing ---- */

bool ring_index_may_grow(const struct rings *rings)
{
	return slot_count(rings->index.bits) < MOST_SLOTS_PER_THREAD * rings->index.running &&
	       ring_mapping_may_extend(&rings->mapping);
}

bool ring_index_grow(struct rings *rings, struct injection *injection)
{
	struct ring_index *index = &rings->index;
	unsigned int bits = index->bits + GROWTH_BITS;
	AUTO_FREE struct writer **owners = calloc(slot_count(bits), sizeof(struct writer *));
	struct batch batch;

	if (!owners || !pool_reserve(&rings->pool, slot_count(bits) * sizeof(struct slot), &batch))
		return false;

	uint64_t address = pool_allocate(&rings->pool, batch.offset, batch.size)
				   ? ring_mapping_extend(&rings->mapping, injection, &batch)
				   : 0;

	if (!address) {
		pool_cancel(&rings->pool, &batch);
		return false;
	}
	INJECT(injection, NULL, mprotect, address, batch.size, PROT_READ);
	free(index->owners);
	index->owners = take_pointer(owners);
	index->offset = batch.offset;
	index->runtime_address = address;
	index->bits = bits;
	vec_each(each, &rings->writers) {
		struct writer *writer = *each;
		uint64_t key = writer->key;

		writer->slot = writer->key = 0;
		if (key)
			take_slot(rings, writer, key);
	}
	show_index(rings);
	return true;
}

void ring_index_free(struct ring_index *index)
{
	free(index->owners);
	map_free(&index->sharers);
	*index = (struct ring_index){0};
}
