/*
 * Split DWARF. The file keeps a skeleton of each unit, with its addresses and its line table, and
 * the entries are in a .dwo file or a .dwp package.
 *
 * libdw joins the two only by opening the path that the skeleton names. That could be a FIFO, and
 * is no help once files have moved or been packaged. So we find the entries ourselves, put them in
 * a memfd, and give libdw a stand-in for the skeleton that names the memfd.
 */
#include "dwarf/split_units.h"

#include <limits.h>

#include "base/memory_file.h"
#include "dwarf/debug_section.h"
#include "dwarf/internal.h"
#include "dwarf/split_files.h"
#include "elf/debug_file.h"
#include "elf/object.h"
#include "elf/open.h"

#define FD_PATH_SIZE 32

struct stand_in {
	struct writer entry;
	struct writer abbreviation;
	struct bytes headers;
	Elf *elf;
	Dwarf *dwarf; /* owns the split unit */
};

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

const char *skeleton_dwo_name(Dwarf_Die *die)
{
	const char *name = string_of(die, DW_AT_dwo_name);

	return name ? name : string_of(die, DW_AT_GNU_dwo_name);
}

/* ---- The stand-in ---- */

static void declare(struct stand_in *to, unsigned int name, unsigned int form)
{
	writer_leb128(&to->abbreviation, name);
	writer_leb128(&to->abbreviation, form);
}

static void write_string(struct stand_in *to, unsigned int name, const char *text)
{
	declare(to, name, DW_FORM_string);
	writer_string(&to->entry, text);
}

/* Writes the stand-in's root entry, in the 64-bit format, which has room for any offset. */
static void write_entry(struct stand_in *to, Dwarf_Die *skeleton, const char *dwo_path)
{
	static const unsigned int offsets[] = {DW_AT_stmt_list, DW_AT_addr_base,
					       DW_AT_GNU_addr_base, DW_AT_GNU_ranges_base,
					       DW_AT_rnglists_base};
	const char *directory = string_of(skeleton, DW_AT_comp_dir);
	Dwarf_Attribute attribute;
	Dwarf_Half version = 0;
	uint8_t address_size = 0;
	uint64_t id = 0, value;

	dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, &address_size, NULL);
	writer_number(&to->entry, version, 2);
	if (version >= 5) {
		writer_number(&to->entry, DW_UT_skeleton, 1);
		writer_number(&to->entry, address_size, 1);
	}
	writer_number(&to->entry, 0, 8); /* the offset of the abbreviations */
	writer_number(&to->entry, version >= 5 ? id : address_size, version >= 5 ? 8 : 1);

	writer_leb128(&to->entry, 1);
	writer_leb128(&to->abbreviation, 1);
	declare(to, version >= 5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit, DW_CHILDREN_no);
	write_string(to, DW_AT_GNU_dwo_name, dwo_path);
	if (directory)
		write_string(to, DW_AT_comp_dir, directory);
	declare(to, DW_AT_GNU_dwo_id, DW_FORM_data8);
	writer_number(&to->entry, id, 8);
	if (dwarf_lowpc(skeleton, &value) == 0) {
		declare(to, DW_AT_low_pc, DW_FORM_addr);
		writer_number(&to->entry, value, MIN(address_size, sizeof(value)));
	}
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		if (dwarf_formudata(dwarf_attr(skeleton, offsets[i], &attribute), &value) == 0) {
			declare(to, offsets[i], DW_FORM_sec_offset);
			writer_number(&to->entry, value, 8);
		}
	}
	declare(to, 0, 0);
	writer_leb128(&to->abbreviation, 0);
}

static void add_length(struct writer *entry)
{
	struct writer whole = {.big_endian = entry->big_endian, .failed = entry->failed};

	writer_number(&whole, DWARF3_LENGTH_64_BIT, 4);
	writer_number(&whole, entry->bytes.count, 8);
	writer_append(&whole, writer_contents(entry));
	vec_free(&entry->bytes);
	*entry = whole;
}

void stand_in_free(struct stand_in *stand_in)
{
	if (!stand_in)
		return;
	dwarf_end(stand_in->dwarf);
	elf_end(stand_in->elf);
	vec_free(&stand_in->headers);
	vec_free(&stand_in->entry.bytes);
	vec_free(&stand_in->abbreviation.bytes);
	free(stand_in);
}

/* Replaces the unit's skeleton. Nothing is opened until libdw is asked for the split unit. */
static bool make_stand_in(struct object *object, struct unit *unit, const char *dwo_path)
{
	struct image_section sections[] = {
		{.name = ".debug_info"},     {.name = ".debug_abbrev"},	  {.name = ".debug_addr"},
		{.name = ".debug_line"},     {.name = ".debug_str"},	  {.name = ".debug_ranges"},
		{.name = ".debug_line_str"}, {.name = ".debug_rnglists"},
	};
	struct stand_in *made = calloc(1, sizeof(*made));
	Dwarf_CU *cu;
	Dwarf_Die die;

	if (!made)
		return false;
	made->entry.big_endian = object->facts.big_endian;
	write_entry(made, &unit->die, dwo_path);
	add_length(&made->entry);
	sections[0].contents = writer_contents(&made->entry);
	sections[1].contents = writer_contents(&made->abbreviation);
	for (size_t i = 2; i < ARRAY_SIZE(sections); i++)
		sections[i].contents =
			debug_section(object->debug_info->dwarf, sections[i].name + 1);
	if (!made->entry.failed && !made->abbreviation.failed)
		made->elf =
			section_image_open(object, sections, ARRAY_SIZE(sections), &made->headers);
	if (made->elf)
		made->dwarf = dwarf_begin_elf(made->elf, DWARF_C_READ, NULL);
	if (dwarf_get_units(made->dwarf, NULL, &cu, NULL, NULL, &die, NULL) != 0) {
		stand_in_free(made);
		return false;
	}
	stand_in_free(unit->stand_in);
	unit->stand_in = made;
	unit->line_die = die;
	return true;
}

/* ---- Finding the entries ---- */

struct search {
	struct object *object;
	struct unit *unit;
	uint64_t id;
};

/* Returns 0, or -ENOENT if the image has no unit with the skeleton's ID, or another errno. */
static int join(struct search *search, const struct bytes *image)
{
	AUTO_CLOSE int fd = memory_file("sdtrace-dwo", image->items, image->count);
	struct unit *unit = search->unit;
	char path[FD_PATH_SIZE];
	Dwarf_Die split = {0};

	if (fd < 0)
		return fd;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!make_stand_in(search->object, unit, path))
		return -EBADMSG;
	dwarf_cu_info(unit->line_die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	if (!split.addr)
		return -ENOENT;
	unit->die = split;
	return 0;
}

/* Tries one file. If several files exist and none serves, the first failure is reported. */
static bool try_file(struct search *search, const struct object *file, bool is_package)
{
	AUTO_VEC struct bytes image = {0};
	int result = is_package ? dwp_extract(file, search->id, &image) : dwo_extract(file, &image);
	char **missing = &search->unit->missing;

	if (result == 0)
		result = join(search, &image);
	if (result == 0 || *missing)
		return result == 0;
	if (result == -ENOENT)
		*missing = format_new("the split DWARF in %s is from another build",
				      base_name(file->path));
	else
		*missing = format_new("the split DWARF in %s cannot be read: %s",
				      base_name(file->path),
				      result == -EBADMSG ? "it is corrupt" : strerror(-result));
	return false;
}

static bool try_dwo(void *context, const char *path)
{
	struct search *search = context;
	struct object *file = NULL;
	int result = object_open_debug_part(path, &file);
	bool found = result == 0 && try_file(search, file, false);

	if (result < 0 && result != -ENOENT && result != -ENOTDIR && !search->unit->missing)
		search->unit->missing = format_new(
			"the split DWARF in %s cannot be read: %s", base_name(path),
			result == -EACCES ? strerror(EACCES) : "it is no sound ELF file");
	object_close_elf(file);
	return found;
}

static bool add_package(void *context, const char *path)
{
	struct debug_info *info = context;
	struct object *package;

	if (object_open_debug_part(path, &package) < 0)
		return false;
	object_drop_fd(package);
	if (!vec_push(&info->packages, package))
		object_close_elf(package);
	return false;
}

static bool try_packages(struct search *search)
{
	struct debug_info *info = search->object->debug_info;

	if (!info->packages_sought)
		debug_each_package_path(search->object, add_package, info);
	info->packages_sought = true;
	vec_each(package, &info->packages)
		if (try_file(search, *package, true))
			return true;
	return false;
}

void split_unit_join(struct object *object, struct unit *unit)
{
	KEEP_SHORTAGE;
	struct search search = {.object = object, .unit = unit};
	const char *name = skeleton_dwo_name(&unit->die);
	const char *directory = string_of(&unit->die, DW_AT_comp_dir);

	dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, NULL, &search.id, NULL, NULL);
	if (try_packages(&search) ||
	    debug_each_dwo_path(object, directory, name, try_dwo, &search)) {
		free(take_pointer(unit->missing));
		return;
	}
	if (!unit->missing)
		unit->missing = format_new("the split DWARF in %s is missing", base_name(name));
	/*
	 * libdw would take a DWARF 4 skeleton that has children for the split half, and misread it.
	 * A stand-in has no children.
	 */
	if (make_stand_in(object, unit, ""))
		unit->die = unit->line_die;
}
