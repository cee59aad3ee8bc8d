#include "backend/uprobe/rewrites.h"

#include <fcntl.h>
#include <signal.h>

#define POLL_PERIOD (10 * NS_PER_MS)

/*
 * The host must get no signal when a writer comes. Taking a lease makes the host the process to
 * signal, so until F_SETOWN undoes that, the signal is SIGURG, which is ignored by default.
 */
static bool take_lease(int fd)
{
	if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
		return false;
	fcntl(fd, F_SETOWN, 0);
	return true;
}

static void give_up_lease(const struct lease *lease)
{
	fcntl(lease->file->fd, F_SETLEASE, F_UNLCK);
}

bool rewrites_guard(struct rewrites *rewrites, struct uprobe_file *file)
{
	if (!vec_reserve(&rewrites->leases, 1))
		return false;
	if (take_lease(file->fd))
		rewrites->leases.items[rewrites->leases.count++] = (struct lease){file, false};
	return true;
}

static bool has_changed(const struct uprobe_file *file)
{
	const struct stat *known = &file->file->identity;
	struct stat now;

	return fstat(file->fd, &now) == 0 &&
	       (now.st_size != known->st_size ||
		memcmp(&now.st_mtim, &known->st_mtim, sizeof(now.st_mtim)) != 0);
}

void rewrites_check(struct rewrites *rewrites, uint64_t inode)
{
	vec_each(each, &rewrites->uprobes->files) {
		const struct file *file = (*each)->file;

		if (file->is_retired || file->identity.st_ino != inode || !has_changed(*each))
			continue;
		session_warn(
			&rewrites->uprobes->session->state, 0,
			"%s was rewritten in place while it had uprobes, which can break a process "
			"that maps it before they are gone; replace such a file by renaming",
			object_path(file->object));
		uprobe_set_mark_stale(rewrites->uprobes, *each);
	}
}

/* There is no lease to be had while the file is open for writing. */
static bool writer_has_finished(const struct lease *lease)
{
	if (!lease->is_yielded || !take_lease(lease->file->fd))
		return false;
	give_up_lease(lease);
	return true;
}

bool rewrites_poll(struct rewrites *rewrites)
{
	uint64_t now = monotonic_ns();
	size_t before = rewrites->leases.count;

	if (now < rewrites->next_poll)
		return false;
	rewrites->next_poll = now + POLL_PERIOD;
	vec_each(lease, &rewrites->leases) {
		const struct file *file = lease->file->file;

		if (file->is_retired || fcntl(lease->file->fd, F_GETLEASE) != F_UNLCK)
			continue;
		session_warn(&rewrites->uprobes->session->state, 0,
			     "%s is being rewritten in place, so its hits are missed until just "
			     "after that; replace such a file by renaming",
			     object_path(file->object));
		uprobe_set_mark_stale(rewrites->uprobes, lease->file);
	}
	vec_keep(lease, &rewrites->leases, !writer_has_finished(lease));
	return rewrites->leases.count < before;
}

void rewrites_allow(struct rewrites *rewrites)
{
	vec_each(lease, &rewrites->leases) {
		if (lease->file->file->is_retired && !lease->is_yielded) {
			give_up_lease(lease);
			lease->is_yielded = true;
		}
	}
}

void rewrites_forget(struct rewrites *rewrites, const struct uprobe_file *file)
{
	vec_each(lease, &rewrites->leases)
		if (lease->file == file && !lease->is_yielded)
			give_up_lease(lease);
	vec_keep(lease, &rewrites->leases, lease->file != file);
}

void rewrites_stop(struct rewrites *rewrites)
{
	vec_each(lease, &rewrites->leases)
		if (!lease->is_yielded)
			give_up_lease(lease);
	rewrites->leases.count = 0;
}

void rewrites_free(struct rewrites *rewrites)
{
	vec_free(&rewrites->leases);
}
