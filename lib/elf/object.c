/* Opening and closing an object. */
#include <sys/mman.h>

#include "elf/internal.h"
#include "elf/regular.h"

/*
 * The kernel plants other tracers' uprobes in every private mapping of a file, libelf's included.
 * A shared one keeps showing the file's own bytes.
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
		/* So dwz labels the debug information that several files share. */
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
		result = layout_read(object, err);
	if (result == 0)
		dynamic_read(object);
	return object_vouch(object, result, err);
}

int object_vouch(struct object *object, int result, struct error *err)
{
	if (!object->shortage)
		object->shortage = shortage_seen();
	return object->shortage ? fail_system(err, object->shortage, "cannot read %s", object->path)
				: result;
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
		object_close(object);
	else
		*out = object;
	return result;
}

int object_open_fd(int fd, const char *name, struct object **out, struct error *err)
{
	return create(fd, name, false, out, err);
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

void object_close(struct object *object)
{
	while (object) {
		struct object *debug_file = object->debug_file;

		object_close(object->symbols.mini_debug);
		debug_info_free(object->debug_info);
		symbols_free(&object->symbols);
		frame_rules_free(&object->frame_rules);
		vec_free(&object->pointers.all);
		vec_free(&object->pointers.slots);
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

const char *object_path(const struct object *object)
{
	return object->path;
}

int object_fd(const struct object *object)
{
	return object->fd;
}

void object_drop_fd(struct object *object)
{
	if (elf_cntl(object->elf, ELF_C_FDREAD) == 0)
		close_fd(&object->fd);
}

const struct object_facts *object_facts(const struct object *object)
{
	return &object->facts;
}
