#include "monitor/patch/thread_values.h"

#include "arch/errno_location.h"
#include "elf/symbols.h"
#include "monitor/patch/module_sites.h"
#include "monitor/process/modules.h"
#include "proc/stat.h"
#include "proc/thread_identity.h"

/* ---- errno ---- */

static bool find_errno_in(struct address_space *space, const struct module *module)
{
	struct errno_location *place = &space->errno_location;
	struct symbol function;
	size_t size;

	module_resolve(space, module);
	if (!module->file || module->is_copy ||
	    object_find_symbol(module->file->object, "__errno_location", &function) < 0)
		return false;

	const uint8_t *code = object_bytes(module->file->object, function.link_address, &size);
	struct errno_location found;

	if (!code || !errno_location_decode(code, size, function.link_address, &found))
		return false;
	*place = (struct errno_location){found.distance,
					 found.slot ? found.slot + module->load_bias : 0};
	return true;
}

static bool find_errno(struct address_space *space)
{
	if (space->errno_location.distance || space->errno_location.slot)
		return true;
	vec_each(module, &space->modules)
		if (find_errno_in(space, module))
			return true;
	return false;
}

/*
 * A trampoline rings the doorbell until the link says where errno is. That may not be known while
 * the libraries are being mapped, and the link of a forked child is empty again.
 */
static void tell_trampolines(const struct address_space *space, bool is_found)
{
	const struct errno_location *place = &space->errno_location;
	uint64_t link = space->rings.link;
	uint64_t slot = place->slot ?: link + offsetof(struct link, errno_distance);

	if (link && (is_found || !space->loader.starting) &&
	    address_space_write(space, link + offsetof(struct link, errno_distance),
				&place->distance, sizeof(place->distance)))
		address_space_write(space, link + offsetof(struct link, errno_slot), &slot,
				    sizeof(slot));
}

static bool read_errno(struct thread *thread, uint64_t *out)
{
	struct address_space *space = thread->space;
	bool is_found = find_errno(space);

	/* A C library with no sites can have been loaded without a scan. */
	if (!is_found && space->loader.has_ignored && modules_scan(space, false, NULL) == 0)
		is_found = find_errno(space);
	tell_trampolines(space, is_found);

	uint64_t distance = space->errno_location.distance, slot = space->errno_location.slot;
	uint64_t thread_pointer = registers_thread_pointer(&thread->registers);
	int32_t value;

	if (!is_found || (slot && !address_space_read(space, slot, &distance, sizeof(distance))) ||
	    !distance ||
	    !address_space_read(space, thread_pointer + distance, &value, sizeof(value)))
		return false;
	*out = (uint64_t)(int64_t)value;
	return true;
}

bool thread_value(void *context, enum ir_context which, uint64_t *out, char comm[COMM_SIZE])
{
	struct thread *thread = context;

	switch (which) {
	case CONTEXT_PID:
		*out = (uint64_t)thread->process->pid;
		return true;
	case CONTEXT_TID:
		*out = (uint64_t)thread->tid;
		return true;
	case CONTEXT_UID:
		return thread_read_user(thread->tid, out);
	case CONTEXT_CPU:
		return stat_read(thread->tid, STAT_PROCESSOR, out);
	case CONTEXT_COMM:
		return thread_read_name(thread->tid, comm, COMM_SIZE);
	case CONTEXT_ERRNO:
		return read_errno(thread, out);
	default:
		return false;
	}
}
