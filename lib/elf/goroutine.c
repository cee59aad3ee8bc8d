#include "elf/goroutine.h"

#include "elf/internal.h"

#define BUILD_INFO_HEADER 32 /* since Go 1.18, the name of the release follows it */
#define RELEASE_PREFIX "go1."

/* Of runtime.g.goid, on 64-bit machines. */
static const struct {
	unsigned long first, last;
	uint32_t offset;
} layouts[] = {{18, 22, 152}, {23, 24, 160}, {25, 26, 152}};

uint32_t object_goroutine_id_offset(const struct object *object)
{
	const GElf_Shdr *section = object_section(object, ".go.buildinfo");
	char release[16] = "";

	if (!section)
		return 0;

	struct cursor info = object_cursor(object, section->sh_offset, section->sh_size);

	cursor_take(&info, BUILD_INFO_HEADER);

	size_t length = (size_t)cursor_uleb128(&info);
	const char *text = cursor_take(&info, length);

	if (text)
		memcpy(release, text, MIN(length, sizeof(release) - 1));

	unsigned long minor = starts_with(release, RELEASE_PREFIX)
				      ? strtoul(release + strlen(RELEASE_PREFIX), NULL, 10)
				      : 0;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (minor >= layouts[i].first && minor <= layouts[i].last)
			return layouts[i].offset;
	return 0;
}
