/* Every code address that the file's tables can send a thread to. */
#include "object/internal.h"

#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR 36
#endif

struct search {
	const struct object *object;
	struct code_range code; /* from the first executable segment to the last */
	Elf_Data *symbols;	/* those that relocations refer to, or NULL */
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

/* Executable segments too: some linkers put constants there, and assembly keeps tables in code. */
static void offer_words(struct search *search, const struct segment *segment)
{
	size_t size = object_word_size(search->object);
	bool swapped = search->object->facts.big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	uint64_t start = search->code.start, length = search->code.end - start;

	for (uint64_t at = -segment->link_address % size; at + size <= segment->file_size;
	     at += size) {
		uint64_t word = load_word(segment->bytes + at, size, swapped);

		if (unlikely(word - start < length))
			offer(search, word);
	}
}

/* The addend that a relocation keeps at its own place, which need not be aligned. */
static uint64_t stored_word(const struct search *search, uint64_t link_address)
{
	struct cursor place = object_cursor_at(search->object, link_address);

	return cursor_unsigned(&place, object_word_size(search->object));
}

/* Whatever its type, a relocation that makes a code pointer makes symbol + addend. */
static bool offer_relocations(struct search *search, struct cursor table, bool has_addends)
{
	const struct object *object = search->object;
	size_t word = object_word_size(object);

	while (cursor_left(&table) > 0) {
		uint64_t place = cursor_unsigned(&table, word);
		uint64_t info = cursor_unsigned(&table, word);
		uint64_t target =
			has_addends ? cursor_unsigned(&table, word) : stored_word(search, place);
		uint64_t index = object->facts.is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
		GElf_Sym symbol;

		if (index != 0 && !search->symbols)
			return false;
		if (index != 0) {
			/* A hash table may leave undefined symbols out of its count. */
			if (!gelf_getsym(search->symbols, (int)index, &symbol) ||
			    symbol.st_shndx == SHN_UNDEF)
				continue;
			target += symbol.st_value;
		}
		offer(search, object_wrap(object, target));
	}
	return !table.failed;
}

/* An even entry is a place; an odd one is a bitmap of the words that follow the last. */
static bool offer_packed_relocations(struct search *search, struct cursor table)
{
	size_t word = object_word_size(search->object);
	uint64_t next = 0;

	while (cursor_left(&table) > 0) {
		uint64_t entry = cursor_unsigned(&table, word);

		if (!(entry & 1)) {
			offer(search, stored_word(search, entry));
			next = entry + word;
			continue;
		}
		for (size_t bit = 1; bit < word * 8; bit++, next += word)
			if (entry >> bit & 1)
				offer(search, stored_word(search, next));
	}
	return !table.failed;
}

/* Empty if the file has no such table. */
static struct cursor dynamic_table(const struct object *object, int64_t tag, int64_t size_tag)
{
	uint64_t link_address, size, file_offset;

	if (!dynamic_value(object, tag, &link_address) || !dynamic_value(object, size_tag, &size) ||
	    size == 0)
		return (struct cursor){0};
	if (!object_file_offset(object, link_address, &file_offset))
		return (struct cursor){.failed = true};
	return object_cursor(object, file_offset, size);
}

static int offer_dynamic(struct search *search, struct error *err)
{
	const int64_t android_rel = DT_LOOS + 2, android_rela = DT_LOOS + 4;
	const struct object *object = search->object;
	uint64_t value, plt_kind = DT_RELA;

	if (dynamic_value(object, DT_INIT, &value))
		offer(search, value);
	if (dynamic_value(object, DT_FINI, &value))
		offer(search, value);
	dynamic_value(object, DT_PLTREL, &plt_kind);

	if (dynamic_value(object, android_rel, &value) ||
	    dynamic_value(object, android_rela, &value))
		return fail(err, ENOTSUP, "the relocations of %s are in Android's packed form",
			    object->path);
	if (!offer_relocations(search, dynamic_table(object, DT_RELA, DT_RELASZ), true) ||
	    !offer_relocations(search, dynamic_table(object, DT_REL, DT_RELSZ), false) ||
	    !offer_relocations(search, dynamic_table(object, DT_JMPREL, DT_PLTRELSZ),
			       plt_kind == DT_RELA) ||
	    !offer_packed_relocations(search, dynamic_table(object, DT_RELR, DT_RELRSZ)))
		return fail_corrupt(err, object, "its relocations cannot be read");
	return 0;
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
	struct search search = {object, span_of_code(object), dynamic_symbols(object), visit,
				context};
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
