#include "monitor/process/link_map.h"

#include <link.h>

/* The lists are the target's, and may run in a circle. */
#define MOST_NAMESPACES 64
#define MOST_FILES 65536

/* struct r_debug, and from version 2 on a link to the next namespace's. */
struct debug_record {
	struct r_debug base;
	uint64_t next;
};

struct namespaces {
	struct r_debug items[MOST_NAMESPACES];
	size_t count;
};

static void read_namespaces(const struct address_space *space, struct namespaces *out)
{
	uint64_t at = space->loader.debug;

	out->count = 0;
	if (at && space->loader.debug_is_pointer && !address_space_read(space, at, &at, sizeof(at)))
		return;
	while (at && out->count < MOST_NAMESPACES) {
		struct debug_record record = {0};

		if (!address_space_read(space, at, &record.base, sizeof(record.base)) ||
		    (record.base.r_version >= 2 &&
		     !address_space_read(space, at, &record, sizeof(record))))
			return;
		out->items[out->count++] = record.base;
		at = record.next;
	}
}

int link_map_state(const struct address_space *space)
{
	struct namespaces namespaces;
	int state = RT_CONSISTENT;

	read_namespaces(space, &namespaces);
	vec_each(namespace, &namespaces)
		if (state != RT_ADD && namespace->r_state != RT_CONSISTENT)
			state = (int)namespace->r_state;
	return state;
}

struct walk {
	struct link_map *next; /* in the target */
	size_t steps;
};

/* Gives the module of the next entry, which is NULL if we have none there. False at the end. */
static bool walk_next(const struct address_space *space, struct walk *walk, struct module **out)
{
	struct link_map entry;

	if (!walk->next || walk->steps++ == MOST_FILES ||
	    !address_space_read(space, (uintptr_t)walk->next, &entry, sizeof(entry)))
		return false;
	walk->next = entry.l_next;
	*out = address_space_module(space, (uintptr_t)entry.l_ld);
	/* The kernel may put the vDSO in a gap between the loader's segments. */
	if (*out && (*out)->load_bias != entry.l_addr)
		*out = NULL;
	return true;
}

/* dlopen() appends to the list, so all that comes before the loader's own entry was there first. */
void link_map_mark_permanent(struct address_space *space)
{
	struct module *loader = address_space_module(space, space->loader.hook), *module = NULL;
	AUTO_VEC VEC(struct module *) earlier = {0};
	struct namespaces namespaces;

	read_namespaces(space, &namespaces);
	if (!loader || !namespaces.count)
		return;

	struct walk walk = {namespaces.items[0].r_map, 0};

	while (module != loader)
		if (!walk_next(space, &walk, &module) || (module && !vec_push(&earlier, module)))
			return;
	vec_each(each, &earlier) {
		(*each)->is_permanent = true;
		(*each)->may_be_gone = false;
	}
}

bool link_map_has_all(const struct address_space *space,
		      bool (*counts)(const struct address_space *, const struct module *))
{
	AUTO_FREE bool *is_listed = calloc(space->modules.count + 1, sizeof(bool));
	struct namespaces namespaces;
	struct module *module;

	if (!is_listed)
		return false;
	read_namespaces(space, &namespaces);
	vec_each(namespace, &namespaces)
		for (struct walk walk = {namespace->r_map, 0}; walk_next(space, &walk, &module);)
			if (module)
				is_listed[module - space->modules.items] = true;
	for (size_t i = 0; i < space->modules.count; i++)
		if (!is_listed[i] && counts(space, &space->modules.items[i]))
			return false;
	return true;
}
