#include "aggregate/leaks.h"

#include "aggregate/own_probes.h"

struct block {
	uint64_t size;
	uint64_t time;
	struct row *row;
};

struct heap {
	pid_t pid;
	struct map blocks; /* by address */
	struct map latest; /* by tid: the address of the thread's last block */
};

static void release(struct leaks *leaks, struct heap *heap, uint64_t address)
{
	struct block *block = map_remove(&heap->blocks, address);

	leaks->block_count -= block != NULL;
	free(block);
}

/* Drops the block of an allocator that this one has called, and whose bytes it passes on. */
static void release_inner(struct leaks *leaks, struct heap *heap, const struct hit *hit,
			  uint64_t called_at, struct block outer, uint64_t address)
{
	size_t latest;

	if (!map_get_index(&heap->latest, (uint64_t)hit->tid, &latest))
		return;

	const struct block *inner = map_get(&heap->blocks, latest);

	if (inner && inner->time >= called_at && address >= latest &&
	    address - latest + outer.size <= inner->size)
		release(leaks, heap, latest);
}

static void add_block(struct leaks *leaks, struct tally *tally, struct heap *heap, struct hit *hit,
		      struct block model, uint64_t address)
{
	if (leaks->block_count == SDTRACE_BLOCKS_MAX) {
		tally->totals.dropped++;
		return;
	}
	/* The row has the allocator's name. After a tail call the stack begins in the caller. */
	tally_add_stack(tally, hit, tally->merge->event.site->flow.role != ROLE_RETURNED);
	model.row = tally_row(tally, &tally->rows, hit, NULL);

	struct block *block = model.row ? map_obtain(&heap->blocks, address, sizeof(*block)) : NULL;

	if (!tally_check(tally, block))
		return;
	*block = model;
	leaks->block_count++;
	tally->totals.kept++;
	tally_check(tally, map_put_index(&heap->latest, (uint64_t)hit->tid, address));
}

/* Another thread may have been given the old address while the call ran. */
static void release_old(struct leaks *leaks, struct heap *heap, uint64_t address,
			uint64_t called_at)
{
	const struct block *old = map_get(&heap->blocks, address);

	if (old && old->time <= called_at)
		release(leaks, heap, address);
}

void leaks_take_hit(struct leaks *leaks, struct tally *tally, struct feed *feed, bool is_wanted)
{
	const struct sdtrace_event *event = &tally->merge->event.public;
	struct heap *heap = map_obtain(&leaks->heaps, (uint64_t)event->pid, sizeof(*heap));
	const struct allocator *allocator = feed->allocator;
	struct hit hit = tally_view(tally, feed);

	if (!tally_check(tally, heap))
		return;
	heap->pid = event->pid;
	hit.public.name = allocator->name;

	/* A call that began before the attach, or before a loss, has no size. */
	if (allocator->effect != ALLOCATOR_FREES && !event->has_duration && !event->tail_call)
		return;

	const struct sdtrace_field *address = tally_field(tally, &hit, "address");
	const struct sdtrace_field *size = address && allocator->effect != ALLOCATOR_FREES
						   ? tally_field(tally, &hit, "size")
						   : NULL;

	if (!address && allocator->effect != ALLOCATOR_ALLOCATES)
		doubts_add(&tally->doubts, event->pid);
	if (address && allocator->effect == ALLOCATOR_FREES)
		release(leaks, heap, address->value.u64);
	if (!size)
		return;

	uint64_t called_at = event->time - event->duration - event->stopped;
	struct block block = {.size = size->value.u64, .time = event->time};

	/* A reallocation that fails keeps the old block, and one to no size frees it. */
	if (allocator->effect == ALLOCATOR_REALLOCATES && (address->value.u64 || !block.size))
		release_old(leaks, heap, hit_find(&hit, "old")->value.u64, called_at);
	if (!address->value.u64)
		return;
	release_inner(leaks, heap, &hit, called_at, block, address->value.u64);
	release(leaks, heap, address->value.u64);
	if (is_wanted && tally_samples(tally, feed))
		add_block(leaks, tally, heap, &hit, block, address->value.u64);
}

/* Adds each block to its row's place in `sums`, or to the row itself if that is NULL. */
static void add_blocks(const struct tally *tally, const struct heap *heap, uint64_t time,
		       struct backlog *sums)
{
	uint64_t doubt_until = doubts_until(&tally->doubts, heap->pid);
	const struct block *block;

	map_each(block, &heap->blocks) {
		uint64_t age = time - MIN(time, block->time);
		struct backlog one = {0};

		if (age < tally->options.slower)
			continue;
		backlog_add(sums ? &sums[block->row->order] : &one, age, block->time <= doubt_until,
			    block->size, false);
		if (!sums)
			row_add_backlog(block->row, &one);
	}
}

static void end_heap(struct leaks *leaks, const struct tally *tally, struct heap *heap,
		     enum cause cause, uint64_t time)
{
	if (cause == CAUSE_EXIT)
		add_blocks(tally, heap, time, NULL);
	leaks->block_count -= heap->blocks.count;
	map_free_values(&heap->blocks);
	map_free(&heap->latest);
	free(heap);
}

void leaks_end(struct leaks *leaks, struct tally *tally, pid_t pid, enum cause cause, uint64_t time)
{
	struct heap *heap = map_remove(&leaks->heaps, (uint64_t)pid);

	if (heap)
		end_heap(leaks, tally, heap, cause, time);
	if (pid)
		return;
	map_each(heap, &leaks->heaps)
		end_heap(leaks, tally, heap, cause, time);
	map_free(&leaks->heaps);
}

void leaks_add_open(const struct leaks *leaks, struct tally *tally, struct rows *rows,
		    uint64_t time)
{
	AUTO_FREE struct backlog *sums = calloc(tally->rows.all.count + 1, sizeof(*sums));
	const struct heap *heap;

	if (!tally_check(tally, sums))
		return;
	map_each(heap, &leaks->heaps)
		add_blocks(tally, heap, time, sums);
	vec_each(origin, &tally->rows.all) {
		const struct backlog *sum = &sums[(*origin)->order];
		struct row *row = sum->count ? rows_obtain_like(rows, *origin) : NULL;

		if (sum->count && tally_check(tally, row))
			row_add_backlog(row, sum);
	}
}
