#include "monitor/patch/tail_calls.h"

#include "monitor/patch/return_keys.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"
#include "runtime/table.h"

#define FIRST_BITS 7
#define MOST_BITS 15
#define SPARE_SLOTS 64 /* past the last that a key can start at */
#define HEAD_ROOM (TABLE_SHIFT_MASK + 1)

/* At most half of the slots are in use. */
static bool is_full(const struct tail_calls *tail_calls)
{
	return tail_calls->returns.count >= (size_t)1 << (MOST_BITS - 1);
}

static struct known_return *find(const struct tail_calls *tail_calls, uint64_t key)
{
	size_t index;

	return map_get_index(&tail_calls->index, key, &index) ? &tail_calls->returns.items[index]
							      : NULL;
}

/* While a thread is stuck in the kernel, a hold would stall all the others. */
enum return_state tail_calls_state(const struct address_space *space, uint64_t key)
{
	const struct tail_calls *tail_calls = &space->armed.tail_calls;
	const struct known_return *known = find(tail_calls, key);

	if (known && known->state != RETURN_UNKNOWN)
		return known->state;
	return space->stuck_tid || space->memory_fd < 0 || space->monitor->channel.failure ||
			       (!known && is_full(tail_calls))
		       ? RETURN_UNFOLLOWED
		       : RETURN_UNKNOWN;
}

static bool is_armed(const struct address_space *space, uint64_t runtime_address, uint32_t site_id)
{
	const struct patch_point *point = address_space_point(space, runtime_address);

	for (uint32_t i = 0; point && i < point->site_count; i++)
		if (space->armed.sites.items[point->first_site + i]->id == site_id)
			return true;
	return false;
}

/* Generated code has no sites, so a call that returns there is not followed. */
static int find_sites(struct address_space *space, const struct module *origin,
		      const struct site *departure, struct known_return *known, struct error *err)
{
	const struct module *caller = modules_find(space, known->runtime_address);
	AUTO_VEC struct site_list found = {0};

	if (!caller || !caller->file || !origin || !origin->file)
		return 0;

	int result =
		announcer_resolve_caller(&space->monitor->announcer, departure, caller->file,
					 known->runtime_address - caller->load_bias, &found, err);

	vec_each(site, &found) {
		uint64_t address = caller->load_bias + (*site)->spec.link_address;

		if ((*site)->spec.flow.role == ROLE_RETURNED)
			known->site_id = (*site)->id;
		if (is_armed(space, address, (*site)->id))
			continue;
		modules_prepare_site(space->monitor, caller->file, (*site)->spec.link_address);
		if (!vec_push(&space->armed.tail_calls.new_sites, address))
			return fail_memory(err);
	}
	return result;
}

void tail_calls_learn(struct address_space *space, uint64_t site_address,
		      const struct site *departure, uint64_t key)
{
	struct tail_calls *tail_calls = &space->armed.tail_calls;
	struct known_return known = {.key = key,
				     .runtime_address = key - return_key_offset(departure)};
	struct error err;

	stop_world(space, WORK_ARM);
	if (map_get(&tail_calls->index, key))
		return;
	/* A file with no sites can have been loaded without a scan. */
	if (!modules_find(space, known.runtime_address))
		modules_scan(space, false, NULL);
	if (find_sites(space, modules_find(space, site_address), departure, &known, &err) < 0)
		monitor_warn_of(space->monitor, address_space_pid(space), &err,
				"a tail call is not followed");
	if (!vec_push(&tail_calls->returns, known) ||
	    !map_put_index(&tail_calls->index, key, tail_calls->returns.count - 1))
		space->monitor->channel.failure = -ENOMEM;
}

/* ---- The table ---- */

static size_t slot_count(unsigned int bits)
{
	return ((size_t)1 << bits) + SPARE_SLOTS;
}

void tail_calls_reserve(struct address_space *space, struct injection *injection,
			const struct code_range *near, bool needed)
{
	struct tail_calls *tail_calls = &space->armed.tail_calls;
	unsigned int bits = MAX(tail_calls->bits, FIRST_BITS);

	while (tail_calls->returns.count > (size_t)1 << (bits - 1))
		bits++;
	if (bits == tail_calls->bits || (!needed && !tail_calls->table))
		return;

	uint64_t place = arena_add_data(space, injection, near,
					HEAD_ROOM + slot_count(bits) * sizeof(struct return_slot));

	if (!place)
		return;
	if (!tail_calls->table)
		tail_calls->table = place;
	tail_calls->slots = place + HEAD_ROOM;
	tail_calls->bits = bits;
	tail_calls->written = 0;
}

/* A key that finds no slot is still answered, at the price of a doorbell. */
static void write_slot(const struct address_space *space, const struct known_return *known)
{
	const struct tail_calls *tail_calls = &space->armed.tail_calls;
	struct return_slot slot;

	for (size_t i = table_first_position(known->key, tail_calls->bits);
	     i + 1 < slot_count(tail_calls->bits); i++) {
		uint64_t address = tail_calls->slots + i * sizeof(slot);

		if (!address_space_read(space, address, &slot, sizeof(slot)))
			return;
		if (!slot.key || slot.key == known->key) {
			slot = (struct return_slot){known->key, known->state};
			address_space_write(space, address, &slot, sizeof(slot));
			return;
		}
	}
}

void tail_calls_publish(struct address_space *space)
{
	struct tail_calls *tail_calls = &space->armed.tail_calls;
	struct return_table table = {table_handle(tail_calls->slots, tail_calls->bits),
				     is_full(tail_calls) ? RETURN_UNFOLLOWED : RETURN_UNKNOWN};

	tail_calls->new_sites.count = 0;
	for (; tail_calls->settled < tail_calls->returns.count; tail_calls->settled++) {
		struct known_return *known = &tail_calls->returns.items[tail_calls->settled];

		known->state = is_armed(space, known->runtime_address, known->site_id)
				       ? RETURN_FOLLOWED
				       : RETURN_UNFOLLOWED;
	}
	if (!tail_calls->table)
		return;
	for (; tail_calls->written < tail_calls->returns.count; tail_calls->written++)
		write_slot(space, &tail_calls->returns.items[tail_calls->written]);
	address_space_write(space, tail_calls->table, &table, sizeof(table));
}

static bool index_returns(struct tail_calls *tail_calls)
{
	map_free(&tail_calls->index);
	for (size_t i = 0; i < tail_calls->returns.count; i++)
		if (!map_put_index(&tail_calls->index, tail_calls->returns.items[i].key, i))
			return false;
	return true;
}

/* A slot keeps its key, so that the keys after it are still found. */
void tail_calls_forget(struct address_space *space, const struct code_range *extent)
{
	struct tail_calls *tail_calls = &space->armed.tail_calls;
	size_t settled = tail_calls->settled, written = tail_calls->written;

	vec_each(known, &tail_calls->returns) {
		size_t position = (size_t)(known - tail_calls->returns.items);

		if (!code_range_has(extent, known->runtime_address))
			continue;
		known->state = RETURN_UNKNOWN;
		if (position < written)
			write_slot(space, known);
		tail_calls->written -= position < written;
		tail_calls->settled -= position < settled;
	}
	vec_keep(known, &tail_calls->returns, !code_range_has(extent, known->runtime_address));
	if (!index_returns(tail_calls))
		space->monitor->channel.failure = -ENOMEM;
}

bool tail_calls_copy(struct tail_calls *to, const struct tail_calls *from)
{
	*to = (struct tail_calls){.settled = from->settled,
				  .written = from->written,
				  .table = from->table,
				  .slots = from->slots,
				  .bits = from->bits};
	return vec_copy(&to->returns, &from->returns) &&
	       vec_copy(&to->new_sites, &from->new_sites) && index_returns(to);
}

void tail_calls_free(struct tail_calls *tail_calls)
{
	vec_free(&tail_calls->returns);
	vec_free(&tail_calls->new_sites);
	map_free(&tail_calls->index);
	*tail_calls = (struct tail_calls){0};
}
