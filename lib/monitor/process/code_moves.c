#include "monitor/process/code_moves.h"

#include <sys/syscall.h>

#include "monitor/patch/module_sites.h"
#include "monitor/patch/take_out.h"
#include "monitor/process/code_copies.h"
#include "monitor/process/modules.h"
#include "monitor/ptrace/stop_world.h"

/*
 * The jumps of a copy are only right where it is now, so they are taken out. No thread runs in code
 * that is about to be moved away.
 */
static void before_move(struct address_space *space, struct code_range range)
{
	struct module *module = code_copies_module_over(space, range);

	if (!module || !module->is_copy)
		return;
	take_out_range(space, module->extent);
	modules_drop(space, module);
}

static bool has_lost_a_patch(const struct address_space *space, const struct module *copy)
{
	uint8_t now[PATCH_MAX];

	vec_each(patch, &space->armed.patches) {
		const struct poke *poke = patch->pokes;

		if (code_range_has(&copy->extent, poke->address))
			return !address_space_read(space, poke->address, now, poke->size) ||
			       memcmp(now, poke->code, poke->size) != 0;
	}
	return true;
}

/* A JIT compiler that keeps its code unwritable protects the same place again and again. */
static void after_protect(struct address_space *space, struct code_range range)
{
	struct module *known = code_copies_module_over(space, range);
	void *contents = as_pointer(code_copies_fingerprint(space, range));

	if (known && known->may_be_gone && modules_scan(space, false, NULL) == 0)
		known = code_copies_module_over(space, range);
	if (known && known->is_copy && !known->anchor.inode && has_lost_a_patch(space, known))
		modules_drop(space, known);
	else if (known || map_get(&space->generated_code, range.start) == contents)
		return;
	if (modules_scan(space, false, NULL) < 0)
		return;

	const struct mapping *mapping = maps_find(&space->proc.maps, range.start);

	if (mapping && !code_copies_add_if_copy(space, mapping, range) &&
	    !map_put(&space->generated_code, range.start, contents))
		monitor_out_of_memory(space->monitor);
}

/* Pages that take the place of a module's may lack its patches. */
static void after_map(struct address_space *space, struct code_range range)
{
	if (code_copies_module_over(space, range))
		stop_world(space, WORK_REBUILD);
	else
		modules_scan(space, false, NULL);
}

/* What the loader maps is found by the loader's own hook, once it is whole. */
static bool is_in_loader(const struct thread *thread)
{
	const struct address_space *space = thread->space;
	const struct module *loader = address_space_module(space, space->loader.hook);

	return thread->loading || space->loader.silent ||
	       (loader && !space->loader.is_libc && !object_is_program(loader->file->object) &&
		code_range_has(&loader->extent, registers_pc(&thread->registers)));
}

void code_moves_on_system_call(struct thread *thread, const struct system_call *call, bool is_exit)
{
	struct address_space *space = thread->space;
	const uint64_t *arguments = call->arguments;
	struct code_range given = {arguments[0], arguments[0] + arguments[1]};
	uint64_t result = (uint64_t)call->result;

	if (space->program.foreign)
		return;
	if (is_in_loader(thread)) {
		/*
		 * The range that a loader reserves can already show a last segment of code, such as
		 * BOLT adds. The file then passed for whole, and its patches have just been wiped.
		 */
		if (is_exit && call->number == SYS_mmap && call->result >= 0 &&
		    code_copies_module_over(space,
					    (struct code_range){result, result + arguments[1]}))
			stop_world(space, WORK_REBUILD);
		return;
	}
	if (!is_exit && call->number == SYS_mremap)
		before_move(space, given);
	if (!is_exit || (call->result < 0 && call->number != SYS_mremap))
		return;
	/* After a move that has failed, the copy is still where it was. */
	if (call->number == SYS_mprotect || call->result < 0)
		after_protect(space, given);
	else
		after_map(space,
			  (struct code_range){
				  result, result + arguments[call->number == SYS_mremap ? 2 : 1]});
	if (modules_need_arming(space)) {
		modules_prepare(space);
		stop_world(space, WORK_ARM);
	}
}
