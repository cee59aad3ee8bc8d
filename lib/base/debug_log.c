#include "base/debug_log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/shortage.h"

#define VARIABLE "SDTRACE_DEBUG_LOG"

/* The monitor must never wait for its log, so a full pipe loses lines instead. */
int debug_log_open(struct debug_log *log, struct error *err)
{
	const char *path = secure_getenv(VARIABLE);

	log->fd = -1;
	if (!path || !path[0])
		return 0;
	log->fd =
		open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
	if (log->fd >= 0)
		return 0;
	error_set_system(err, errno, "cannot write to %s, which " VARIABLE " names", path);
	/* The caller would take ENOENT or EACCES for something about its target. */
	return is_shortage(err->code) ? -err->code : fail(err, EINVAL, "%s", err->text);
}

void debug_log_write(const struct debug_log *log, const char *format, ...)
{
	int code = errno;
	uint64_t now = monotonic_ns();
	char text[400], line[sizeof(text) + 64];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	int length = snprintf(line, sizeof(line), "%" PRIu64 ".%06" PRIu64 " %d %s\n",
			      now / NS_PER_SECOND, now % NS_PER_SECOND / 1000, getpid(), text);

	(void)!write(log->fd, line, (size_t)length);
	errno = code;
}
