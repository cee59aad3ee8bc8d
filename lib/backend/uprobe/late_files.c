#include "backend/uprobe/late_files.h"

#include <sys/resource.h>

#include "proc/maps.h"

/* Files and events may take one in this many of the host's descriptors. */
#define DESCRIPTOR_SHARE 3

static bool is_deleted(const struct uprobe_file *file)
{
	struct stat now;

	return fstat(file->fd, &now) == 0 && !now.st_nlink;
}

static bool is_short_of_descriptors(const struct late_files *late)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       late->all.count + late->fds->by_id.count > limit.rlim_cur / DESCRIPTOR_SHARE;
}

/* False if some process cannot be asked. */
static bool list_mapped_inodes(const struct late_files *late, struct map *inodes)
{
	const struct tracked_process *process;
	struct maps maps = {0};
	bool ok = true;

	map_each(process, &late->tracker->processes) {
		int result = maps_read(&maps, process_live_thread(process->pid), NULL);

		ok &= result == 0 || result == -ESRCH;
		for (size_t i = 0; result == 0 && i < maps.mappings.count; i++)
			ok &= map_put(inodes, maps.mappings.items[i].inode, inodes);
	}
	maps_free(&maps);
	return ok;
}

void late_files_retire(struct late_files *late, struct map *seen)
{
	AUTO_MAP struct map mapped = {0};
	/* Half go at once, so that the processes are seldom asked. */
	size_t surplus = is_short_of_descriptors(late) ? late->all.count / 2 : 0;

	/* A file that was rewritten has its own way out. */
	vec_keep(each, &late->all, !each->file->file->is_retired);
	vec_each(each, &late->all) {
		struct file *file = each->file->file;

		if (!surplus && !is_deleted(each->file))
			continue;
		if (!mapped.count && !list_mapped_inodes(late, &mapped))
			return;
		if (map_get(&mapped, file->identity.st_ino) ||
		    !vec_push(&late->retired, each->file))
			continue;
		surplus -= surplus > 0;
		map_remove(seen, each->seen_key);
		file_retire(file);
		late->uprobes->released_files++;
	}
}

void late_files_close(struct late_files *late)
{
	vec_each(each, &late->retired) {
		struct uprobe_file *file = *each;

		rewrites_forget(late->rewrites, file);
		known_names_release(&late->uprobes->registry.names,
				    take_pointer(file->file->known));
		file_close(file->file);
		file->fd = -1;
		map_free(&file->first_uprobes);
	}
	late->retired.count = 0;
}

void late_files_free(struct late_files *late)
{
	vec_free(&late->all);
	vec_free(&late->retired);
}
