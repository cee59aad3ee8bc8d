/*
 * Messages, rings and generated code all depend on the layout of structs, so a host and a monitor
 * must come from the same sources. Before the first message, each sends the other a greeting of 65
 * bytes: 16 zeros, "sdtrace ", its build id and a NUL. That form must never change.
 *
 * The size and the zeros are for peers that predate the greeting. Their messages are a header of 64
 * bytes, some data and a NUL, so such a monitor takes a greeting for a hello with no data and an
 * unknown version. It refuses at once, where with any other form it could wait for more. Such a
 * host sends its hello in place of a greeting, and shows only an error that comes as a reply.
 */
#include "ipc/handshake.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "ipc/build_id.h"

#define GREETING_SIZE 65
#define GREETING_TEXT_OFFSET 16
#define GREETING_PREFIX "sdtrace "

#define TIMEOUT (120 * NS_PER_SECOND)
#define POLL_MS 1000
#define RETRY_MS 10

/* An old header as 32-bit words. `VALUE` is a hello's version, and a reply's errno. */
enum {
	OLD_TYPE = 0,
	OLD_DATA_SIZE = 1,
	OLD_VALUE = 4,
	OLD_HEADER_WORDS = 16
};

static const char mismatch[] =
	"it belongs to another build of libsdtrace; install the library and the monitor together, "
	"and restart a program that was running during an upgrade. A statically linked program "
	"needs the monitor of its own build, which the monitor_path option can name";

static void make_greeting(char out[GREETING_SIZE])
{
	_Static_assert(GREETING_TEXT_OFFSET + sizeof(GREETING_PREFIX) + BUILD_ID_LENGTH ==
			       GREETING_SIZE,
		       "the greeting has a fixed size");

	memset(out, 0, GREETING_SIZE);
	memcpy(stpcpy(out + GREETING_TEXT_OFFSET, GREETING_PREFIX), library_build_id,
	       BUILD_ID_LENGTH);
}

static bool is_own_greeting(const char greeting[GREETING_SIZE])
{
	char own[GREETING_SIZE];

	make_greeting(own);
	return memcmp(greeting, own, GREETING_SIZE) == 0;
}

/*
 * Sends (POLLOUT) or receives (POLLIN) exactly `size` bytes. It waits out a lack of memory, which
 * the monitor has no way to report yet.
 */
static int transfer(int fd, short direction, char *bytes, size_t size)
{
	uint64_t deadline = monotonic_ns() + TIMEOUT;

	while (size) {
		ssize_t done = direction == POLLIN
				       ? recv(fd, bytes, size, MSG_DONTWAIT)
				       : send(fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
		} else if (done == 0 || errno == ECONNRESET) {
			return -EPIPE;
		} else if (errno != EAGAIN && errno != ENOMEM && errno != ENOBUFS) {
			return -errno;
		} else if (monotonic_ns() > deadline) {
			return errno == EAGAIN ? -ETIMEDOUT : -errno;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){fd, direction, 0}, 1, POLL_MS);
		} else {
			poll(NULL, 0, RETRY_MS);
		}
	}
	return 0;
}

static int send_greeting(int fd)
{
	char greeting[GREETING_SIZE];

	make_greeting(greeting);
	return transfer(fd, POLLOUT, greeting, sizeof(greeting));
}

int handshake_begin(int socket_fd, struct error *err)
{
	int result = send_greeting(socket_fd);

	return result < 0 ? fail_system(err, -result, "cannot talk to the monitor") : 0;
}

int handshake_finish(int socket_fd, struct error *err)
{
	char greeting[GREETING_SIZE];
	int result = transfer(socket_fd, POLLIN, greeting, sizeof(greeting));

	if (result == -EPIPE)
		return fail(err, EPIPE, "the monitor has died");
	if (result == -ETIMEDOUT)
		return fail(err, EPIPE, "the monitor does not answer");
	if (result < 0)
		return fail_system(err, -result, "cannot talk to the monitor");
	return is_own_greeting(greeting) ? 0 : fail(err, EPROTO, "%s", mismatch);
}

/* Returns false if the bytes are not the hello of a host that predates the greeting. */
static bool refuse_old_host(int fd, const char hello[GREETING_SIZE])
{
	static const uint32_t reply_type_of_version[] = {[1] = 15, [2] = 17};
	uint32_t header[OLD_HEADER_WORDS] = {
		[OLD_DATA_SIZE] = sizeof(mismatch) - 1, [OLD_VALUE] = EPROTO};
	char reply[sizeof(header) + sizeof(mismatch)];
	uint32_t version;

	memcpy(&version, hello + OLD_VALUE * sizeof(version), sizeof(version));
	if (version == 0 || version >= ARRAY_SIZE(reply_type_of_version))
		return false;
	header[OLD_TYPE] = reply_type_of_version[version];
	memcpy(mempcpy(reply, header, sizeof(header)), mismatch, sizeof(mismatch));
	transfer(fd, POLLOUT, reply, sizeof(reply));
	return true;
}

bool handshake_answer(int socket_fd)
{
	char greeting[GREETING_SIZE];

	return transfer(socket_fd, POLLIN, greeting, sizeof(greeting)) == 0 &&
	       !refuse_old_host(socket_fd, greeting) && send_greeting(socket_fd) == 0 &&
	       is_own_greeting(greeting);
}
