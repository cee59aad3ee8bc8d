#include "monitor/process/loader.h"

#include <elf.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/shortage.h"
#include "elf/symbols.h"
#include "monitor/patch/module_sites.h"
#include "monitor/process/code_copies.h"
#include "monitor/process/link_map.h"
#include "monitor/process/loader_watch.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/ring_writers.h"
#include "proc/program.h"

/* An address in the interpreter, or in the program if that is static or is the loader itself. */
static uint64_t loader_address(struct thread *thread, bool at_exec)
{
	if (at_exec && thread_is_at_rest(thread) && thread_registers(thread))
		return registers_pc(&thread->registers);

	uint64_t base = program_auxiliary(thread->tid, AT_BASE);

	return base ? base : program_auxiliary(thread->tid, AT_ENTRY);
}

static void find(struct address_space *space, bool at_exec)
{
	struct thread *first = address_space_thread(space);
	struct module *module =
		first ? address_space_module(space, loader_address(first, at_exec)) : NULL;
	struct object *object = module && module->file ? module->file->object : NULL;
	struct loader *loader = &space->loader;
	struct symbol hook, debug;

	if (!object)
		return;
	if (object_find_symbol(object, "_dl_debug_state", &hook) < 0) {
		/* A loader that says nothing has to be watched at every system call. */
		vec_each(other, &space->modules)
			loader->silent |= other->file && other != module &&
					  object_facts(other->file->object)->interpreter;
		return;
	}
	loader->hook = module->load_bias + hook.link_address;
	loader->debug_is_pointer = object_find_symbol(object, "_r_debug", &debug) < 0;
	if (!loader->debug_is_pointer || object_find_symbol(object, "_dl_debug_addr", &debug) == 0)
		loader->debug = module->load_bias + debug.link_address;
	loader->is_libc = object_find_symbol(object, "dlopen", &debug) == 0;
	loader->starting = at_exec && hook.exported;
	loader->has_call_hooks = false;
	if (!at_exec)
		link_map_mark_permanent(space);

	bool loading = loader->starting || link_map_state(space) == RT_ADD;

	vec_each(thread, &space->threads)
		(*thread)->loading = loading;
}

void loader_find(struct address_space *space, bool at_exec)
{
	struct error err;

	shortage_watch();
	find(space, at_exec);
	if (shortage_check("cannot find the dynamic loader", &err) < 0)
		address_space_warn_of(space, &err, "new files are not traced");
}

/* Only a file that the loader maps at the start is sure not to have run yet. */
static void scan(struct thread *thread)
{
	struct address_space *space = thread->space;
	size_t known = space->modules.count;
	struct error err;
	int result = modules_scan(space, space->loader.starting, &err);

	if (result < 0 && err.code != ESRCH)
		address_space_warn_of(space, &err, "new files are not traced");
	thread->mapped_code = false;
	space->monitor->request.has_progressed |=
		space->loader.starting && space->modules.count > known;
	if (modules_need_arming(space)) {
		space->proc.is_scanned =
			result == 0 && space->loader.starting && space->threads.count == 1;
		modules_prepare(space);
		stop_world(space, WORK_ARM);
	}
}

/* The second call of an addition has nothing new to tell, and nor has the first of a removal. */
static void look_for_unloads(struct thread *thread, int state)
{
	struct address_space *space = thread->space;

	if (state == RT_CONSISTENT && space->loader.starting)
		link_map_mark_permanent(space);
	else if (state == RT_CONSISTENT && !space->loader.is_adding &&
		 !link_map_has_all(space, loader_watch_covers))
		scan(thread);
	space->loader.is_adding = state == RT_ADD;
}

bool loader_on_hook(struct thread *thread)
{
	struct address_space *space = thread->space;
	const struct open_request *request = &space->monitor->request;
	int state = link_map_state(space);
	bool adding = state == RT_ADD;

	if (space->loader.has_call_hooks) {
		look_for_unloads(thread, state);
	} else {
		scan(thread);
		vec_each(other, &space->threads)
			(*other)->loading = false;
		thread->loading = adding;
		space->loader.has_mapped = true;
	}
	/*
	 * This has a start answered before the command can exec, so it names the same sites each
	 * time.
	 */
	if (space->loader.starting && !adding && request->open && request->type == REQUEST_START)
		stop_world(space, WORK_ARM);
	space->loader.watch_is_due = true;
	space->loader.starting &= adding;
	rings_update_thread(thread);
	return !adding;
}

/* ---- Hooks on the loader's own system calls ---- */

static uint64_t argument(struct thread *thread, size_t index)
{
	return registers_value(thread->tid, &thread->registers, call_argument_register(index));
}

/* An earlier load may have gone unseen from this very place, and its file been rewritten since. */
static void forget_earlier_loads(struct address_space *space, const struct stat *identity)
{
	for (size_t i = space->modules.count; i-- > 0;) {
		struct module *module = &space->modules.items[i];

		if (module->may_be_gone && module->file->identity.st_ino == identity->st_ino)
			modules_drop(space, module);
	}
}

static bool can_ignore(struct thread *thread, int fd)
{
	struct address_space *space = thread->space;
	char link[64], path[PATH_MAX];
	struct stat identity;

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", thread->tid, fd);

	ssize_t length = readlink(link, path, sizeof(path) - 1);

	if (length < 0 || stat(link, &identity) < 0)
		return false;
	path[length] = 0;
	forget_earlier_loads(space, &identity);

	struct file *file = registry_find_file(&space->monitor->registry, &identity, path);
	bool needs_nothing = file && loader_watch_can_ignore(space, file);

	if (file)
		registry_release_file(&space->monitor->registry, file);
	return needs_nothing;
}

/* Returns false if the call may wipe patches, which code_moves.c sees to. */
static bool before_mmap(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct loader *loader = &space->loader;
	struct code_range range = {argument(thread, 0), argument(thread, 0) + argument(thread, 1)};
	int fd = (int)argument(thread, 4);

	if (fd < 0 || !(argument(thread, 2) & PROT_EXEC))
		return true;

	bool is_ignored = can_ignore(thread, fd);
	const struct module *covered = range.start ? code_copies_module_over(space, range) : NULL;

	space->monitor->request.has_progressed |= loader->starting;
	loader->watch_is_due |= !is_ignored || !loader->has_mapped;
	loader->has_mapped = true;
	loader->has_ignored |= is_ignored;
	loader->awaits_close |= !is_ignored;
	return !covered || covered->may_be_gone;
}

static void before_close(struct thread *thread)
{
	struct loader *loader = &thread->space->loader;

	if (!loader->awaits_close)
		return;
	loader->awaits_close = loader->has_ignored = false;
	scan(thread);
}

bool loader_on_call_hook(struct thread *thread, const struct patch_point *point)
{
	struct address_space *space = thread->space;
	int64_t number = point->syscall_site->number;

	if (!space->loader.has_call_hooks ||
	    address_space_module(space, point->address) !=
		    address_space_module(space, space->loader.hook))
		return false;
	if (number == SYS_close)
		before_close(thread);
	return number == SYS_close || (number == SYS_mmap && before_mmap(thread));
}

/* ---- Loaders without those ---- */

void loader_on_system_call(struct thread *thread, const struct system_call *call)
{
	if (call->number == SYS_mmap || call->number == SYS_mprotect)
		thread->mapped_code |= call->arguments[2] & PROT_EXEC;
	else if (call->number == SYS_munmap)
		thread->mapped_code |= thread->space->loader.silent;
	else if (thread->mapped_code && call->number != SYS_madvise)
		scan(thread);
}
