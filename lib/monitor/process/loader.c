#include "monitor/process/loader.h"

#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/shortage.h"
#include "elf/symbols.h"
#include "monitor/patch/module_sites.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"
#include "monitor/ring/ring_writers.h"
#include "proc/program.h"

#define MOST_NAMESPACES 64

/* struct r_debug, and from version 2 on a link to the next namespace's. */
struct debug_record {
	struct r_debug base;
	uint64_t next;
};

/* An address in the interpreter, or in the program if that is static or is the loader itself. */
static uint64_t loader_address(pid_t tid)
{
	uint64_t base = program_auxiliary(tid, AT_BASE);

	return base ? base : program_auxiliary(tid, AT_ENTRY);
}

static bool is_adding(const struct address_space *space)
{
	uint64_t at = space->loader.debug;

	if (at && space->loader.debug_is_pointer && !address_space_read(space, at, &at, sizeof(at)))
		return false;
	for (size_t i = 0; at && i < MOST_NAMESPACES; i++) {
		struct debug_record record = {0};

		if (!address_space_read(space, at, &record.base, sizeof(record.base)) ||
		    (record.base.r_version >= 2 &&
		     !address_space_read(space, at, &record, sizeof(record))))
			break;
		if (record.base.r_state == RT_ADD)
			return true;
		at = record.next;
	}
	return false;
}

static void find(struct address_space *space, bool at_exec)
{
	struct thread *first = address_space_thread(space);
	struct module *module =
		first ? address_space_module(space, loader_address(first->tid)) : NULL;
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

	bool loading = loader->starting || is_adding(space);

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

	if (modules_scan(space, space->loader.starting, &err) < 0 && err.code != ESRCH)
		address_space_warn_of(space, &err, "new files are not traced");
	thread->mapped_code = false;
	space->monitor->request.has_progressed |=
		space->loader.starting && space->modules.count > known;
	if (modules_need_arming(space)) {
		modules_prepare(space);
		stop_world(space, WORK_ARM);
	}
}

bool loader_on_hook(struct thread *thread)
{
	struct address_space *space = thread->space;
	const struct open_request *request = &space->monitor->request;
	bool adding = is_adding(space);

	scan(thread);
	vec_each(other, &space->threads)
		(*other)->loading = false;
	thread->loading = adding;
	/*
	 * This has a start answered before the command can exec, so it names the same sites each
	 * time.
	 */
	if (space->loader.starting && !adding && request->open && request->type == REQUEST_START)
		stop_world(space, WORK_ARM);
	space->loader.starting &= adding;
	rings_update_thread(thread);
	return !adding;
}

void loader_on_system_call(struct thread *thread, const struct system_call *call)
{
	if (call->number == SYS_mmap || call->number == SYS_mprotect)
		thread->mapped_code |= call->arguments[2] & PROT_EXEC;
	else if (call->number == SYS_munmap)
		thread->mapped_code |= thread->space->loader.silent;
	else if (thread->mapped_code && call->number != SYS_madvise)
		scan(thread);
}
