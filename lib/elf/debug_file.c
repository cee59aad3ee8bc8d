#include "elf/debug_file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "elf/debuginfod.h"
#include "elf/internal.h"
#include "elf/notes.h"
#include "elf/object.h"
#include "elf/open.h"
#include "elf/sections.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* Returns the folders to search in turn: the user's, then the system's, and then NULL. */
static const char *root_at(const struct object *object, size_t index)
{
	size_t count = object->debug_dirs ? object->debug_dirs->paths.count : 0;

	if (index < count)
		return object->debug_dirs->paths.items[index];
	return index == count ? DEBUG_ROOT : NULL;
}

/*
 * A debug file is used only if it provably belongs: by its build ID or, without one, its checksum.
 */
struct wanted {
	struct cursor build_id;
	uint32_t checksum;
	struct object *found;
};

static uint32_t crc32_of(const uint8_t *bytes, size_t size)
{
	uint32_t table[256], crc = UINT32_MAX;

	for (uint32_t i = 0; i < ARRAY_SIZE(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	for (size_t i = 0; i < size; i++)
		crc = table[(crc ^ bytes[i]) & 0xff] ^ crc >> 8;
	return ~crc;
}

static bool is_wanted(const struct object *candidate, const struct wanted *wanted)
{
	size_t size = cursor_left(&wanted->build_id);
	struct cursor build_id = object_build_id(candidate);

	if (size == 0)
		return crc32_of(candidate->image, candidate->size) == wanted->checksum;
	/* The stripped file has the same build ID, and may have the same name. */
	return cursor_left(&build_id) == size &&
	       memcmp(build_id.at, wanted->build_id.at, size) == 0 &&
	       (object_section(candidate, ".symtab") || object_section(candidate, ".debug_info") ||
		object_section(candidate, ".debug_str"));
}

struct path_search {
	path_visitor *visit;
	void *context;
};

PRINTF_LIKE(2, 3)
static bool offer(const struct path_search *search, const char *format, ...)
{
	KEEP_SHORTAGE;
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);

	return length >= 0 && length < PATH_MAX && search->visit(search->context, path);
}

static bool try_path(void *context, const char *path)
{
	struct wanted *wanted = context;
	struct object *candidate;

	if (object_open_debug_part(path, &candidate) < 0)
		return false;
	object_drop_fd(candidate);
	if (is_wanted(candidate, wanted))
		wanted->found = candidate;
	else
		object_close_elf(candidate);
	return wanted->found;
}

static bool spell_build_id(struct cursor build_id, char hex[2 * BUILD_ID_MAX + 1])
{
	size_t size = cursor_left(&build_id);

	if (size < 2 || size > BUILD_ID_MAX)
		return false;
	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", build_id.at[i]);
	return true;
}

static bool try_build_id(const struct object *object, struct wanted *wanted)
{
	const struct path_search search = {try_path, wanted};
	char hex[2 * BUILD_ID_MAX + 1];
	const char *root;

	if (!spell_build_id(wanted->build_id, hex))
		return false;
	for (size_t i = 0; (root = root_at(object, i)); i++)
		if (offer(&search, "%s/.build-id/%.2s/%s.debug", root, hex, hex + 2))
			return true;

	AUTO_FREE char *cache = debuginfod_cache_folder();

	return cache && offer(&search, "%s/%s/debuginfo", cache, hex);
}

/* Returns the object's path with symbolic links resolved. The caller frees it. */
static char *resolve(const struct object *object)
{
	KEEP_SHORTAGE;

	return realpath(object->path, NULL);
}

/* Returns the folder of the object's resolved path, without a final slash. The caller frees it. */
static char *directory_of(const struct object *object)
{
	char *path = resolve(object);

	if (path)
		*strrchr(path, '/') = '\0';
	return path;
}

/* A root may mirror the whole tree of folders, or hold its files side by side. */
static bool offer_under_roots(const struct path_search *search, const struct object *object,
			      const char *directory, const char *name, const char *suffix)
{
	const char *root;

	for (size_t i = 0; (root = root_at(object, i)); i++)
		if ((directory && offer(search, "%s/%s/%s%s", root, directory, name, suffix)) ||
		    offer(search, "%s/%s%s", root, name, suffix))
			return true;
	return false;
}

static bool try_debug_link(const struct object *object, struct wanted *wanted)
{
	const struct path_search search = {try_path, wanted};
	struct cursor link = object_contents(object, object_section(object, ".gnu_debuglink"));
	const char *name = cursor_string(&link);

	if (!name || strchr(name, '/'))
		return false;

	AUTO_FREE char *directory = directory_of(object);

	cursor_take(&link, -(strlen(name) + 1) % 4);
	wanted->checksum = (uint32_t)cursor_unsigned(&link, 4);
	return (directory && (offer(&search, "%s/%s", directory, name) ||
			      offer(&search, "%s/.debug/%s", directory, name))) ||
	       offer_under_roots(&search, object, directory, name, "");
}

struct object *object_debug_file(struct object *object)
{
	if (object->debug_file_sought || object->debug_only)
		return object->debug_file;

	struct wanted wanted = {.build_id = object_build_id(object)};

	object->debug_file_sought = true;
	if (try_build_id(object, &wanted) || try_debug_link(object, &wanted))
		object->debug_file = wanted.found;
	return object->debug_file;
}

static bool holds_dwarf(const struct object *object)
{
	return object &&
	       (object_section(object, ".debug_info") || object_section(object, ".zdebug_info"));
}

bool object_has_debug_info(struct object *object)
{
	return holds_dwarf(object) || holds_dwarf(object_debug_file(object));
}

struct object *debug_supplement_open(const struct object *object, const struct object *source,
				     const char *name, struct cursor build_id)
{
	struct wanted wanted = {.build_id = build_id};
	const struct path_search search = {try_path, &wanted};
	AUTO_FREE char *directory = name[0] == '/' ? strdup("") : directory_of(source);

	if (try_build_id(object, &wanted) ||
	    (directory && offer(&search, "%s/%s", directory, name)))
		return wanted.found;
	/* A debug package that was unpacked elsewhere still names the system's folder. */
	offer_under_roots(&search, object, NULL,
			  starts_with(name, DEBUG_ROOT "/") ? name + strlen(DEBUG_ROOT)
							    : base_name(name),
			  "");
	return wanted.found;
}

/* ---- Split DWARF ---- */

bool debug_each_package_path(struct object *object, path_visitor *visit, void *context)
{
	const struct path_search search = {visit, context};
	const struct object *debug_file = object_debug_file(object);
	AUTO_FREE char *real_path = resolve(object);
	AUTO_FREE char *directory = directory_of(object);
	const char *path = real_path ? real_path : object->path;
	char hex[2 * BUILD_ID_MAX + 1];
	const char *root;

	if (offer(&search, "%s.dwp", path) ||
	    (strcmp(path, object->path) != 0 && offer(&search, "%s.dwp", object->path)) ||
	    (debug_file && offer(&search, "%s.dwp", debug_file->path)))
		return true;
	if (spell_build_id(object_build_id(object), hex))
		for (size_t i = 0; (root = root_at(object, i)); i++)
			if (offer(&search, "%s/.build-id/%.2s/%s.dwp", root, hex, hex + 2))
				return true;
	return offer_under_roots(&search, object, directory, base_name(path), ".dwp");
}

bool debug_each_dwo_path(const struct object *object, const char *compiled_in, const char *name,
			 path_visitor *visit, void *context)
{
	const struct path_search search = {visit, context};
	AUTO_FREE char *directory = directory_of(object);
	const char *start = name[0] == '/' ? "" : compiled_in ? compiled_in : ".";

	/* A reproducible build records no more than "." for its folder. */
	if (name[0] == '/'    ? offer(&search, "%s", name)
	    : start[0] == '/' ? offer(&search, "%s/%s", start, name)
			      : directory && offer(&search, "%s/%s/%s", directory, start, name))
		return true;
	/*
	 * If the build tree has moved, some tail of the recorded path may still lead to the file.
	 */
	for (const char *tail = name + strspn(name, "/"); *tail; tail += strspn(tail, "/")) {
		if ((directory && offer(&search, "%s/%s", directory, tail)) ||
		    offer_under_roots(&search, object, start[0] ? start : NULL, tail, ""))
			return true;
		tail = strchrnul(tail, '/');
	}
	return false;
}

/* ---- Downloads ---- */

/* The DWARF that dwz moved out of a debug file needs a download of its own. */
static void fetch_supplement(const struct object *object)
{
	const struct object *debug_file = object->debug_file;
	const GElf_Shdr *section = object_section(debug_file, ".gnu_debugaltlink");

	if (!section)
		return;

	struct cursor link = object_cursor(debug_file, section->sh_offset, section->sh_size);
	const char *name = cursor_string(&link);
	struct object *present =
		name ? debug_supplement_open(object, debug_file, name, link) : NULL;

	if (name && !present)
		debuginfod_download(link, object->cancel);
	object_close_elf(present);
}

void object_fetch_debug_file(struct object *object)
{
	if (!debuginfod_is_wanted())
		return;
	if (!object_has_debug_info(object) && !object->debug_file) {
		debuginfod_download(object_build_id(object), object->cancel);
		object->debug_file_sought = false;
	}
	if (object_has_debug_info(object) && object->debug_file)
		fetch_supplement(object);
}
