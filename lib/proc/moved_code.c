#include "proc/moved_code.h"

#include <string.h>

const struct mapping *moved_code_origin(const struct maps *maps, const struct mapping *mapping)
{
	const struct mapping *next = mapping + 1;

	if (!mapping->executable || next == maps->mappings.items + maps->mappings.count)
		return NULL;
	return next->inode && next->file_offset && !mapping_same_file(mapping, next) ? next : NULL;
}

/* Data stays where the loader put it, so the end of the last segment shows the load bias. */
enum code_backing moved_code_at(const struct maps *maps, const struct object *object,
				uint64_t inode, uint64_t link_address)
{
	size_t count;
	const struct segment *segments = object_segments(object, &count);
	enum code_backing backing = CODE_NOT_LOADED;

	while (count && !segments[count - 1].file_size)
		count--;
	if (!count)
		return CODE_NOT_LOADED;

	const struct segment *last = &segments[count - 1];
	uint64_t end_offset = last->file_offset + last->file_size - 1;
	uint64_t end_address = last->link_address + last->file_size - 1;

	vec_each(data, &maps->mappings) {
		uint64_t skip = end_offset - data->file_offset;

		if (data->inode != inode || data->shared || skip >= data->end - data->start)
			continue;

		uint64_t load_bias = data->start + skip - end_address;
		const struct mapping *code = maps_find(maps, load_bias + link_address);

		if (!code || !code->executable)
			continue;
		/*
		 * A small file can have this page in two segments, and one of the biases is wrong.
		 */
		if (mapping_same_file(code, data))
			return CODE_IN_FILE;
		if (data->writable)
			backing = CODE_MOVED;
	}
	return backing;
}

/* The names of dynamic symbols lie in the first segment, and the linker may merge their tails. */
static bool names(const struct object *object, const char *function)
{
	size_t count;
	const struct segment *first = object_segments(object, &count);

	return count && memmem(first->bytes, first->file_size, function, strlen(function) + 1);
}

/* Libraries are left out, since libc itself defines the names that are looked for. */
bool moved_code_is_likely(const struct object *object)
{
	const struct object_facts *facts = object_facts(object);

	return facts->interpreter && !facts->soname && names(object, "mprotect") &&
	       (names(object, "mremap") || names(object, "madvise"));
}
