/*
 * libdw before 0.191 cannot read a package, and no release reads the several .debug_info.dwo
 * sections that gcc writes for type units. So a unit is cut out of either kind of file, into the
 * plain form that every release reads. The line table is left behind: the skeleton's table names
 * the same files.
 */
#include "dwarf/split_files.h"

#include <dwarf.h>

#include "elf/sections.h"

enum part {
	PART_INFO,
	PART_TYPES,
	PART_ABBREV,
	PART_STR_OFFSETS,
	PART_STR,
	PART_LOC,
	PART_LOCLISTS,
	PART_RNGLISTS,
	PART_COUNT,
};

/* A package's index names its columns by number: GNU's for DWARF 4, or DWARF 5's. 0 is none. */
static const struct {
	const char *name;
	const char *split_name;
	uint32_t gnu_column;
	uint32_t column;
} part_table[PART_COUNT] = {
	[PART_INFO] = {".debug_info", ".debug_info.dwo", 1, 1},
	[PART_TYPES] = {".debug_types", ".debug_types.dwo", 2, 0},
	[PART_ABBREV] = {".debug_abbrev", ".debug_abbrev.dwo", 3, 3},
	[PART_STR_OFFSETS] = {".debug_str_offsets", ".debug_str_offsets.dwo", 6, 6},
	[PART_STR] = {".debug_str", ".debug_str.dwo", 0, 0},
	[PART_LOC] = {".debug_loc", ".debug_loc.dwo", 5, 0},
	[PART_LOCLISTS] = {".debug_loclists", ".debug_loclists.dwo", 0, 5},
	[PART_RNGLISTS] = {".debug_rnglists", ".debug_rnglists.dwo", 0, 8},
};

#define GNU_INDEX_VERSION 2
#define INDEX_COLUMNS_MAX 16
#define SIGNATURE_SIZE 8

struct extract {
	const struct object *file;
	struct writer parts[PART_COUNT];
};

static struct extract extract_begin(const struct object *file)
{
	struct extract extract = {.file = file};

	for (size_t i = 0; i < PART_COUNT; i++)
		extract.parts[i].big_endian = file->facts.big_endian;
	return extract;
}

/* Frees the parts. Returns `result` if that is already a failure. */
static int extract_end(struct extract *extract, int result, struct bytes *image)
{
	struct image_section sections[PART_COUNT];

	for (size_t i = 0; i < PART_COUNT; i++) {
		sections[i] = (struct image_section){part_table[i].name,
						     writer_contents(&extract->parts[i])};
		if (extract->parts[i].failed)
			result = -ENOMEM;
	}
	if (result == 0 && extract->parts[PART_INFO].bytes.count == 0)
		result = -EBADMSG;
	if (result == 0 && !section_image_write(extract->file, sections, PART_COUNT, image))
		result = -ENOMEM;
	for (size_t i = 0; i < PART_COUNT; i++)
		vec_free(&extract->parts[i].bytes);
	return result;
}

int dwo_extract(const struct object *file, struct bytes *image)
{
	struct extract extract = extract_begin(file);
	uint64_t stored = 0;

	vec_each(section, &file->sections) {
		for (size_t i = 0; i < PART_COUNT; i++) {
			if (strcmp(section->name, part_table[i].split_name) != 0)
				continue;
			/* Sections that overlap could ask for any amount of memory. */
			if (section->header.sh_size > file->size - stored)
				return extract_end(&extract, -EBADMSG, image);
			stored += section->header.sh_size;
			writer_append(&extract.parts[i], object_contents(file, &section->header));
		}
	}
	return extract_end(&extract, 0, image);
}

/* ---- A package's index ---- */

struct index {
	bool is_gnu;
	uint64_t column_count;
	uint64_t slot_count; /* a power of two; 0 if the index is missing or damaged */
	struct cursor ids;   /* these two by slot */
	struct cursor rows;
	struct cursor offsets; /* after a row that names the columns */
	struct cursor sizes;
};

static struct index index_read(const struct object *package, const char *name)
{
	struct cursor at = object_contents(package, object_section(package, name));
	struct index index = {.is_gnu = cursor_unsigned(&at, 4) == GNU_INDEX_VERSION};

	index.column_count = cursor_unsigned(&at, 4);

	uint64_t unit_count = cursor_unsigned(&at, 4), slot_count = cursor_unsigned(&at, 4);

	if (index.column_count > INDEX_COLUMNS_MAX || (slot_count & (slot_count - 1)))
		return index;
	index.ids = cursor_take_part(&at, slot_count * SIGNATURE_SIZE);
	index.rows = cursor_take_part(&at, slot_count * 4);
	index.offsets = cursor_take_part(&at, (unit_count + 1) * index.column_count * 4);
	index.sizes = cursor_take_part(&at, unit_count * index.column_count * 4);
	index.slot_count = at.failed ? 0 : slot_count;
	return index;
}

/*
 * Returns a unit's row, from 1, or 0 if it has none. No tool writes a full table, but a damaged one
 * could be, so the search is bounded.
 */
static uint64_t index_row(const struct index *index, uint64_t id)
{
	uint64_t mask = index->slot_count - 1, slot = id & mask;

	for (size_t tries = 0; tries < MIN(index->slot_count, 256); tries++) {
		uint64_t row = cursor_item(index->rows, slot, 4);

		if (row == 0 || cursor_item(index->ids, slot, SIGNATURE_SIZE) == id)
			return row;
		slot = (slot + (id >> 32 | 1)) & mask;
	}
	return 0;
}

/* What a unit has in one section of the package. It is empty if the index has no such column. */
static struct cursor contribution(const struct object *package, const struct index *index,
				  uint64_t row, enum part part)
{
	uint32_t wanted = index->is_gnu ? part_table[part].gnu_column : part_table[part].column;

	for (uint64_t column = 0; wanted && column < index->column_count; column++) {
		if (cursor_item(index->offsets, column, 4) != wanted)
			continue;

		struct cursor section = object_contents(
			package, object_section(package, part_table[part].split_name));
		uint64_t cell = row * index->column_count + column;

		cursor_take(&section, cursor_item(index->offsets, cell, 4));
		return cursor_take_part(&section,
					cursor_item(index->sizes, cell - index->column_count, 4));
	}
	return cursor_over(NULL, 0, package->facts.big_endian);
}

/* ---- Cutting a unit out ---- */

struct unit_header {
	uint64_t version;
	size_t offset_size;
	size_t abbrev_field; /* the offset of the field that locates its abbreviations */
};

static struct unit_header header_of(struct cursor unit)
{
	const uint8_t *start = unit.at;
	struct unit_header header;
	struct cursor contents = debug_take_entry(&unit, &header.offset_size);

	header.version = cursor_unsigned(&contents, 2);
	if (header.version >= 5)
		cursor_take(&contents, 2); /* its kind, and the size of an address */
	header.abbrev_field = contents.failed ? 0 : (size_t)(contents.at - start);
	return header;
}

/*
 * All units of a package share the strings, so only those that this unit lists are copied. Returns
 * the base of the unit's string offsets.
 */
static uint64_t copy_strings(struct extract *extract, struct cursor offsets,
			     const struct unit_header *header)
{
	const struct object *package = extract->file;
	struct cursor strings =
		object_contents(package, object_section(package, part_table[PART_STR].split_name));
	struct writer *table = &extract->parts[PART_STR_OFFSETS], *text = &extract->parts[PART_STR];
	size_t limit = text->bytes.count + cursor_left(&strings);

	if (header->version >= 5)
		writer_append(table, cursor_take_part(&offsets, 2 * header->offset_size));

	uint64_t base = table->bytes.count;

	while (cursor_left(&offsets) && !offsets.failed) {
		const char *name =
			table_string(strings, cursor_unsigned(&offsets, header->offset_size));

		writer_number(table, text->bytes.count, header->offset_size);
		writer_string(text, name && text->bytes.count <= limit ? name : "");
	}
	return base;
}

/*
 * A type unit may come from another source file, with strings of its own. So its root entry is
 * given a DW_AT_str_offsets_base, as an implicit constant, which takes no room in the entry itself.
 */
static void copy_abbreviations(struct writer *out, struct cursor from, uint64_t strings_base)
{
	for (struct cursor start = from; cursor_uleb128(&from); start = from) {
		bool is_root = cursor_uleb128(&from) == DW_TAG_type_unit;

		cursor_take(&from, 1); /* whether it has children */
		writer_append(out, cursor_take_part(&start, (size_t)(from.at - start.at)));
		if (is_root) {
			writer_leb128(out, DW_AT_str_offsets_base);
			writer_leb128(out, DW_FORM_implicit_const);
			writer_leb128(out, strings_base);
		}
		for (uint64_t name = 1; name;) {
			name = cursor_uleb128(&from);
			if (cursor_uleb128(&from) == DW_FORM_implicit_const)
				cursor_sleb128(&from);
		}
		writer_append(out, cursor_take_part(&start, (size_t)(from.at - start.at)));
	}
	writer_number(out, 0, 1);
}

struct type_search {
	struct extract *extract;
	struct index index;
	struct map copied;	  /* by row */
	struct map abbreviations; /* the copy's offset, by the address of the original */
	VEC(uint64_t) pending;	  /* rows */
};

/* Any eight bytes may be a type's signature. A false match costs no more than a needless copy. */
static bool find_references(struct type_search *search, struct cursor unit)
{
	for (; cursor_left(&unit) >= SIGNATURE_SIZE; unit.at++) {
		uint64_t row = index_row(&search->index, cursor_item(unit, 0, SIGNATURE_SIZE));

		if (row && !map_get(&search->copied, row) &&
		    !(map_put(&search->copied, row, search) && vec_push(&search->pending, row)))
			return false;
	}
	return true;
}

static int copy_type_unit(struct type_search *search, uint64_t row)
{
	struct extract *extract = search->extract;
	const struct index *index = &search->index;
	enum part part = index->is_gnu ? PART_TYPES : PART_INFO;
	struct cursor unit = contribution(extract->file, index, row, part);
	struct cursor abbreviations = contribution(extract->file, index, row, PART_ABBREV);
	struct unit_header header = header_of(unit);
	size_t offset;

	if (!header.abbrev_field || abbreviations.failed)
		return -EBADMSG;
	if (!map_get_index(&search->abbreviations, (uintptr_t)abbreviations.at, &offset)) {
		struct cursor strings = contribution(extract->file, index, row, PART_STR_OFFSETS);

		offset = extract->parts[PART_ABBREV].bytes.count;
		copy_abbreviations(&extract->parts[PART_ABBREV], abbreviations,
				   copy_strings(extract, strings, &header));
		if (!map_put_index(&search->abbreviations, (uintptr_t)abbreviations.at, offset))
			return -ENOMEM;
	}
	writer_append(&extract->parts[part], cursor_take_part(&unit, header.abbrev_field));
	writer_number(&extract->parts[part], offset + cursor_unsigned(&unit, header.offset_size),
		      header.offset_size);
	writer_append(&extract->parts[part], unit);
	return find_references(search, unit) ? 0 : -ENOMEM;
}

/* Copies the type units that the unit refers to, directly or through others. */
static int copy_type_units(struct extract *extract, struct cursor unit)
{
	struct type_search search = {extract,
				     .index = index_read(extract->file, ".debug_tu_index")};
	int result = search.index.slot_count == 0 || find_references(&search, unit) ? 0 : -ENOMEM;

	while (result == 0 && search.pending.count)
		result = copy_type_unit(&search, search.pending.items[--search.pending.count]);
	map_free(&search.copied);
	map_free(&search.abbreviations);
	vec_free(&search.pending);
	return result;
}

int dwp_extract(const struct object *package, uint64_t id, struct bytes *image)
{
	static const enum part whole[] = {PART_INFO, PART_ABBREV, PART_LOC, PART_LOCLISTS,
					  PART_RNGLISTS};
	struct index index = index_read(package, ".debug_cu_index");
	uint64_t row = index_row(&index, id);

	if (row == 0)
		return index.slot_count ? -ENOENT : -EBADMSG;

	struct extract extract = extract_begin(package);
	struct cursor unit = contribution(package, &index, row, PART_INFO);
	struct unit_header header = header_of(unit);

	for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
		writer_append(&extract.parts[whole[i]],
			      contribution(package, &index, row, whole[i]));
	copy_strings(&extract, contribution(package, &index, row, PART_STR_OFFSETS), &header);
	return extract_end(&extract, copy_type_units(&extract, unit), image);
}
