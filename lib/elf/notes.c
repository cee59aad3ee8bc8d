#include "elf/notes.h"

#include "elf/internal.h"
#include "elf/sections.h"

#define NOTE_HEADER_SIZE 12

static void enter_area(const struct object *object, struct note_walk *walk, uint64_t file_offset,
		       uint64_t size, uint64_t alignment)
{
	walk->area = object_cursor(object, file_offset, size);
	/* Markers are padded to 4 bytes whatever their section claims. */
	walk->alignment = alignment == 8 && !walk->holds_markers ? 8 : 4;
	walk->damaged |= walk->area.failed && walk->holds_markers;
}

static bool next_section(const struct object *object, struct note_walk *walk)
{
	while (walk->next_area < object->sections.count) {
		const struct section *section = &object->sections.items[walk->next_area++];
		const GElf_Shdr *header = &section->header;

		walk->holds_markers = strcmp(section->name, ".note.stapsdt") == 0;
		if (header->sh_type == SHT_NOTE ||
		    (header->sh_type == SHT_PROGBITS && walk->holds_markers)) {
			enter_area(object, walk, header->sh_offset, header->sh_size,
				   header->sh_addralign);
			return true;
		}
	}
	return false;
}

static bool next_segment(const struct object *object, struct note_walk *walk)
{
	while (walk->next_area < object->program_headers.count) {
		const GElf_Phdr *header = &object->program_headers.items[walk->next_area++];

		if (header->p_type == PT_NOTE) {
			enter_area(object, walk, header->p_offset, header->p_filesz,
				   header->p_align);
			return true;
		}
	}
	return false;
}

/* The padding may be missing after the last note. */
static void skip_padding(struct note_walk *walk, size_t used)
{
	size_t padding = (size_t)align_up(used, walk->alignment) - used;

	cursor_take(&walk->area, MIN(padding, cursor_left(&walk->area)));
}

bool raw_note_next(const struct object *object, struct note_walk *walk, const char *owner,
		   struct raw_note *out)
{
	struct cursor *area = &walk->area;

	for (;;) {
		while (cursor_left(area) == 0)
			if (!(object->sections.count > 1 ? next_section : next_segment)(object,
											walk))
				return false;

		size_t owner_size = (size_t)cursor_unsigned(area, 4);
		size_t size = (size_t)cursor_unsigned(area, 4);
		uint32_t type = (uint32_t)cursor_unsigned(area, 4);
		const char *name = cursor_take(area, owner_size);
		bool wanted = name && owner_size == strlen(owner) + 1 &&
			      memcmp(name, owner, owner_size) == 0;

		skip_padding(walk, NOTE_HEADER_SIZE + owner_size);

		const void *description = cursor_take(area, size);

		skip_padding(walk, size);
		if (area->failed) {
			walk->damaged |= wanted || walk->holds_markers;
		} else if (wanted) {
			*out = (struct raw_note){type,
						 cursor_over(description, size, area->big_endian)};
			return true;
		}
	}
}

struct cursor object_build_id(const struct object *object)
{
	struct note_walk walk = {0};
	struct raw_note note;

	while (raw_note_next(object, &walk, "GNU", &note))
		if (note.type == NT_GNU_BUILD_ID)
			return note.description;
	return (struct cursor){0};
}

const uint8_t *object_signature(const struct object *object, size_t *size)
{
	size_t limit = MIN(object->size, (size_t)page_size());
	uint64_t headers_end = object->header.e_phoff +
			       (uint64_t)object->header.e_phnum * object->header.e_phentsize;
	struct cursor build_id = object_build_id(object);

	*size = headers_end <= limit ? (size_t)headers_end : sizeof(Elf32_Ehdr);
	if (cursor_left(&build_id) && (size_t)(build_id.end - object->image) <= limit)
		*size = MAX(*size, (size_t)(build_id.end - object->image));
	return object->image;
}
