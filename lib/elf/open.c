#include "elf/open.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "arch/dialects.h"
#include "base/safe_open.h"
#include "elf/dynamic.h"
#include "elf/identify.h"
#include "elf/internal.h"
#include "elf/object.h"
#include "elf/sections.h"

static int fail_truncated(const struct object *object, const char *part, struct error *err)
{
	return fail(err, EBADMSG,
		    "%s is truncated: its %zu bytes do not hold all of its %s; copy or install it "
		    "again",
		    object->path, object->size, part);
}

/* A section count too large for the ELF header is kept as the size of section 0. */
static uint64_t declared_section_count(const struct object *object)
{
	const GElf_Ehdr *header = &object->header;
	size_t at = object->facts.is_64_bit ? offsetof(Elf64_Shdr, sh_size)
					    : offsetof(Elf32_Shdr, sh_size);
	struct cursor size = object_cursor(object, header->e_shoff + at, object_word_size(object));

	return header->e_shnum ? header->e_shnum
			       : (uint32_t)cursor_unsigned(&size, object_word_size(object));
}

static int read_sections(struct object *object, struct error *err)
{
	const GElf_Ehdr *header = &object->header;
	size_t entry_size = gelf_fsize(object->elf, ELF_T_SHDR, 1, EV_CURRENT), count, names;
	uint64_t declared = declared_section_count(object);

	if (header->e_shoff == 0)
		return 0;
	/* libelf treats a truncated section table as absent, which would hide the markers. */
	if (!object_holds(object, header->e_shoff, MAX(declared, 1U) * entry_size))
		return fail_truncated(object, "section headers", err);
	if (elf_getshdrnum(object->elf, &count) < 0 || elf_getshdrstrndx(object->elf, &names) < 0)
		return fail_corrupt(err, object, "its section headers cannot be read");
	if (!vec_reserve(&object->sections, count))
		return fail_memory(err);

	for (size_t i = 0; i < count; i++) {
		struct section *section = &object->sections.items[object->sections.count++];

		if (!gelf_getshdr(elf_getscn(object->elf, i), &section->header))
			return fail_corrupt(err, object, "the header of section %zu cannot be read",
					    i);
		section->name = elf_strptr(object->elf, names, section->header.sh_name);
		if (!section->name)
			section->name = "";
		if (section->header.sh_type == SHT_NOBITS && strcmp(section->name, ".text") == 0)
			object->debug_only = true;
	}
	return 0;
}

static int add_segment(struct object *object, const GElf_Phdr *header, struct error *err)
{
	/* Some tools leave a debug file with the program headers of the file that it came from. */
	uint64_t file_size = object->debug_only ? 0 : header->p_filesz;
	uint64_t end = header->p_vaddr + header->p_memsz;

	if (file_size && !object_holds(object, header->p_offset, file_size))
		return fail_truncated(object, "segments", err);
	if (file_size > header->p_memsz || end < header->p_vaddr)
		return fail_corrupt(err, object,
				    "the segment at %#" PRIx64 " has an impossible size",
				    header->p_vaddr);

	struct segment segment = {
		.link_address = header->p_vaddr,
		.file_offset = header->p_offset,
		.file_size = file_size,
		.memory_size = header->p_memsz,
		.writable = header->p_flags & PF_W,
		.executable = header->p_flags & PF_X,
		.bytes = object->image + (file_size ? header->p_offset : 0),
	};

	if (segment.memory_size && !vec_push(&object->segments, segment))
		return fail_memory(err);
	return 0;
}

static int compare_segments(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;

	return COMPARE(a->link_address, b->link_address);
}

static int read_segments(struct object *object, struct error *err)
{
	size_t entry_size = gelf_fsize(object->elf, ELF_T_PHDR, 1, EV_CURRENT), count;

	if (!object_holds(object, object->header.e_phoff, object->header.e_phnum * entry_size))
		return fail_truncated(object, "program headers", err);
	if (elf_getphdrnum(object->elf, &count) < 0)
		return fail_corrupt(err, object, "its program headers cannot be read");

	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(object->elf, (int)i, &header))
			return fail_corrupt(err, object, "program header %zu cannot be read", i);
		if (!vec_push(&object->program_headers, header))
			return fail_memory(err);

		int result = header.p_type == PT_LOAD ? add_segment(object, &header, err) : 0;

		if (result < 0)
			return result;
	}
	vec_sort(&object->segments, compare_segments);
	return 0;
}

/*
 * The kernel plants other tracers' uprobes in every private mapping of a file, libelf's included. A
 * shared mapping keeps showing the file's own bytes.
 */
static int map_image(struct object *object, struct error *err)
{
	void *image = mmap(NULL, object->size, PROT_READ, MAP_SHARED, object->fd, 0);

	object->owns_image = image != MAP_FAILED;
	object->image =
		object->owns_image ? image : (void *)elf_rawfile(object->elf, &object->size);
	if (!object->image)
		return fail(err, EIO, "cannot read %s: %s", object->path, elf_errmsg(-1));
	return 0;
}

static int check_elf_type(const struct object *object, struct error *err)
{
	switch (object->header.e_type) {
	case ET_EXEC:
	case ET_DYN:
		return 0;
	case ET_REL:
		/* dwz gives this type to the debug information that several files share. */
		if (object->is_debug_part)
			return 0;
		return fail(err, ENOEXEC,
			    "%s is a relocatable object, whose markers have no addresses yet; name "
			    "the program or library that it is linked into",
			    object->path);
	case ET_CORE:
		return fail(err, ENOEXEC, "%s is a core dump; name the program that it came from",
			    object->path);
	default:
		return fail(err, ENOEXEC, "%s is an ELF file, but neither a program nor a library",
			    object->path);
	}
}

static int read_header(struct object *object, struct error *err)
{
	const GElf_Ehdr *header = &object->header;
	struct object_facts *facts = &object->facts;

	elf_version(EV_CURRENT);
	object->elf = elf_begin(object->fd, ELF_C_READ_MMAP, NULL);
	if (!object->elf || !gelf_getehdr(object->elf, &object->header))
		return fail_corrupt(err, object, "its ELF header is not valid");

	facts->machine = header->e_machine;
	facts->is_64_bit = header->e_ident[EI_CLASS] == ELFCLASS64;
	facts->big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB;
	facts->position_independent = header->e_type == ET_DYN;
	facts->dialect = dialect_for(facts->machine, facts->is_64_bit);
	return check_elf_type(object, err);
}

static int load(struct object *object, struct error *err)
{
	struct stat status;

	if (fstat(object->fd, &status) < 0)
		return fail_errno(err, "cannot examine %s", object->path);
	object->size = (size_t)status.st_size;

	shortage_watch();

	int result = identify_file_type(object->path, status.st_mode, err);

	if (result == 0)
		result = identify_contents(object->path, object->fd, object->size, err);
	if (result == 0)
		result = read_header(object, err);
	if (result == 0)
		result = map_image(object, err);
	if (result == 0)
		result = read_sections(object, err);
	if (result == 0)
		result = read_segments(object, err);
	if (result == 0)
		dynamic_read(object);
	return object_vouch(object, result, err);
}

static int create(int fd, const char *name, bool is_debug_part, struct object **out,
		  struct error *err)
{
	KEEP_SHORTAGE;
	struct object *object = calloc(1, sizeof(*object));

	*out = NULL;
	if (!object) {
		close_fd(&fd);
		return fail_memory(err);
	}
	object->fd = fd;
	object->is_debug_part = is_debug_part;
	object->path = strdup(name);

	int result = object->path ? load(object, err) : fail_memory(err);

	if (result < 0)
		object_close_elf(object);
	else
		*out = object;
	return result;
}

int object_open_fd(int fd, const char *name, struct object **out, struct error *err)
{
	return create(fd, name, false, out, err);
}

struct object *object_open_again(const struct object *object)
{
	int fd = fcntl(object->fd, F_DUPFD_CLOEXEC, 0);
	struct object *again = NULL;

	if (fd >= 0 && object_open_fd(fd, object->path, &again, NULL) == 0)
		again->debug_dirs = object->debug_dirs;
	return again;
}

int object_open_debug_part(const char *path, struct object **out)
{
	struct stat status;
	int fd = path_open_regular(path, &status);

	return fd < 0 ? fd : create(fd, path, true, out, NULL);
}

int object_open(const char *path, struct object **out, struct error *err)
{
	struct stat status = {0};
	int fd = path_open_regular(path, &status);

	*out = NULL;
	if (fd == -ENOEXEC && !S_ISREG(status.st_mode))
		return identify_file_type(path, status.st_mode, err);
	if (fd < 0)
		return fail_system(err, -fd, "cannot open %s", path);
	return object_open_fd(fd, path, out, err);
}

void object_close_elf(struct object *object)
{
	while (object) {
		struct object *debug_file = object->debug_file;

		object_close_elf(object->symbols.mini_debug);
		vec_free(&object->symbols.all);
		vec_free(&object->symbols.functions);
		vec_free(&object->symbols.parts);
		free(object->symbols.pairs);
		free(object->symbols.heads);
		free(object->symbols.buckets);
		map_free(&object->symbols.versions.names);
		map_free_values(&object->kept_names);
		vec_free(&object->pointers.all);
		vec_free(&object->pointers.slots);
		map_free(&object->data_slots.by_address);
		vec_free(&object->frames.all);
		vec_free(&object->notes);
		vec_free(&object->sections);
		vec_free(&object->program_headers);
		vec_free(&object->segments);
		if (object->owns_image)
			munmap((void *)object->image, object->size);
		elf_end(object->elf);
		close_fd(&object->fd);
		free(object->path);
		free(object);
		object = debug_file;
	}
}
