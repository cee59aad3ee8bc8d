#include "shm/ring_pool.h"

#include <fcntl.h>

/* Each batch costs the target a system call, so small rings are made several at a time. */
#define LARGEST_BATCH (UINT64_C(1) << 20)

void pool_init(struct pool *pool, struct region *region, int fd)
{
	*pool = (struct pool){.region = region, .fd = fd, .end = region_header_end()};
}

bool pool_reserve(struct pool *pool, uint64_t size, struct batch *out)
{
	*out = (struct batch){.offset = pool->end, .size = align_up(size, page_size())};
	if (!region_extend(pool->region, out->offset + out->size))
		return false;
	pool->end += out->size;
	return true;
}

static uint64_t size_of_controls(uint32_t count)
{
	return align_up(count * sizeof(struct ring), page_size());
}

bool pool_reserve_rings(struct pool *pool, uint64_t ring_size, uint32_t count, struct batch *out)
{
	if (!count) {
		uint64_t made = pool->made[__builtin_ctzll(ring_size)];

		count = (uint32_t)MAX(MIN(made, LARGEST_BATCH / ring_size), 1);
	}
	count = MIN(count, REGION_MAX_RINGS - (uint32_t)pool->rings.count);
	if (!count || !vec_reserve(&pool->rings, count) ||
	    !pool_reserve(pool, size_of_controls(count) + count * ring_size, out))
		return false;
	out->ring_size = ring_size;
	out->count = count;
	return true;
}

void pool_cancel(struct pool *pool, const struct batch *batch)
{
	pool->end = batch->offset;
}

bool pool_allocate(const struct pool *pool, uint64_t offset, uint64_t size)
{
	return pool->fd < 0 ||
	       TEMP_FAILURE_RETRY(fallocate(pool->fd, 0, (off_t)offset, (off_t)size)) == 0;
}

static struct ledger_entry *entry_of(const struct pool *pool, uint32_t number)
{
	return &pool->region->ledger->entries[number - 1];
}

static void push_free(struct pool *pool, uint32_t number)
{
	struct pooled_ring *ring = &pool->rings.items[number - 1];
	uint32_t *list = &pool->free[ring->is_mapped][__builtin_ctzll(ring->size)];

	ring->next = *list;
	*list = number;
}

void pool_add(struct pool *pool, const struct batch *batch, uint64_t target_address)
{
	struct ledger *ledger = pool->region->ledger;

	for (uint32_t i = 0; i < batch->count; i++)
		pool->rings.items[pool->rings.count++] = (struct pooled_ring){
			.control = batch->offset + i * sizeof(struct ring),
			.data = batch->offset + size_of_controls(batch->count) +
				i * batch->ring_size,
			.size = batch->ring_size,
			.target_bias = target_address - batch->offset,
			.is_mapped = target_address != 0,
		};
	for (uint32_t i = 0; i < batch->count; i++)
		push_free(pool, (uint32_t)pool->rings.count - i);
	pool->made[__builtin_ctzll(batch->ring_size)] += batch->count;
	store_shared(&ledger->size, pool->end);
	store_shared(&ledger->ring_count, (uint32_t)pool->rings.count);
}

/* The reader frees rings in much the order in which they were closed. */
void pool_collect(struct pool *pool)
{
	for (uint32_t number; (number = pool->first_closed) &&
			      load_shared(&entry_of(pool, number)->state) == RING_FREE;) {
		const struct pooled_ring *ring = pool_ring(pool, number);

		pool->first_closed = ring->next;
		pool->busy_bytes -= ring->size;
		pool->closed_bytes -= ring->size;
		push_free(pool, number);
	}
}

struct ring_view pool_view(const struct pool *pool, uint32_t number)
{
	const struct pooled_ring *ring = pool_ring(pool, number);

	return (struct ring_view){region_at(pool->region, ring->control),
				  region_at(pool->region, ring->data), ring->size};
}

uint32_t pool_open(struct pool *pool, uint64_t ring_size, bool is_mapped, pid_t pid, pid_t tid,
		   uint32_t predecessor)
{
	uint8_t size_log2 = (uint8_t)__builtin_ctzll(ring_size);
	uint32_t number = pool->free[is_mapped][size_log2];

	if (!number || !pool_allocate(pool, pool_ring(pool, number)->data, ring_size))
		return 0;

	const struct pooled_ring *ring = pool_ring(pool, number);
	struct ledger_entry *entry = entry_of(pool, number);
	bool is_largest = ring_size >= pool->region->geometry.ring_size;

	pool->free[is_mapped][size_log2] = ring->next;
	pool->busy_bytes += ring_size;
	*pool_view(pool, number).control =
		(struct ring){.ask_from = is_largest ? UINT64_MAX : 0, .tid = tid, .pid = pid};
	*entry = (struct ledger_entry){.data = ring->data,
				       .control = (uint32_t)(ring->control / sizeof(struct ring)),
				       .pid = pid,
				       .tid = tid,
				       .size_log2 = size_log2,
				       .is_successor = predecessor != 0};
	store_shared(&entry->state, RING_OPEN);
	if (predecessor) {
		entry_of(pool, predecessor)->successor = number;
		pool_close(pool, predecessor);
	}
	return number;
}

void pool_close(struct pool *pool, uint32_t number)
{
	pool->rings.items[number - 1].next = 0;
	if (pool->first_closed)
		pool->rings.items[pool->last_closed - 1].next = number;
	else
		pool->first_closed = number;
	pool->last_closed = number;
	pool->closed_bytes += pool_ring(pool, number)->size;
	store_shared(&entry_of(pool, number)->state, RING_CLOSED);
}

void pool_free(struct pool *pool)
{
	vec_free(&pool->rings);
	*pool = (struct pool){0};
}
