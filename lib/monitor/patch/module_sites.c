#include "monitor/patch/module_sites.h"

#include "monitor/patch/file_analysis.h"
#include "monitor/patch/syscall_hooks.h"
#include "monitor/ptrace/stop_world.h"

/* Returns false if it has paused at the deadline. */
static bool resolve_until(struct address_space *space, struct file *file, uint64_t deadline)
{
	struct error err;
	int result = announcer_resolve(&space->monitor->announcer, file, deadline, &err);

	if (result < 0)
		address_space_warn_of(space, &err, "some sites may be missing");
	return result <= 0;
}

void module_resolve(struct address_space *space, const struct module *module)
{
	if (module->file && file_analysis_wait(space->monitor, module->file))
		resolve_until(space, module->file, 0);
}

bool site_is_wanted(const struct monitor *monitor, const struct site *site)
{
	return site->probe->state == PROBE_ENABLED && !monitor->mode.paused && !site->is_refused;
}

/* Returns false while the module's file waits for a worker, or has more sites to announce. */
static bool prepare(struct address_space *space, struct module *module)
{
	if (module->file && !file_analysis_is_done(space->monitor, module->file))
		return false;
	if (module->file && !resolve_until(space, module->file, monotonic_ns())) {
		monitor_wake_at(space->monitor, monotonic_ns());
		return false;
	}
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
