#include "monitor/process/modules.h"

#include "dwarf/close.h"
#include "monitor/patch/take_out.h"
#include "monitor/process/code_copies.h"
#include "monitor/process/placements.h"
#include "monitor/ptrace/stop_world.h"
#include "proc/load_bias.h"
#include "proc/mapped_file.h"
#include "shm/arena_name.h"

static bool maps_file_at(const struct maps *maps, const struct mapping *file, uint64_t address,
			 uint64_t file_offset)
{
	const struct mapping *now = maps_find(maps, address);

	return now && now->device == file->device && now->inode == file->inode &&
	       now->file_offset + (address - now->start) == file_offset;
}

/* Any segment counts, since a program may move its code to huge pages, and our patches with it. */
static bool is_still_mapped(const struct maps *maps, const struct module *module)
{
	const struct mapping *anchor = &module->anchor;

	if (module->is_copy && !anchor->inode) {
		const struct mapping *now = maps_find(maps, module->extent.start);

		return now && !now->inode && now->readable;
	}

	const struct mapping *code = maps_find(maps, anchor->start);

	/* The loader may have unloaded it, and have just reserved the same range for a new load. */
	if (module->may_be_gone && anchor->executable && code && !code->executable)
		return false;

	size_t count = 0;
	const struct segment *segments = module->file && !module->is_copy
						 ? object_segments(module->file->object, &count)
						 : NULL;

	for (size_t i = 0; i < count && code; i++)
		if (maps_file_at(maps, anchor, module->load_bias + segments[i].link_address,
				 segments[i].file_offset))
			return true;
	return maps_file_at(maps, anchor, anchor->start, anchor->file_offset);
}

void modules_drop(struct address_space *space, struct module *module)
{
	placements_withdraw(space, module);
	take_out_unmapped(space, &module->extent);
	if (module->file)
		registry_release_file(&space->monitor->registry, module->file);
	vec_remove_unordered(&space->modules, module - space->modules.items);
}

static struct code_range extent_of(const struct object *object, uint64_t load_bias)
{
	size_t count;
	const struct segment *segments = object_segments(object, &count);
	const struct segment *last = &segments[count - 1];

	return (struct code_range){load_bias + align_down(segments[0].link_address, page_size()),
				   load_bias + last->link_address + last->memory_size};
}

/* Returns false if the file has to be opened. */
static bool add_if_open(struct address_space *space, const struct mapping *mapping)
{
	struct registry *registry = &space->monitor->registry;
	struct thread *thread = address_space_thread(space);
	struct module module = {.anchor = *mapping, .fresh = true};
	struct stat identity;

	if (thread && vec_reserve(&space->modules, 1) &&
	    mapping_identify(thread->tid, mapping, &identity))
		module.file = registry_find_file(registry, &identity, mapping->path);
	if (!module.file)
		return false;
	if (!mapping_load_bias(&space->proc.maps, mapping, module.file->object,
			       &module.load_bias)) {
		registry_release_file(registry, module.file);
		return true;
	}
	module.anchor.path = "";
	module.data_bias = module.load_bias;
	module.extent = extent_of(module.file->object, module.load_bias);
	space->modules.items[space->modules.count++] = module;
	return true;
}

/* A file that cannot be traced gets a module too, so that it is not tried again. */
static int add(struct address_space *space, const struct mapping *mapping, bool fresh,
	       struct error *err)
{
	struct module module = {
		.anchor = *mapping, .extent = {mapping->start, mapping->end}, .fresh = fresh};
	struct thread *thread = address_space_thread(space);
	struct object *object = NULL;
	struct error why;
	int result =
		mapping_open(thread ? thread->tid : space->proc.first_tid, mapping, &object, &why);

	module.anchor.path = "";
	if (result == 0)
		object_set_debug_dirs(object, &space->monitor->debug_dirs);
	if (result < 0 && result != -ENOEXEC && result != -ESRCH) {
		space->monitor->registry.unread = why;
		address_space_warn_of(space, &why, "it is not traced");
	}
	if (result == 0 &&
	    !cpu_runs(object_facts(object)->machine, object_facts(object)->is_64_bit))
		object_close(take_pointer(object));
	if (object && !mapping_load_bias(&space->proc.maps, mapping, object, &module.load_bias)) {
		object_close(object); /* it may be half loaded, so a later scan looks again */
		return 0;
	}
	if (!vec_reserve(&space->modules, 1)) {
		object_close(object);
		return fail_memory(err);
	}
	if (object) {
		module.data_bias = module.load_bias;
		module.extent = extent_of(object, module.load_bias);
		result = registry_use_file(&space->monitor->registry, object, &module.file, err);
		if (result < 0)
			return result;
	}
	space->modules.items[space->modules.count++] = module;
	return 0;
}

static bool is_known(const struct address_space *space, const struct mapping *mapping)
{
	vec_each(module, &space->modules)
		if (code_range_has(&module->extent, mapping->start) &&
		    module->anchor.inode == mapping->inode)
			return true;
	return false;
}

/* The open file stops working when the thread that it was opened through exits. */
static int read_maps(struct address_space *space, struct error *err)
{
	struct thread *thread = address_space_thread(space);

	if (maps_read_fd(&space->proc.maps, space->proc.maps_fd, err) == 0 &&
	    space->proc.maps.mappings.count)
		return 0;

	int result = thread ? address_space_open(space, thread->tid) : -ESRCH;

	/* The files of a thread that has let go of its memory belong to root. */
	if (result == -EACCES && address_space_is_dying(space))
		result = -ESRCH;
	if (result < 0)
		return fail_system(err, -result, "cannot read the process's maps");
	return maps_read_fd(&space->proc.maps, space->proc.maps_fd, err);
}

/*
 * A thread that runs may have forked without our having heard yet. Its child would then have the
 * module, and needs to inherit what we know of its patches.
 */
static bool may_live_on_in_a_child(const struct address_space *space, const struct module *module)
{
	if (!module->armed || !module->file || !module->file->sites.count)
		return false;
	vec_each(thread, &space->threads)
		if ((*thread)->state == THREAD_RUNNING)
			return true;
	return false;
}

int modules_scan(struct address_space *space, bool fresh, struct error *err)
{
	if (space->proc.is_scanned) {
		space->proc.is_scanned = false;
		return 0;
	}

	int result = read_maps(space, err);

	/* The last file that was ignored may be half mapped, and the probes may have changed. */
	space->loader.awaits_close |= space->loader.has_ignored;
	space->loader.has_ignored = false;
	space->loader.watch_is_due = true;
	if (result < 0)
		return result;
	for (size_t i = space->modules.count; i-- > 0;) {
		struct module *module = &space->modules.items[i];

		if (is_still_mapped(&space->proc.maps, module)) {
			module->may_be_gone &= space->state != SPACE_STOPPED;
			continue;
		}
		if (may_live_on_in_a_child(space, module)) {
			stop_world(space, WORK_ARM); /* that work scans again */
			return 0;
		}
		modules_drop(space, module);
	}
	vec_each(mapping, &space->proc.maps.mappings)
		if (result == 0 && mapping_leads_to_code(&space->proc.maps, mapping) &&
		    !arena_is_named(mapping->path) && !is_known(space, mapping) &&
		    !(fresh && add_if_open(space, mapping)))
			result = add(space, mapping, fresh, err);
	if (result == 0)
		result = code_copies_find_mapped(space, err);
	placements_announce(space);
	return result;
}
