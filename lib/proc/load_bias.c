/*
 * Recognising a finished load. A loader first reserves the whole range, by mapping the file as the
 * first segment wants it, and then maps the other segments and the .bss over that, in order.
 * Programs change protections afterwards, so the evidence is which file page lies where.
 */
#include "proc/load_bias.h"

#include <string.h>

#include "proc/maps.h"

struct load {
	const struct maps *maps;
	const struct mapping *file; /* any mapping of it */
	uint64_t bias;
	uint64_t page;
};

/* Link address minus file offset: one number for all the bytes of a segment. */
static uint64_t skew(const struct segment *segment)
{
	return segment->link_address - segment->file_offset;
}

static uint64_t file_end(const struct load *load, const struct segment *segment)
{
	return align_up(segment->link_address + segment->file_size, load->page);
}

static uint64_t memory_end(const struct load *load, const struct segment *segment)
{
	return align_up(segment->link_address + segment->memory_size, load->page);
}

static bool shows_segment(const struct load *load, const struct mapping *mapping,
			  const struct segment *segment)
{
	return mapping_same_file(mapping, load->file) &&
	       mapping->start - mapping->file_offset == load->bias + skew(segment);
}

bool mapping_is_moved_code(const struct mapping *mapping)
{
	static const char huge[] = "/anon_hugepage", named[] = "[anon:";

	return mapping->executable && !mapping->shared && !mapping->writable &&
	       (!*mapping->path || strncmp(mapping->path, huge, strlen(huge)) == 0 ||
		strncmp(mapping->path, named, strlen(named)) == 0);
}

bool mapping_leads_to_code(const struct maps *maps, const struct mapping *mapping)
{
	const struct mapping *first = maps->mappings.items, *end = first + maps->mappings.count;

	if (!mapping->inode || mapping->shared || mapping_is_moved_code(mapping))
		return false;
	return mapping->executable || (mapping > first && mapping_is_moved_code(mapping - 1)) ||
	       (mapping + 1 < end && mapping_is_moved_code(mapping + 1));
}

/* Some libraries take huge pages from a file of their own. */
static bool can_be_part_of(const struct load *load, const struct mapping *mapping,
			   const struct segment *segment)
{
	return shows_segment(load, mapping, segment) ||
	       (segment->executable && mapping->executable &&
		!mapping_same_file(mapping, load->file));
}

/* Whether private pages cover the link addresses: those of `segment`, or anonymous ones if NULL. */
static bool is_covered(const struct load *load, uint64_t start, uint64_t end,
		       const struct segment *segment)
{
	while (start < end) {
		const struct mapping *mapping = maps_find(load->maps, load->bias + start);

		if (!mapping || mapping->shared ||
		    !(segment ? can_be_part_of(load, mapping, segment) : mapping->inode == 0))
			return false;

		uint64_t covered = mapping->end - (load->bias + start);

		if (covered >= end - start)
			break;
		start += covered;
	}
	return true;
}

/* `limit` is the page where the next segment starts, which that one maps. */
static bool is_in_place(const struct load *load, const struct segment *segment, uint64_t limit)
{
	uint64_t start = align_down(segment->link_address, load->page);
	uint64_t boundary = file_end(load, segment), end = memory_end(load, segment);

	return (segment->file_size == 0 ||
		is_covered(load, start, MIN(boundary, limit), segment)) &&
	       is_covered(load, boundary, MIN(end, limit), NULL);
}

static bool same_protection(const struct mapping *a, const struct mapping *b)
{
	return a->readable == b->readable && a->writable == b->writable &&
	       a->executable == b->executable;
}

/*
 * Whether a data segment is still only the loader's reservation. The reservation already shows the
 * right pages for a segment that has the first segment's skew and no pages of .bss, so only then do
 * protections have to decide. If a program has made such a segment wholly read-only, maps may look
 * as it did before the segment was mapped, and the load is taken as unfinished.
 */
static bool is_only_reserved(const struct load *load, const struct object *object,
			     const struct segment *first, const struct segment *data)
{
	uint64_t end = data->link_address + data->memory_size;

	if (data == first || skew(data) != skew(first) ||
	    memory_end(load, data) > file_end(load, data) ||
	    object_is_relro(object, data->link_address, end))
		return false;

	const struct mapping *last = maps_find(load->maps, load->bias + end - 1);
	uint64_t start = load->bias + align_down(data->link_address, load->page);

	if (!last || last->writable || !last->readable || (first->executable && !last->executable))
		return false;
	if (last->start != start)
		return last->start < start;
	if (last->executable != first->executable)
		return false;

	/* The kernel merges alike neighbours, unless one of them has been writable. */
	const struct mapping *before = maps_find(load->maps, start - 1);

	return !before || !shows_segment(load, before, data) || !same_protection(before, last);
}

static bool is_complete(const struct load *load, const struct object *object)
{
	size_t count;
	const struct segment *segments = object_segments(object, &count), *data = NULL;

	for (size_t i = 0; i < count; i++) {
		uint64_t limit = i + 1 < count
					 ? align_down(segments[i + 1].link_address, load->page)
					 : UINT64_MAX;

		if (!is_in_place(load, &segments[i], limit))
			return false;
		if (segments[i].writable)
			data = &segments[i];
	}
	return !data || !is_only_reserved(load, object, &segments[0], data);
}

bool mapping_load_bias(const struct maps *maps, const struct mapping *mapping,
		       const struct object *object, uint64_t *load_bias)
{
	struct load load = {.maps = maps, .file = mapping, .page = page_size()};
	uint64_t mapped_end = mapping->file_offset + (mapping->end - mapping->start);
	size_t count;
	const struct segment *segments = object_segments(object, &count);

	/* Segments can share a file page, so each one that the mapping overlaps is a candidate. */
	for (size_t i = 0; i < count; i++) {
		const struct segment *segment = &segments[i];

		if ((mapping->executable && !segment->executable) ||
		    segment->file_offset >= mapped_end ||
		    segment->file_offset + segment->file_size <= mapping->file_offset)
			continue;
		load.bias = mapping->start - mapping->file_offset - skew(segment);
		if ((load.bias == 0 || object_facts(object)->position_independent) &&
		    is_complete(&load, object)) {
			*load_bias = load.bias;
			return true;
		}
	}
	return false;
}
