#include "consume/address_names.h"

#include <inttypes.h>

#include "base/text.h"
#include "elf/symbol_at.h"

/* The addresses in a large array could fill any memory. */
#define MOST_KNOWN 65536

struct named_address {
	const char *name; /* or NULL */
	uint64_t offset;
};

/* Only a file's code is placed, but that tells where the rest of it lies. */
static const struct placement *find_data(const struct history *history, uint64_t ticks,
					 uint64_t runtime_address)
{
	vec_each(file, &history->files)
		if (file->since <= ticks && ticks < file->until && file->image->object &&
		    object_segment_at(file->image->object, runtime_address - file->load_bias))
			return file;
	return NULL;
}

static struct named_address name_in_file(struct address_names *names, struct image *image,
					 uint64_t link_address)
{
	const uint64_t key[] = {(uintptr_t)image, link_address};
	struct named_address *known = bytes_map_get(&names->known, key, sizeof(key));
	const char *slash = strrchr(image->path, '/');
	struct named_address found = {slash ? slash + 1 : image->path, link_address};
	struct symbol symbol;

	if (known)
		return *known;
	if (image_object(image) && object_symbol_at(image->object, link_address, &symbol))
		found = (struct named_address){frame_table_keep_name(names->frames, symbol.name),
					       link_address - symbol.link_address};
	if (bytes_map_count(&names->known) == MOST_KNOWN)
		bytes_map_free(&names->known);
	image->has_frames = true; /* so no other image takes its place in memory */
	known = bytes_map_add(&names->known, key, sizeof(key), sizeof(*known));
	if (known)
		*known = found;
	return found;
}

static struct named_address name_in_generated_code(struct image *image, uint64_t runtime_address)
{
	uint64_t start = 0;
	const char *name = perf_map_find(&image->perf_map, runtime_address, &start);

	return (struct named_address){name, runtime_address - start};
}

char *address_name(struct address_names *names, pid_t pid, uint64_t ticks, uint64_t runtime_address)
{
	struct history *history = map_get(&names->mappings->histories, (uint64_t)pid);
	const struct placement *place =
		history ? history_find(history, ticks, runtime_address) : NULL;
	struct named_address found = {0};

	if (history && (!place || !place->image->path))
		place = find_data(history, ticks, runtime_address) ?: place;
	if (place && place->image->path)
		found = name_in_file(names, place->image, runtime_address - place->load_bias);
	else if (place)
		found = name_in_generated_code(place->image, runtime_address);
	if (!found.name)
		return format_new("0x%" PRIx64, runtime_address);
	return found.offset ? format_new("%s+0x%" PRIx64, found.name, found.offset)
			    : strdup(found.name);
}

void address_names_free(struct address_names *names)
{
	bytes_map_free(&names->known);
}
