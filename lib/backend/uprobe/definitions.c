#include "backend/uprobe/definitions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/vec.h"

#define MOUNT_POINT "/sys/kernel/tracing"
#define GROUP_PREFIX "sdtrace_"
#define GROUP_DIGITS 15 /* few enough for a file offset */

#define MOST_READS 8
#define BUSY_PATIENCE (60 * NS_PER_SECOND)
#define BUSY_RETRY (10 * NS_PER_MS)

struct group_name definitions_group_name(uint64_t group)
{
	struct group_name name;

	snprintf(name.text, sizeof(name.text), GROUP_PREFIX "%0*" PRIx64, GROUP_DIGITS, group);
	return name;
}

/* This mount is attached nowhere, and goes with its descriptor. */
static int mount_privately(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

int tracefs_open(struct error *err)
{
	AUTO_CLOSE int mounted = open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;
	bool is_mounted =
		mounted >= 0 && fstatfs(mounted, &system) == 0 && system.f_type == TRACEFS_MAGIC;

	if (is_mounted && faccessat(mounted, "uprobe_events", W_OK, AT_EACCESS) == 0)
		return take_fd(&mounted);

	int fd = mount_privately();

	if (fd >= 0)
		return fd;
	if (errno == ENODEV)
		return fail(err, ENOTSUP,
			    "this kernel has no tracefs; it needs CONFIG_UPROBE_EVENTS");
	if (errno != EPERM && errno != EACCES && errno != ENOSYS)
		return fail_errno(err, "cannot open tracefs");
	if (is_mounted)
		return fail(err, EACCES,
			    "cannot write to " MOUNT_POINT "/uprobe_events; run as root, or give "
			    "this user access to tracefs");
	return fail(err, EACCES,
		    "tracefs is not mounted at " MOUNT_POINT ", and opening it privately takes "
		    "CAP_SYS_ADMIN; run as root, or mount it with access for this user");
}

static struct flock lock_of(uint64_t group)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)group, .l_len = 1};
}

static int write_line(int fd, const char *line, int length)
{
	if (length >= DEFINITION_MAX)
		return -E2BIG;
	return write(fd, line, (size_t)length) < 0 ? negative_errno(errno) : 0;
}

int definitions_add(const struct definitions *definitions, uint32_t event, const char *probe)
{
	char line[DEFINITION_MAX];

	return write_line(definitions->fd, line,
			  snprintf(line, sizeof(line), "p:%s/e%" PRIu32 " %s\n",
				   definitions_group_name(definitions->group).text, event, probe));
}

int definitions_remove(const struct definitions *definitions, uint32_t event)
{
	char line[64];

	return write_line(definitions->fd, line,
			  snprintf(line, sizeof(line), "-:%s/e%" PRIu32 "\n",
				   definitions_group_name(definitions->group).text, event));
}

/* Accepts only a line that definitions_add() could have made. */
static bool parse_line(const char *line, uint64_t *group, uint32_t *event)
{
	static const char start[] = "p:" GROUP_PREFIX;
	char *end;

	if (strncmp(line, start, strlen(start)) != 0)
		return false;
	line += strlen(start);
	if (strspn(line, "0123456789abcdef") != GROUP_DIGITS)
		return false;
	*group = strtoull(line, &end, 16);
	if (strncmp(end, "/e", 2) != 0 || strspn(end + 2, "0123456789") == 0)
		return false;
	*event = (uint32_t)strtoul(end + 2, &end, 10);
	return *end == ' ';
}

static bool is_abandoned(int fd, uint64_t group)
{
	struct flock lock = lock_of(group);

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

/* The kernel lists by position, so a removal by anybody during a read makes it skip lines. */
static bool read_listing(int fd, struct bytes *text)
{
	AUTO_VEC struct bytes again = {0};

	if (bytes_read_fd(text, fd) < 0)
		return false;
	for (int tries = 0; tries < MOST_READS && bytes_read_fd(&again, fd) == 0; tries++) {
		struct bytes earlier = *text;

		if (strcmp((char *)again.items, (char *)earlier.items) == 0)
			break;
		*text = again;
		again = earlier;
		again.count = 0;
	}
	return true;
}

/* Removes our own events, or else the abandoned ones. Returns whether any was busy. */
static bool sweep(const struct definitions *definitions, bool own)
{
	AUTO_VEC struct bytes text = {0};
	struct definitions found = {definitions->fd, 0};
	uint64_t last_group = UINT64_MAX;
	uint32_t event, last_event = 0;
	bool busy = false;
	char *rest = NULL;

	if (!read_listing(definitions->fd, &text))
		return false;
	for (char *line = strtok_r((char *)text.items, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (!parse_line(line, &found.group, &event) ||
		    (found.group == last_group && event == last_event) ||
		    (found.group == definitions->group) != own)
			continue;
		last_group = found.group;
		last_event = event;
		if (own || is_abandoned(found.fd, found.group))
			busy |= definitions_remove(&found, event) == -EBUSY;
	}
	return busy;
}

int definitions_open(struct definitions *out, int tracefs_fd, struct error *err)
{
	/* O_TRUNC would remove everybody's definitions. */
	AUTO_CLOSE int fd = openat(tracefs_fd, "uprobe_events", O_RDWR | O_APPEND | O_CLOEXEC);
	uint64_t group = monotonic_ns();

	if (fd < 0 && errno == ENOENT)
		return fail(err, ENOTSUP,
			    "tracefs has no uprobe_events; the kernel needs CONFIG_UPROBE_EVENTS");
	if (fd < 0)
		return fail_errno(err, "cannot open tracefs's uprobe_events%s",
				  errno == EPERM ? " (is the kernel locked down?)" : "");
	(void)!getrandom(&group, sizeof(group), GRND_NONBLOCK);
	group &= (UINT64_C(1) << 4 * GROUP_DIGITS) - 1;

	struct flock lock = lock_of(group);

	if (fcntl(fd, F_OFD_SETLK, &lock) < 0)
		return fail_errno(err, "cannot claim a group in tracefs's uprobe_events");
	*out = (struct definitions){take_fd(&fd), group};
	sweep(out, false);
	return 0;
}

void definitions_remove_all(const struct definitions *definitions)
{
	uint64_t deadline = monotonic_ns() + BUSY_PATIENCE;

	while (definitions->fd >= 0 && sweep(definitions, true) && monotonic_ns() < deadline)
		nanosleep(&(struct timespec){0, BUSY_RETRY}, NULL);
}
