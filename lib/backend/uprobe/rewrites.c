#include "backend/uprobe/rewrites.h"

#include <fcntl.h>
#include <signal.h>

#define POLL_PERIOD (10 * NS_PER_MS)

/*
 * The host must get no signal when a writer comes. Taking a lease names the host as the one to
 * tell, so until that is undone the signal is one that is ignored by default.
 */
static bool take_lease(int fd)
{
	if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
		return false;
	fcntl(fd, F_SETOWN, 0);
	return true;
}

void rewrites_guard(struct probed_file *file)
{
	if (take_lease(object_fd(file->object)))
		file->lease = LEASE_HELD;
}

void rewrites_unguard(struct probed_file *file)
{
	if (file->lease == LEASE_HELD)
		fcntl(object_fd(file->object), F_SETLEASE, F_UNLCK);
	file->lease = LEASE_NONE;
}

/* What is there now counts as another file, which is found anew. */
static void mark_stale(struct kernel *kernel, struct probed_file *file)
{
	kernel->session->state.incomplete = kernel->has_stale_uprobes = true;
	file->is_stale = true;
	file->identity.st_ino = 0;
	file->probes_resolved = SIZE_MAX;
	map_free(&kernel->seen_files);
}

void rewrites_check(struct kernel *kernel, struct probed_file *file)
{
	struct stat now;

	if (fstat(object_fd(file->object), &now) < 0 ||
	    (now.st_size == file->identity.st_size &&
	     memcmp(&now.st_mtim, &file->identity.st_mtim, sizeof(now.st_mtim)) == 0))
		return;
	session_warn(
		&kernel->session->state, 0,
		"%s was rewritten in place while it had uprobes, which can break a process that "
		"maps it before they are gone; replace such a file by renaming",
		object_path(file->object));
	mark_stale(kernel, file);
}

bool rewrites_poll(struct kernel *kernel)
{
	uint64_t now = monotonic_ns();
	bool any_finished = false;

	if (now < kernel->next_lease_poll)
		return false;
	kernel->next_lease_poll = now + POLL_PERIOD;
	vec_each(each, &kernel->files) {
		struct probed_file *file = *each;
		int fd = object_fd(file->object);

		if (file->lease == LEASE_HELD && !file->is_stale &&
		    fcntl(fd, F_GETLEASE) == F_UNLCK) {
			session_warn(&kernel->session->state, 0,
				     "%s is being rewritten in place, so its hits are missed until "
				     "just after that; replace such a file by renaming",
				     object_path(file->object));
			mark_stale(kernel, file);
		} else if (file->lease == LEASE_YIELDED && take_lease(fd)) {
			/* There is no lease to be had while the file is open for writing. */
			file->lease = LEASE_HELD;
			rewrites_unguard(file);
			map_free(&kernel->seen_files);
			any_finished = true;
		}
	}
	return any_finished;
}

void rewrites_allow(struct kernel *kernel)
{
	vec_each(file, &kernel->files) {
		if ((*file)->is_stale && (*file)->lease == LEASE_HELD) {
			rewrites_unguard(*file);
			(*file)->lease = LEASE_YIELDED;
		}
	}
}
