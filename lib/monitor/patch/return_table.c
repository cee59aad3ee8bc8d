#include "monitor/patch/return_table.h"

#include "monitor/patch/arena_alloc.h"
#include "runtime/table.h"

#define FIRST_BITS 7
#define MOST_BITS 15
#define SPARE_SLOTS 64 /* these follow the last slot that a search can start at */
#define HEAD_ROOM (TABLE_SHIFT_MASK + 1)

/* At most half of the slots are in use. */
static bool is_full(const struct return_addresses *returns)
{
	return returns->all.count >= (size_t)1 << (MOST_BITS - 1);
}

/* While a thread is stuck in the kernel, stopping the world would stall all the others. */
enum return_state return_table_state(const struct address_space *space, uint64_t key)
{
	const struct return_addresses *returns = &space->armed.returns;
	const struct known_return *known = return_addresses_find(returns, key);

	if (known && known->state != RETURN_UNKNOWN)
		return known->state;
	return (space->stop.stuck_tid && !space->stop.is_put_off) || space->proc.memory_fd < 0 ||
			       monitor_has_failed(space->monitor) || (!known && is_full(returns))
		       ? RETURN_UNFOLLOWED
		       : RETURN_UNKNOWN;
}

static size_t slot_count(unsigned int bits)
{
	return ((size_t)1 << bits) + SPARE_SLOTS;
}

void return_table_reserve(struct address_space *space, struct injection *injection,
			  const struct code_range *near, bool needed)
{
	struct return_addresses *returns = &space->armed.returns;
	unsigned int bits = MAX(returns->bits, FIRST_BITS);

	while (returns->all.count > (size_t)1 << (bits - 1))
		bits++;
	if (bits == returns->bits || (!needed && !returns->table))
		return;

	uint64_t place = arena_add_data(space, injection, near,
					HEAD_ROOM + slot_count(bits) * sizeof(struct return_slot));

	if (!place)
		return;
	if (!returns->table)
		returns->table = place;
	returns->slots = place + HEAD_ROOM;
	returns->bits = bits;
	returns->written = 0;
}

/* A key that finds no slot is still answered, at the price of a doorbell. */
static void write_slot(const struct address_space *space, const struct known_return *known)
{
	const struct return_addresses *returns = &space->armed.returns;
	struct return_slot slot;

	for (size_t i = table_first_position(known->key, returns->bits);
	     i + 1 < slot_count(returns->bits); i++) {
		uint64_t address = returns->slots + i * sizeof(slot);

		if (!address_space_read(space, address, &slot, sizeof(slot)))
			return;
		if (!slot.key || slot.key == known->key) {
			slot = (struct return_slot){known->key, known->state};
			address_space_write(space, address, &slot, sizeof(slot));
			return;
		}
	}
}

void return_table_publish(struct address_space *space)
{
	struct return_addresses *returns = &space->armed.returns;
	struct return_table table = {table_handle(returns->slots, returns->bits),
				     is_full(returns) ? RETURN_UNFOLLOWED : RETURN_UNKNOWN};

	returns->new_sites.count = 0;
	for (; returns->settled < returns->all.count; returns->settled++) {
		struct known_return *known = &returns->all.items[returns->settled];

		known->state = armed_has_site(&space->armed, known->runtime_address, known->site_id)
				       ? RETURN_FOLLOWED
				       : RETURN_UNFOLLOWED;
	}
	if (!returns->table)
		return;
	for (; returns->written < returns->all.count; returns->written++)
		write_slot(space, &returns->all.items[returns->written]);
	address_space_write(space, returns->table, &table, sizeof(table));
}

/* A slot keeps its key, so that the keys after it are still found. */
void return_table_forget(struct address_space *space, const struct code_range *extent)
{
	struct return_addresses *returns = &space->armed.returns;
	size_t settled = returns->settled, written = returns->written;

	vec_each(known, &returns->all) {
		size_t position = (size_t)(known - returns->all.items);

		if (!code_range_has(extent, known->runtime_address))
			continue;
		known->state = RETURN_UNKNOWN;
		if (position < written)
			write_slot(space, known);
		returns->written -= position < written;
		returns->settled -= position < settled;
	}
	vec_keep(known, &returns->all, !code_range_has(extent, known->runtime_address));
	if (!return_addresses_index(returns))
		monitor_out_of_memory(space->monitor);
}
