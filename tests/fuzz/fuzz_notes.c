/* An input is an ELF file: its notes, and the tables that arming them takes. */
#include <gelf.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/dialects.h"
#include "base/vec.h"
#include "dwarf/close.h"
#include "elf/eh_frame.h"
#include "elf/entry_points.h"
#include "elf/notes.h"
#include "elf/open.h"
#include "elf/sdt_notes.h"
#include "fuzz/fuzz.h"
#include "fuzz/poison.h"
#include "lang/probe.h"
#include "resolve/resolve.h"

#define NT_STAPSDT 3

struct input {
	const uint8_t *data;
	size_t size;
	Elf *elf; /* the second opinion */
	struct object *object;
	const uint8_t *image; /* the object's view of the same bytes */
};

static bool is_in_file(const struct input *input, const char *text)
{
	uintptr_t offset = (uintptr_t)text - (uintptr_t)input->image;

	return offset < input->size && memchr(text, 0, input->size - offset);
}

/* Whether a PT_LOAD with this flag has the bytes, and from `file_offset` unless that is NULL. */
static bool is_loaded(const struct input *input, uint64_t link_address, size_t size, uint32_t flag,
		      const uint64_t *file_offset)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(input->elf, i, &header); i++) {
		uint64_t skipped = link_address - header.p_vaddr;
		uint64_t extent = file_offset ? header.p_filesz : header.p_memsz;

		if (header.p_type == PT_LOAD && header.p_flags & flag && skipped < extent &&
		    size <= extent - skipped &&
		    (!file_offset || *file_offset == header.p_offset + skipped))
			return true;
	}
	return false;
}

/* A note that is not dead gets its code patched and its semaphore added to. */
static void check_note(const struct input *input, const struct note *note)
{
	const struct dialect *dialect = object_facts(input->object)->dialect;

	INVARIANT(is_in_file(input, note->provider) && is_in_file(input, note->name));
	INVARIANT(!note->arguments[0] || is_in_file(input, note->arguments));
	if (note->dead)
		return;
	INVARIANT(note->file_offset < input->size);
	INVARIANT(is_loaded(input, note->link_address, 1, PF_X, &note->file_offset));
	INVARIANT(!dialect || dialect_is_marker(dialect, input->data + note->file_offset,
						input->size - note->file_offset));
	if (note->semaphore)
		INVARIANT(note->semaphore % 2 == 0 &&
			  is_loaded(input, note->semaphore, 2, PF_W, NULL));
	if (note->semaphore_offset)
		INVARIANT(is_loaded(input, note->semaphore, 2, PF_W, &note->semaphore_offset));
}

static bool has_note_at(const struct input *input, const struct note *notes, size_t count,
			uint64_t provider_offset)
{
	for (size_t i = 0; i < count; i++)
		if ((const uint8_t *)notes[i].provider == input->image + provider_offset)
			return true;
	return false;
}

/* No marker that libelf finds is missing. It pads by the section's alignment, and markers do not.
 */
static void check_against_libelf(const struct input *input, const struct note *notes, size_t count)
{
	size_t addresses = 3 * gelf_fsize(input->elf, ELF_T_ADDR, 1, EV_CURRENT);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(input->elf, section));) {
		bool plain = gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
			     header.sh_addralign == 4 && !(header.sh_flags & SHF_COMPRESSED);
		Elf_Data *area = plain ? elf_getdata(section, NULL) : NULL;
		size_t owner, description;
		GElf_Nhdr note;

		for (size_t at = 0;
		     area && (at = gelf_getnote(area, at, &note, &owner, &description));)
			if (note.n_type == NT_STAPSDT && note.n_namesz == sizeof("stapsdt") &&
			    memcmp((char *)area->d_buf + owner, "stapsdt", note.n_namesz) == 0)
				INVARIANT(has_note_at(input, notes, count,
						      header.sh_offset + description + addresses));
	}
}

static size_t count_sites(struct object *object, const char *text)
{
	struct sites sites = {0};
	struct error err = {0};
	struct probe_spec *probe;

	INVARIANT(probe_parse(text, &probe, NULL) == 0);

	int result = probe_resolve(probe, object, &sites, &err);
	size_t count = sites.count;

	if (result < 0) {
		check_error(result, &err);
		INVARIANT(count == 0);
	}
	vec_each(site, &sites)
		check_site(site, object);
	sites_free(&sites);
	probe_free(probe);
	return count;
}

static void ignore(void *context, uint64_t link_address)
{
	(void)context, (void)link_address;
}

static bool check_object(const struct input *input)
{
	struct object *object = input->object;
	const struct note *notes;
	struct error err = {0};
	struct code_range range;
	size_t count, live = 0;
	int result = object_notes(object, &notes, &count, &err);

	if (result < 0) {
		check_error(result, &err);
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		check_note(input, &notes[i]);
		live += !notes[i].dead;
		if (object_code_range(object, notes[i].link_address, &range))
			INVARIANT(code_range_has(&range, notes[i].link_address));
	}
	check_against_libelf(input, notes, count);

	size_t sites = count_sites(object, "*:*");

	INVARIANT(sites <= count && (sites > 0 || live == 0));
	count_sites(object, "uprobe:*");
	count_sites(object, "uretprobe:*");
	if ((result = object_each_entry_point(object, ignore, NULL, &err)) < 0)
		check_error(result, &err);
	return live > 0;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	struct input input = {.data = data, .size = size};
	int fd = memfd_create("input", MFD_CLOEXEC);
	struct error err = {0};

	INVARIANT(fd >= 0 && write(fd, data, size) == (ssize_t)size);

	int result = object_open_fd(fd, "the input", &input.object, &err);

	if (result < 0) {
		check_error(result, &err);
		INVARIANT(!input.object && strstr(err.text, "the input"));
		return false;
	}

	AUTO_FREE char *copy = fuzz_copy(data, size, false);
	size_t slack = align_up(size, page_size()) - size;

	input.elf = elf_memory(copy, size);
	input.image = object_signature(input.object, &(size_t){0});
	poison(input.image + size, slack);

	bool accepted = check_object(&input);

	unpoison(input.image + size, slack);
	object_close(input.object);
	elf_end(input.elf);
	return accepted;
}
