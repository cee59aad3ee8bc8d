#include "sdt-trace/render/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

void output_fail(struct output *output, int code)
{
	if (!output->failed)
		report("cannot write to %s: %s", output->path ? output->path : "standard output",
		       strerror(code));
	output->failed = true;
}

bool output_open(struct output *output, const char *path)
{
	int fd = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666) : STDOUT_FILENO;

	*output = (struct output){.path = path, .fd = fd};
	if (fd < 0)
		output_fail(output, errno);
	return !output->failed;
}

bool output_truncate(struct output *output)
{
	struct stat status;

	if (output->path && fstat(output->fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_size > 0 && ftruncate(output->fd, 0) < 0)
		output_fail(output, errno);
	return !output->failed;
}

bool output_flush(struct output *output)
{
	struct buffer *buffer = &output->buffer;

	if (!output->failed && output->written < buffer->count) {
		ssize_t done = write(output->fd, buffer->items + output->written,
				     buffer->count - output->written);

		if (done >= 0)
			output->written += (size_t)done;
		else if (errno == EAGAIN) /* the command may have set O_NONBLOCK on it */
			poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			output_fail(output, errno);
	}
	if (!output->failed && output->written < buffer->count)
		return false;
	buffer->count = output->written = 0;
	return true;
}

bool output_close(struct output *output)
{
	if (output->path && output->fd >= 0 && close(output->fd) < 0)
		output_fail(output, errno);
	output->fd = -1;
	vec_free(&output->buffer);
	return !output->failed;
}
