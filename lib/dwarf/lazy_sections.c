#include "dwarf/lazy_sections.h"

#include "dwarf/section_image.h"
#include "elf/packed_section.h"
#include "elf/sections.h"

#define LONGEST_LENGTH 12 /* the bytes of the field that starts a 64-bit entry */

enum {
	LAZY_INFO,
	LAZY_LINE,
	LAZY_LOCLISTS,
	LAZY_LOC,
	LAZY_COUNT,
};

/* The sections that are read at all, with the lazy ones first. */
static const char *const names[] = {
	[LAZY_INFO] = ".debug_info",
	[LAZY_LINE] = ".debug_line",
	[LAZY_LOCLISTS] = ".debug_loclists",
	[LAZY_LOC] = ".debug_loc",
	".debug_abbrev",
	".debug_addr",
	".debug_line_str",
	".debug_ranges",
	".debug_rnglists",
	".debug_str",
	".debug_str_offsets",
	".debug_types",
	".gnu_debugaltlink",
};

struct lazy_sections {
	struct packed_section *packed[LAZY_COUNT]; /* NULL for one that is whole, or missing */
	bool units_are_lazy;
	VEC(uint64_t) list_ends; /* of the units' parts of .debug_loclists, as far as known */
	struct bytes headers;
	Elf *elf;
};

/*
 * libdw follows a reference into another unit by itself, and would find zeroes there. dwz, Go and
 * link-time optimisation write such references.
 */
static bool units_stand_alone(struct cursor abbreviations)
{
	while (cursor_left(&abbreviations) > 0) {
		if (cursor_uleb128(&abbreviations) == 0)
			continue;
		cursor_uleb128(&abbreviations); /* the tag */
		cursor_take(&abbreviations, 1); /* whether it has children */
		for (uint64_t name = 1, form = 1; name || form;) {
			name = cursor_uleb128(&abbreviations);
			form = cursor_uleb128(&abbreviations);
			if (form == DW_FORM_implicit_const)
				cursor_sleb128(&abbreviations);
			if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 ||
			    form == DW_FORM_GNU_ref_alt || form == DW_FORM_indirect)
				return false;
		}
	}
	return !abbreviations.failed;
}

static bool keep_all(struct packed_section *section)
{
	return !section || packed_section_keep(section, 0, UINT64_MAX);
}

static bool make_image(struct lazy_sections *sections, const struct object *source)
{
	struct image_section parts[ARRAY_SIZE(names)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const GElf_Shdr *header = object_section(source, names[i]);
		struct packed_section *packed =
			i < LAZY_COUNT ? sections->packed[i] = packed_section_open(source, header)
				       : NULL;
		struct cursor contents =
			packed ? packed_section_contents(packed) : object_contents(source, header);

		if (cursor_left(&contents))
			parts[count++] = (struct image_section){names[i], contents};
	}
	sections->elf = section_image_open(source, parts, count, &sections->headers);
	return sections->elf;
}

static bool is_packed(const struct object *source, const char *name)
{
	struct packed_section *section = packed_section_open(source, object_section(source, name));
	bool result = section;

	packed_section_free(section);
	return result;
}

struct lazy_sections *lazy_sections_open(const struct object *source)
{
	struct lazy_sections *sections =
		is_packed(source, names[LAZY_INFO]) ? calloc(1, sizeof(*sections)) : NULL;

	if (!sections)
		return NULL;
	sections->units_are_lazy =
		units_stand_alone(object_contents(source, object_section(source, ".debug_abbrev")));
	if (!make_image(sections, source) ||
	    (!sections->units_are_lazy &&
	     !(keep_all(sections->packed[LAZY_INFO]) && keep_all(sections->packed[LAZY_LINE]))))
		lazy_sections_free(take_pointer(sections));
	return sections;
}

void lazy_sections_free(struct lazy_sections *sections)
{
	if (!sections)
		return;
	elf_end(sections->elf);
	for (size_t i = 0; i < LAZY_COUNT; i++)
		packed_section_free(sections->packed[i]);
	vec_free(&sections->list_ends);
	vec_free(&sections->headers);
	free(sections);
}

Elf *lazy_sections_elf(const struct lazy_sections *sections)
{
	return sections->elf;
}

/* The size of an entry that starts with its length; after damage, that of all the rest. */
static uint64_t entry_size(struct packed_section *section, uint64_t offset)
{
	struct cursor rest = packed_section_contents(section);
	size_t offset_size;

	cursor_take(&rest, offset);

	size_t before = cursor_left(&rest);

	debug_take_entry(&rest, &offset_size);
	return rest.failed ? before : before - cursor_left(&rest);
}

static void keep_entry(struct packed_section *section, uint64_t offset)
{
	if (section && packed_section_keep(section, offset, LONGEST_LENGTH))
		packed_section_keep(section, offset, entry_size(section, offset));
}

static struct packed_section *units_of(const struct lazy_sections *sections)
{
	return sections && sections->units_are_lazy ? sections->packed[LAZY_INFO] : NULL;
}

bool lazy_sections_borrow_unit(struct lazy_sections *sections, uint64_t offset)
{
	struct packed_section *info = units_of(sections);

	return !info || (packed_section_borrow(info, offset, LONGEST_LENGTH) &&
			 packed_section_borrow(info, offset, entry_size(info, offset)));
}

void lazy_sections_give_back(struct lazy_sections *sections)
{
	if (units_of(sections))
		packed_section_borrow(units_of(sections), 0, 0);
}

void lazy_sections_keep_unit(struct lazy_sections *sections, uint64_t offset)
{
	keep_entry(units_of(sections), offset);
}

void lazy_sections_keep_lines(struct lazy_sections *sections, uint64_t offset)
{
	if (sections)
		keep_entry(sections->packed[LAZY_LINE], offset);
}

/* A list does not say where it ends, but the lists of each unit lie in an entry that does. */
static void keep_lists_around(struct lazy_sections *sections, uint64_t offset)
{
	struct packed_section *lists = sections->packed[LAZY_LOCLISTS];
	uint64_t start = 0;

	for (size_t i = 0;; start = sections->list_ends.items[i++]) {
		if (i == sections->list_ends.count) {
			uint64_t size = packed_section_borrow(lists, start, LONGEST_LENGTH)
						? entry_size(lists, start)
						: 0;

			if (size == 0 || !vec_push(&sections->list_ends, start + size))
				return;
		}
		if (offset < sections->list_ends.items[i]) {
			packed_section_keep(lists, start, sections->list_ends.items[i] - start);
			return;
		}
	}
}

void lazy_sections_keep_locations(struct lazy_sections *sections, Dwarf_Attribute *attribute)
{
	unsigned int form = dwarf_whatform(attribute);
	Dwarf_Half version;
	Dwarf_Word offset;
	Dwarf_Die unit;

	if (!sections || dwarf_getelf(dwarf_cu_getdwarf(attribute->cu)) != sections->elf ||
	    (form != DW_FORM_sec_offset && form != DW_FORM_loclistx && form != DW_FORM_data4 &&
	     form != DW_FORM_data8) ||
	    !dwarf_cu_die(attribute->cu, &unit, &version, NULL, NULL, NULL, NULL, NULL))
		return;
	if (version < 5) {
		keep_all(sections->packed[LAZY_LOC]);
		return;
	}

	/* An index leads through a table, which lies in the same entry as the lists. */
	Dwarf_Attribute base;
	Dwarf_Attribute *place = form == DW_FORM_loclistx
					 ? dwarf_attr(&unit, DW_AT_loclists_base, &base)
					 : attribute;

	if (sections->packed[LAZY_LOCLISTS] && dwarf_formudata(place, &offset) == 0)
		keep_lists_around(sections, offset);
	else
		keep_all(sections->packed[LAZY_LOCLISTS]);
}

bool lazy_sections_lend(const struct lazy_sections *sections, const void *memory)
{
	if (!units_of(sections))
		return false;

	struct cursor info = packed_section_contents(units_of(sections));

	return (uintptr_t)memory - (uintptr_t)info.at < cursor_left(&info);
}
