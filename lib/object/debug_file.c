/* Finding separate debug files on this machine. One is used only if it provably belongs. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "object/functions.h"
#include "object/internal.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* How to recognise the file: by its build ID or, where there is none, by its checksum. */
struct wanted {
	struct cursor build_id;
	uint32_t checksum;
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

PRINTF_LIKE(2, 3)
static struct object *try_path(const struct wanted *wanted, const char *format, ...)
{
	KEEP_SHORTAGE;
	struct object *candidate;
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);

	if (length < 0 || length >= PATH_MAX || object_open_debug_part(path, &candidate) < 0)
		return NULL;
	if (is_wanted(candidate, wanted))
		return candidate;
	object_close(candidate);
	return NULL;
}

static struct object *try_build_id(const struct wanted *wanted)
{
	size_t size = cursor_left(&wanted->build_id);
	char hex[2 * BUILD_ID_MAX + 1];

	if (size < 2 || size > BUILD_ID_MAX)
		return NULL;
	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", wanted->build_id.at[i]);

	struct object *found =
		try_path(wanted, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
	AUTO_FREE char *cache = found ? NULL : debuginfod_cache_folder();

	return cache ? try_path(wanted, "%s/%s/debuginfo", cache, hex) : found;
}

/* With links resolved, and without a final slash. The caller frees it. */
static char *directory_of(const struct object *object)
{
	KEEP_SHORTAGE;
	char *path = realpath(object->path, NULL);

	if (path)
		*strrchr(path, '/') = '\0';
	return path;
}

static struct object *try_debug_link(const struct object *object, struct wanted *wanted)
{
	const GElf_Shdr *section = object_section(object, ".gnu_debuglink");

	if (!section)
		return NULL;

	struct cursor link = object_cursor(object, section->sh_offset, section->sh_size);
	const char *name = cursor_string(&link);
	AUTO_FREE char *directory = directory_of(object);

	if (!name || !directory || strchr(name, '/'))
		return NULL;
	cursor_take(&link, -(strlen(name) + 1) % 4);
	wanted->checksum = (uint32_t)cursor_unsigned(&link, 4);

	struct object *found = try_path(wanted, "%s/%s", directory, name);

	if (!found)
		found = try_path(wanted, "%s/.debug/%s", directory, name);
	return found ? found : try_path(wanted, DEBUG_ROOT "%s/%s", directory, name);
}

struct object *object_debug_file(struct object *object)
{
	if (object->debug_file_sought || object->debug_only)
		return object->debug_file;

	struct wanted wanted = {.build_id = object_build_id(object)};

	object->debug_file_sought = true;
	object->debug_file = try_build_id(&wanted);
	if (!object->debug_file)
		object->debug_file = try_debug_link(object, &wanted);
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

struct object *debug_supplement_open(const struct object *object, const char *name,
				     struct cursor build_id)
{
	const struct wanted wanted = {.build_id = build_id};
	struct object *found = try_build_id(&wanted);

	if (found)
		return found;
	if (name[0] == '/')
		return try_path(&wanted, "%s", name);

	AUTO_FREE char *directory = directory_of(object);

	return directory ? try_path(&wanted, "%s/%s", directory, name) : NULL;
}
