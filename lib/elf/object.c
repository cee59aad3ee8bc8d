#include "elf/object.h"

#include <string.h>

#include "elf/internal.h"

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

int object_vouch(struct object *object, int result, struct error *err)
{
	if (!object->shortage)
		object->shortage = shortage_seen();
	return object->shortage ? fail_system(err, object->shortage, "cannot read %s", object->path)
				: result;
}

void object_set_debug_dirs(struct object *object, const struct debug_dirs *dirs)
{
	object->debug_dirs = dirs;
}

const struct debug_dirs *object_debug_dirs(const struct object *object)
{
	return object->debug_dirs;
}

void object_set_cancel(struct object *object, const struct cancel *cancel)
{
	object->cancel = cancel;
}

bool object_is_cancelled(struct object *object)
{
	if (!cancel_is_requested(object->cancel))
		return false;
	object->shortage = ECANCELED;
	return true;
}

bool object_is_named(const struct object *object, const char *prefix)
{
	const char *soname = object->facts.soname;

	return soname && strncmp(soname, prefix, strlen(prefix)) == 0;
}

bool object_is_program(const struct object *object)
{
	return object->is_program;
}

const char *object_keep_name(struct object *object, struct span name)
{
	return map_intern_part(&object->kept_names, name.text, name.length);
}

const struct segment *object_segments(const struct object *object, size_t *count)
{
	*count = object->segments.count;
	return object->segments.items;
}

const struct segment *object_segment_at(const struct object *object, uint64_t link_address)
{
	vec_each(segment, &object->segments)
		if (link_address - segment->link_address < segment->memory_size)
			return segment;
	return NULL;
}

const uint8_t *object_bytes(const struct object *object, uint64_t link_address, size_t *size)
{
	const struct segment *segment = object_segment_at(object, link_address);
	uint64_t skipped = segment ? link_address - segment->link_address : 0;

	*size = 0;
	if (!segment || skipped >= segment->file_size)
		return NULL;
	*size = (size_t)(segment->file_size - skipped);
	return segment->bytes + skipped;
}

bool object_file_offset(const struct object *object, uint64_t link_address, uint64_t *out)
{
	size_t size;
	const uint8_t *bytes = object_bytes(object, link_address, &size);

	if (bytes)
		*out = (uint64_t)(bytes - object->image);
	return bytes;
}

bool object_is_relro(const struct object *object, uint64_t start, uint64_t end)
{
	vec_each(header, &object->program_headers)
		if (header->p_type == PT_GNU_RELRO && start >= header->p_vaddr &&
		    end - header->p_vaddr <= header->p_memsz)
			return true;
	return false;
}
