#include "monitor/process/loader_watch.h"

#include <link.h>
#include <sys/syscall.h>

#include "monitor/process/link_map.h"
#include "resolve/file_sites.h"

#define ALL_ARGUMENTS ((1U << SYSCALL_ARGUMENTS) - 1)

/*
 * A stack or a tail call can lead into any file. A deleted one takes up its space for as long as we
 * have it open.
 */
bool loader_watch_can_ignore(const struct address_space *space, const struct file *file)
{
	return !space->monitor->settings.mappings && !space->armed.returns.table &&
	       registry_is_resolved(&space->monitor->registry, file) && !file->sites.count &&
	       file->decoded.calls.searched && !file->decoded.calls.all.count &&
	       file->identity.st_nlink;
}

bool loader_watch_covers(const struct address_space *space, const struct module *module)
{
	return !module->is_permanent && !module->is_copy &&
	       !(module->file && loader_watch_can_ignore(space, module->file));
}

static bool covers_any(const struct address_space *space)
{
	vec_each(module, &space->modules)
		if (loader_watch_covers(space, module))
			return true;
	return false;
}

static bool hooks_each(const struct address_space *space, const struct module *loader,
		       int64_t number)
{
	bool has_any = false;

	vec_each(site, &loader->file->decoded.calls.all) {
		if (site->number != number)
			continue;
		if (site->settled != ALL_ARGUMENTS ||
		    !armed_point(&space->armed, loader->load_bias + site->hook))
			return false;
		has_any = true;
	}
	return has_any;
}

static bool has_call_hooks(const struct address_space *space)
{
	const struct module *loader = address_space_module(space, space->loader.hook);

	return loader && loader->file && space->rings.link && !space->limits.no_jumps[0] &&
	       armed_point(&space->armed, space->loader.hook) &&
	       hooks_each(space, loader, SYS_mmap) && hooks_each(space, loader, SYS_close);
}

/* The hooks may come or go in the midst of a load. */
static void choose_way(struct address_space *space)
{
	struct loader *loader = &space->loader;
	bool had_call_hooks = loader->has_call_hooks;

	loader->has_call_hooks = has_call_hooks(space);
	if (loader->has_call_hooks == had_call_hooks)
		return;

	bool loading = had_call_hooks && (loader->starting || link_map_state(space) == RT_ADD);

	loader->awaits_close |= !loader->starting || loader->has_mapped;
	vec_each(thread, &space->threads)
		(*thread)->loading = loading;
}

/* A start that waits for the loader has to hear of its end, even if it maps nothing. */
static bool needs_changes(const struct address_space *space)
{
	const struct loader *loader = &space->loader;

	if (!loader->has_call_hooks)
		return true;
	return loader->starting ? loader->has_mapped || space->monitor->request.open
				: covers_any(space);
}

void loader_watch_update(struct address_space *space)
{
	struct loader *loader = &space->loader;

	loader->watch_is_due = false;
	choose_way(space);
	vec_each(module, &space->modules)
		module->may_be_gone |= loader->has_call_hooks && !module->is_permanent &&
				       !module->is_copy && !loader_watch_covers(space, module);

	struct loader_mutes mutes = {!needs_changes(space),
				     !loader->has_call_hooks || !loader->awaits_close};

	if (!space->rings.link || memcmp(&mutes, &loader->mutes, sizeof(mutes)) == 0)
		return;
	loader->is_adding &= !mutes.change;
	if (address_space_write(space, space->rings.link + LINK_MUTES_CHANGE, &mutes,
				sizeof(mutes)))
		loader->mutes = mutes;
}
