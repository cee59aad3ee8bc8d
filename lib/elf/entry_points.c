#include "elf/entry_points.h"

#include "elf/dynamic.h"
#include "elf/eh_frame.h"
#include "elf/internal.h"
#include "elf/object.h"
#include "elf/relocations.h"
#include "elf/resident.h"
#include "elf/symbols.h"

#define WINDOW ((uint64_t)2 << 20) /* of a segment that is resident while it is searched */

struct search {
	const struct object *object;
	struct code_range code; /* from the first executable segment to the last */
	void (*visit)(void *context, uint64_t link_address);
	void *context;
};

static void offer(void *context, uint64_t link_address)
{
	const struct search *search = context;

	if (link_address < search->code.start || link_address >= search->code.end)
		return;

	const struct segment *segment = object_segment_at(search->object, link_address);

	if (segment && segment->executable)
		search->visit(search->context, link_address);
}

static struct code_range span_of_code(const struct object *object)
{
	struct code_range span = {UINT64_MAX, 0};

	vec_each(segment, &object->segments) {
		if (segment->executable) {
			span.start = MIN(span.start, segment->link_address);
			span.end = MAX(span.end, segment->link_address + segment->memory_size);
		}
	}
	return span;
}

static inline uint64_t load_word(const uint8_t *bytes, size_t size, bool swapped)
{
	uint64_t wide;
	uint32_t narrow;

	if (size == sizeof(wide)) {
		memcpy(&wide, bytes, sizeof(wide));
		return swapped ? __builtin_bswap64(wide) : wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return swapped ? __builtin_bswap32(narrow) : narrow;
}

/* Executable segments are searched too: linkers put constants there, and assembly its tables. */
static void offer_words(struct search *search, const struct segment *segment)
{
	size_t size = object_word_size(search->object);
	bool swapped = search->object->facts.big_endian != HOST_BIG_ENDIAN;
	uint64_t start = search->code.start, length = search->code.end - start;

	for (uint64_t at = -segment->link_address % size; at + size <= segment->file_size;) {
		uint64_t first = at, end = MIN(at + WINDOW, segment->file_size);

		for (; at + size <= end; at += size) {
			uint64_t word = load_word(segment->bytes + at, size, swapped);

			if (unlikely(word - start < length))
				offer(search, word);
		}
		if (segment->file_size > WINDOW)
			object_release_bytes(search->object, segment->bytes + first, at - first);
	}
}

/* Whatever its type, a relocation that yields a code pointer computes symbol + addend. */
static void offer_relocation(void *context, const struct relocation *relocation)
{
	const struct search *search = context;
	const GElf_Sym *symbol = relocation->symbol;
	uint64_t target = relocation->addend + (symbol ? symbol->st_value : 0);

	if (!symbol || symbol->st_shndx != SHN_UNDEF)
		offer(context, object_wrap(search->object, target));
}

static int offer_dynamic(struct search *search, struct error *err)
{
	uint64_t value;

	if (dynamic_value(search->object, DT_INIT, &value))
		offer(search, value);
	if (dynamic_value(search->object, DT_FINI, &value))
		offer(search, value);
	return relocations_each(search->object, offer_relocation, search, err);
}

static int offer_frames(struct search *search, struct error *err)
{
	vec_each(frame, &search->object->frames.all) {
		offer(search, frame->range.start);
		if (!frame->lsda)
			continue;

		int result = frames_each_landing_pad(search->object, frame, offer, search, err);

		if (result < 0)
			return result;
	}
	return 0;
}

int object_each_entry_point(struct object *object,
			    void (*visit)(void *context, uint64_t link_address), void *context,
			    struct error *err)
{
	struct search search = {object, span_of_code(object), visit, context};
	int result = symbols_load(object, err);

	if (result == 0)
		result = frames_load(object, err);
	if (result == 0)
		result = offer_frames(&search, err);
	if (result == 0)
		result = offer_dynamic(&search, err);
	if (result < 0)
		return result;

	offer(&search, object->header.e_entry);
	vec_each(entry, &object->symbols.all)
		if (entry->type != STT_TLS)
			offer(&search, entry->symbol.link_address);
	vec_each(segment, &object->segments)
		offer_words(&search, segment);
	return 0;
}
