#include "monitor/patch/module_sites.h"

#include "monitor/patch/syscall_hooks.h"

void module_resolve(struct address_space *space, struct module *module)
{
	struct error err;

	if (module->file && announcer_resolve(&space->monitor->announcer, module->file, &err) < 0)
		address_space_warn_of(space, &err, "some sites may be missing");
}

bool site_is_wanted(const struct monitor *monitor, const struct site *site)
{
	return site->probe->state == PROBE_ENABLED && !monitor->mode.paused && !site->is_refused;
}

bool modules_need_arming(struct address_space *space)
{
	bool needed = false;

	vec_each(module, &space->modules) {
		if (module->armed)
			continue;
		module_resolve(space, module);
		module->armed = !syscall_hooks_of(space, module)->all.count;
		for (size_t i = 0; module->file && i < module->file->sites.count; i++)
			if (site_is_wanted(space->monitor, module->file->sites.items[i]))
				module->armed = false;
		module->fresh &= !module->armed;
		needed |= !module->armed;
	}
	return needed;
}

void modules_prepare_site(const struct monitor *monitor, struct file *file, uint64_t link_address)
{
	struct decoded_file *decoded = &file->decoded;
	const char *reason;

	if (monitor->mode.jump_backend && monitor->mode.jumps)
		decoded_function_at(decoded, link_address, &reason);
	decoded_file_is_read(decoded, link_address, patch_sizes()->jump);
}

void modules_prepare(struct address_space *space)
{
	const struct monitor *monitor = space->monitor;

	vec_each(module, &space->modules) {
		module_resolve(space, module);
		syscall_hooks_of(space, module);
		if (!module->file)
			continue;
		vec_each(site, &module->file->sites)
			if (site_is_wanted(monitor, *site) && !(*site)->probe->raise_only)
				modules_prepare_site(monitor, module->file,
						     (*site)->spec.link_address);
	}
}
