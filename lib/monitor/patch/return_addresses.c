#include "monitor/patch/return_addresses.h"

struct known_return *return_addresses_find(const struct return_addresses *returns, uint64_t key)
{
	size_t index;

	return map_get_index(&returns->index, key, &index) ? &returns->all.items[index] : NULL;
}

bool return_addresses_add(struct return_addresses *returns, struct known_return known)
{
	return vec_push(&returns->all, known) &&
	       map_put_index(&returns->index, known.key, returns->all.count - 1);
}

bool return_addresses_index(struct return_addresses *returns)
{
	map_free(&returns->index);
	for (size_t i = 0; i < returns->all.count; i++)
		if (!map_put_index(&returns->index, returns->all.items[i].key, i))
			return false;
	return true;
}

bool return_addresses_copy(struct return_addresses *to, const struct return_addresses *from)
{
	*to = (struct return_addresses){.settled = from->settled,
					.written = from->written,
					.table = from->table,
					.slots = from->slots,
					.bits = from->bits};
	return vec_copy(&to->all, &from->all) && vec_copy(&to->new_sites, &from->new_sites) &&
	       return_addresses_index(to);
}

void return_addresses_free(struct return_addresses *returns)
{
	vec_free(&returns->all);
	vec_free(&returns->new_sites);
	map_free(&returns->index);
	*returns = (struct return_addresses){0};
}
