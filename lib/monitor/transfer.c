#include "monitor/transfer.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "arch/transfer.h"
#include "monitor/position.h"
#include "process/status.h"

static bool is_partial(const struct system_call *call)
{
	uint64_t flags = call->number == SYS_write ? 0 : call->arguments[3];
	bool does_all = call->number == SYS_write || call->number == SYS_sendto ||
			(call->number == SYS_recvfrom && flags & MSG_WAITALL);

	return does_all && !(flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_FASTOPEN)) &&
	       call->result > 0 && (uint64_t)call->result < call->arguments[2];
}

/* Elsewhere a short count has a meaning of its own. */
static bool is_blocking_stream(const struct thread *thread, int fd)
{
	AUTO_CLOSE int copy = thread_copy_fd(thread, fd);
	socklen_t size = sizeof(int);
	struct stat file;
	int type;

	if (fstat(copy, &file) < 0 || fcntl(copy, F_GETFL) & O_NONBLOCK)
		return false;
	if (S_ISSOCK(file.st_mode))
		return getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
		       type == SOCK_STREAM;
	return S_ISFIFO(file.st_mode) || (S_ISCHR(file.st_mode) && isatty(copy));
}

void transfer_continue(struct thread *thread, int signal)
{
	struct space *space = thread->space;
	struct transfer_frame frame;
	struct system_call call;
	struct status status;

	if (signal == SIGPIPE || !space->arena.chunks.count || !thread_registers(thread))
		return;
	position_leave_transfer(thread);
	registers_system_call(&thread->registers, &call);
	if (!is_partial(&call) || !is_blocking_stream(thread, (int)call.arguments[0]))
		return;
	if (signal &&
	    (status_read(thread->tid, &status, NULL) < 0 || status.caught & signal_bit(signal)))
		return;

	struct memory memory = space_memory(space);
	struct registers entered = thread->registers;

	if (transfer_enter(&entered, chunk_resident(space->arena.chunks.items), &memory, &frame) &&
	    space_write(space, frame.address, frame.words, sizeof(frame.words)))
		*thread_edit_registers(thread) = entered;
}
