#include "monitor/patch/module_sites.h"

#include "monitor/patch/file_analysis.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/ptrace/stop_world.h"

void module_resolve(struct address_space *space, const struct module *module)
{
	struct error err;

	if (module->file && file_analysis_wait(space->monitor, module->file) &&
	    announcer_resolve(&space->monitor->announcer, module->file, &err) < 0)
		address_space_warn_of(space, &err, "some sites may be missing");
}

bool site_is_wanted(const struct monitor *monitor, const struct site *site)
{
	return site->probe->state == PROBE_ENABLED && !monitor->mode.paused && !site->is_refused;
}

/* Returns false while a worker has the module's file, or none is free for it. */
static bool prepare(struct address_space *space, struct module *module)
{
	if (module->file && !file_analysis_is_done(space->monitor, module->file))
		return false;
	module_resolve(space, module);
	syscall_hooks_of(space, module);
	return true;
}

bool modules_need_arming(struct address_space *space)
{
	bool needed = false;

	vec_each(module, &space->modules) {
		if (module->armed)
			continue;
		if (!prepare(space, module)) {
			stop_world_put_off(space);
			continue;
		}
		module->armed = !syscall_hooks_of(space, module)->all.count;
		for (size_t i = 0; module->file && i < module->file->sites.count; i++)
			if (site_is_wanted(space->monitor, module->file->sites.items[i]))
				module->armed = false;
		module->fresh &= !module->armed;
		needed |= !module->armed;
	}
	return needed;
}

void modules_prepare_site(struct monitor *monitor, struct file *file, uint64_t link_address)
{
	decode_around(&file->decoded, link_address,
		      monitor->mode.jump_backend && monitor->mode.jumps);
}

bool modules_prepare(struct address_space *space)
{
	bool are_ready = true;

	vec_each(module, &space->modules)
		are_ready &= prepare(space, module);
	if (!are_ready)
		stop_world_put_off(space);
	return are_ready;
}
