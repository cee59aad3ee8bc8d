#include "monitor/process/code_copies.h"

#include "proc/load_bias.h"

/* A copy is found by a few pieces of it, and has to match its original for far longer. */
#define SAMPLES 3
#define SAMPLE_SIZE 256
#define LARGEST_COPY (UINT64_C(256) << 20)
#define SHORTEST_MATCH (SMALLEST_COPY / 4)

static bool overlap(struct code_range a, struct code_range b)
{
	return a.start < b.end && b.start < a.end;
}

/* The extent alone does not tell, as the kernel puts other mappings between a loader's segments. */
static bool lies_in(const struct module *module, struct code_range range)
{
	size_t count;
	const struct segment *segments = object_segments(module->file->object, &count);

	for (size_t i = 0; overlap(module->extent, range) && i < count; i++) {
		uint64_t start = module->load_bias + segments[i].link_address;

		if (overlap((struct code_range){start, start + segments[i].memory_size}, range))
			return true;
	}
	return false;
}

struct module *code_copies_module_over(const struct address_space *space, struct code_range range)
{
	vec_each(module, &space->modules)
		if (module->file && lies_in(module, range))
			return module;
	return NULL;
}

/* `distance` is how far the copy lies from the original. */
static bool add_copy(struct address_space *space, struct module original,
		     const struct mapping *mapping, struct code_range extent, uint64_t distance)
{
	struct module copy = {.file = original.file,
			      .load_bias = original.load_bias + distance,
			      .data_bias = original.load_bias,
			      .extent = extent,
			      .anchor = *mapping,
			      .is_copy = true};

	copy.anchor.path = "";
	if (!vec_push(&space->modules, copy))
		return false;
	copy.file->users++;
	return true;
}

/* ---- Second mappings ---- */

static const struct segment *code_mapped_by(const struct module *module,
					    const struct mapping *mapping)
{
	size_t count;
	const struct segment *segments = object_segments(module->file->object, &count);

	for (const struct segment *segment = segments; segment < segments + count; segment++)
		if (segment->executable &&
		    overlap((struct code_range){segment->file_offset,
						segment->file_offset + segment->file_size},
			    (struct code_range){mapping->file_offset, mapping->file_offset +
									      mapping->end -
									      mapping->start}))
			return segment;
	return NULL;
}

/* A loader first maps the file over its whole extent, and then each segment over a part of that. */
static bool is_half_loaded(const struct maps *maps, const struct mapping *mapping,
			   const struct module *original)
{
	const struct mapping *after = maps_find(maps, mapping->end);

	return (after && mapping_same_file(after, mapping) &&
		after->start != original->extent.start) ||
	       mapping->end - mapping->start >= original->extent.end - original->extent.start;
}

static bool add_if_second(struct address_space *space, const struct mapping *mapping)
{
	struct code_range extent = {mapping->start, mapping->end};

	vec_each(module, &space->modules) {
		const struct segment *code =
			module->file && !module->is_copy &&
					mapping_same_file(&module->anchor, mapping)
				? code_mapped_by(module, mapping)
				: NULL;

		if (code && !is_half_loaded(&space->proc.maps, mapping, module))
			return add_copy(space, *module, mapping, extent,
					mapping->start + code->file_offset - mapping->file_offset -
						code->link_address - module->load_bias);
	}
	return true;
}

int code_copies_find_mapped(struct address_space *space, struct error *err)
{
	vec_each(mapping, &space->proc.maps.mappings)
		if (mapping->executable && mapping->inode && !mapping->shared &&
		    !code_copies_module_over(space,
					     (struct code_range){mapping->start, mapping->end}) &&
		    !add_if_second(space, mapping))
			return fail_memory(err);
	return 0;
}

/* ---- Copies in anonymous memory ---- */

struct snapshot {
	uint64_t start;
	struct bytes bytes;
};

static bool take_snapshot(const struct address_space *space, struct code_range range,
			  struct snapshot *out)
{
	out->start = range.start;
	out->bytes.count = 0;
	if (!vec_reserve(&out->bytes, range.end - range.start))
		monitor_out_of_memory(space->monitor);
	else if (address_space_read(space, range.start, out->bytes.items, range.end - range.start))
		out->bytes.count = range.end - range.start;
	return out->bytes.count;
}

/* Finds the part of `copy` around an offset that equals a part of `original`. */
static bool match_around(const struct snapshot *original, const struct snapshot *copy,
			 size_t offset, struct code_range *extent, uint64_t *distance)
{
	const uint8_t *a = original->bytes.items, *b = copy->bytes.items;
	const uint8_t *found = memmem(a, original->bytes.count, b + offset, SAMPLE_SIZE);

	if (!found || memcmp(found, found + 1, SAMPLE_SIZE - 1) == 0)
		return false;

	size_t at = (size_t)(found - a), before = 0, after = 0;

	while (before < MIN(at, offset) && a[at - before - 1] == b[offset - before - 1])
		before++;
	while (after < MIN(original->bytes.count - at, copy->bytes.count - offset) &&
	       a[at + after] == b[offset + after])
		after++;
	*extent = (struct code_range){copy->start + offset - before, copy->start + offset + after};
	*distance = copy->start + offset - (original->start + at);
	return before + after >= SHORTEST_MATCH;
}

static bool is_copy_of(const struct address_space *space, const struct module *module,
		       const struct snapshot *copy, struct code_range *extent, uint64_t *distance)
{
	struct snapshot original = {0};
	bool is_found = false;
	size_t count;
	const struct segment *segments = object_segments(module->file->object, &count);

	for (const struct segment *code = segments; !is_found && code < segments + count; code++) {
		uint64_t start = module->load_bias + code->link_address;

		if (!code->executable || code->file_size < SHORTEST_MATCH ||
		    !take_snapshot(space, (struct code_range){start, start + code->file_size},
				   &original))
			continue;
		for (size_t i = 0; !is_found && i < SAMPLES; i++)
			is_found = match_around(&original, copy, copy->bytes.count / SAMPLES * i,
						extent, distance);
	}
	vec_free(&original.bytes);
	return is_found;
}

static void undo_copied_pokes(const struct address_space *space, struct code_range extent,
			      uint64_t distance)
{
	vec_each(patch, &space->armed.patches) {
		for (size_t i = 0; i < patch_poke_count(patch); i++) {
			const struct poke *poke = &patch->pokes[i];
			uint64_t address = poke->address + distance;

			if (address >= extent.start && address + poke->size <= extent.end)
				address_space_write(space, address, poke->original, poke->size);
		}
	}
}

/* A search costs a read of the module's code, so only a module with sites or hooks is worth one. */
static bool may_be_original(const struct module *module)
{
	return module->file && !module->is_copy &&
	       (module->file->sites.count || module->file->decoded.calls.all.count);
}

bool code_copies_add_if_copy(struct address_space *space, const struct mapping *mapping,
			     struct code_range range)
{
	struct snapshot copy = {0};
	struct code_range extent;
	uint64_t distance;
	bool is_found = false;

	if (!mapping_is_moved_code(mapping) || code_copies_module_over(space, range) ||
	    arena_chunk(&space->arena, range.start) || range.end - range.start < SMALLEST_COPY)
		return false;
	range.end = MIN(range.end, range.start + LARGEST_COPY);
	take_snapshot(space, range, &copy);
	for (size_t i = 0; !is_found && copy.bytes.count && i < space->modules.count; i++) {
		const struct module *module = &space->modules.items[i];

		is_found = may_be_original(module) &&
			   is_copy_of(space, module, &copy, &extent, &distance);
		if (!is_found)
			continue;
		undo_copied_pokes(space, extent, distance);
		if (!add_copy(space, *module, mapping, extent, distance))
			monitor_out_of_memory(space->monitor);
	}
	vec_free(&copy.bytes);
	return is_found;
}

void code_copies_find_anonymous(struct address_space *space)
{
	vec_each(mapping, &space->proc.maps.mappings)
		code_copies_add_if_copy(space, mapping,
					(struct code_range){mapping->start, mapping->end});
}

uint64_t code_copies_fingerprint(const struct address_space *space, struct code_range range)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < SAMPLES; i++) {
		uint8_t sample[SAMPLE_SIZE] = {0};

		address_space_read(space, range.start + (range.end - range.start) / SAMPLES * i,
				   sample, sizeof(sample));
		hash = hash_bytes(hash, sample, sizeof(sample));
	}
	return hash | 1;
}
