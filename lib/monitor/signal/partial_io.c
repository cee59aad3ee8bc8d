#include "monitor/signal/partial_io.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "jit/partial_io.h"
#include "monitor/patch/arena_alloc.h"
#include "monitor/patch/arena_sync.h"
#include "monitor/patch/position.h"
#include "proc/status.h"

/* With these a short count is to be expected, or two calls are not the same as one. */
#define FLAGS_OF_ONE_CALL (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_FASTOPEN | MSG_ZEROCOPY)

/* ---- What is left to do ---- */

struct rest {
	struct partial_io_frame frame;
	uint64_t frame_address;
	uint64_t arguments[PARTIAL_IO_ARGUMENT_COUNT]; /* of the first call */
};

#define ADDRESS_IN_FRAME(rest, member) \
	((rest)->frame_address + offsetof(struct partial_io_frame, member))

static bool rest_of_buffer(struct rest *rest)
{
	uint64_t done = (uint64_t)rest->frame.done;

	rest->arguments[1] += done;
	rest->arguments[2] -= done;
	return done < rest->frame.arguments[2];
}

/* sendfile() has moved the offset on already. */
static bool rest_of_file(struct rest *rest)
{
	rest->arguments[3] -= (uint64_t)rest->frame.done;
	return (uint64_t)rest->frame.done < rest->frame.arguments[3];
}

/* Finds the piece that was cut, and leaves *array and *count at those after it. */
static bool cut_vector(const struct address_space *space, struct partial_io_frame *frame,
		       uint64_t *array, uint64_t *count)
{
	uint64_t done = (uint64_t)frame->done;
	struct iovec pieces[IOV_MAX];

	if (*count > ARRAY_SIZE(pieces) ||
	    !address_space_read(space, *array, pieces, *count * sizeof(*pieces)))
		return false;
	for (size_t i = 0; i < *count; done -= pieces[i++].iov_len) {
		if (done >= pieces[i].iov_len)
			continue;
		frame->cut_piece = (struct iovec){as_pointer((uintptr_t)pieces[i].iov_base + done),
						  pieces[i].iov_len - done};
		*array += (i + 1) * sizeof(*pieces);
		*count -= i + 1;
		if (*count)
			frame->whole_first = (int64_t)frame->cut_piece.iov_len;
		return true;
	}
	return false;
}

static bool rest_of_vector(const struct address_space *space, struct rest *rest)
{
	uint64_t *second = rest->frame.second_arguments;

	second[0] = rest->arguments[1];
	second[1] = rest->arguments[2];
	rest->arguments[1] = ADDRESS_IN_FRAME(rest, cut_piece);
	rest->arguments[2] = 1;
	return cut_vector(space, &rest->frame, &second[0], &second[1]);
}

/* A message's control data has gone with its first byte, and a stream needs no address. */
static bool rest_of_message(const struct address_space *space, struct rest *rest)
{
	struct partial_io_frame *frame = &rest->frame;
	struct msghdr message;

	if (!address_space_read(space, rest->arguments[1], &message, sizeof(message)))
		return false;

	uint64_t array = (uintptr_t)message.msg_iov, count = message.msg_iovlen;

	if (!cut_vector(space, frame, &array, &count))
		return false;
	frame->messages[0] = (struct msghdr){
		.msg_iov = as_pointer(ADDRESS_IN_FRAME(rest, cut_piece)), .msg_iovlen = 1};
	frame->messages[1] = (struct msghdr){.msg_iov = as_pointer(array), .msg_iovlen = count};
	rest->arguments[1] = ADDRESS_IN_FRAME(rest, messages[0]);
	frame->second_arguments[0] = ADDRESS_IN_FRAME(rest, messages[1]);
	frame->second_arguments[1] = rest->arguments[2];
	return true;
}

/* False unless the call is one that does all that it is asked, and has done only a part. */
static bool find_rest(const struct thread *thread, const struct system_call *call,
		      struct rest *rest)
{
	*rest = (struct rest){.frame = {.done = call->result,
					.whole_first = PARTIAL_IO_ONE_CALL,
					.number = call->number,
					.return_pc = registers_pc(&thread->registers)},
			      .frame_address = registers_sp(&thread->registers) - PARTIAL_IO_SIZE};
	memcpy(rest->frame.arguments, call->arguments, sizeof(rest->frame.arguments));
	memcpy(rest->arguments, call->arguments, sizeof(rest->arguments));
	switch (call->number) {
	case SYS_write:
		return rest_of_buffer(rest);
	case SYS_sendto:
		return !(call->arguments[3] & FLAGS_OF_ONE_CALL) && rest_of_buffer(rest);
	case SYS_recvfrom:
		return (call->arguments[3] & (FLAGS_OF_ONE_CALL | MSG_WAITALL)) == MSG_WAITALL &&
		       rest_of_buffer(rest);
	case SYS_writev:
		return rest_of_vector(thread->space, rest);
	case SYS_sendmsg:
		return !(call->arguments[2] & FLAGS_OF_ONE_CALL) &&
		       rest_of_message(thread->space, rest);
	case SYS_sendfile:
		return rest_of_file(rest);
	default:
		return false;
	}
}

/*
 * On other descriptors a short count has a meaning of its own. sendfile() only ever fills a pipe
 * once.
 */
static bool is_blocking_stream(const struct thread *thread, const struct system_call *call)
{
	AUTO_CLOSE int copy = thread_copy_fd(thread, (int)call->arguments[0]);
	socklen_t size = sizeof(int);
	struct stat file;
	int type;

	if (fstat(copy, &file) < 0 || fcntl(copy, F_GETFL) & O_NONBLOCK)
		return false;
	if (S_ISSOCK(file.st_mode))
		return getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
		       type == SOCK_STREAM;
	return (S_ISFIFO(file.st_mode) && call->number != SYS_sendfile) ||
	       (S_ISCHR(file.st_mode) && isatty(copy));
}

/* ---- The way back ---- */

/*
 * Finds a direct jump back to the program, by relocating the call's own instruction: such code ends
 * in one. Returns 0 if no chunk is near enough.
 */
static uint64_t direct_jump_to(struct thread *thread, uint64_t return_pc)
{
	struct address_space *space = thread->space;

	struct code_range call = {registers_call_address(&thread->registers), return_pc};
	struct relocated_block block = {.count = 1};
	uint8_t code[INSTRUCTION_MAX];
	struct error err;

	/* The thread may have a signal to take, so it cannot be borrowed to map a chunk. */
	if (!address_space_read(space, call.start, code, call.end - call.start) ||
	    !decode(space->monitor->registry.decoder, code, call.end - call.start, call.start,
		    block.instructions) ||
	    arena_add_relocated(space, NULL, &call, 1, &block, &err) < 0 || !arena_write(space))
		return 0;
	if (space->state == SPACE_LEFT)
		arena_release(space); /* again, since writing has marked it as in use */
	for (size_t i = 0; i < block.relocated.point_count; i++) {
		size_t at = block.relocated.points[i].offset;

		/*
		 * A child that was forked while the block was first written may lack it, so it is
		 * written again.
		 */
		if (block.relocated.points[i].address == return_pc &&
		    address_space_write(space, block.address + at, block.relocated.code + at,
					patch_sizes()->jump))
			return block.address + at;
	}
	return 0;
}

/* Returns 0 if there is no way. A shadow stack would fault on a return that has had no call. */
static uint64_t find_way_back(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct memory memory = address_space_memory(space);
	uint64_t return_pc = registers_pc(&thread->registers);

	if (!partial_io_can_return(&thread->registers, &memory))
		return 0;
	if (!partial_io_needs_landing() || arena_chunk(&space->arena, return_pc))
		return return_pc;

	uint64_t jump = direct_jump_to(thread, return_pc);

	return jump || space->limits.shadow_stack ? jump : return_pc | PARTIAL_IO_BY_RETURN;
}

static bool find_cut(struct thread *thread, int signal, struct rest *rest)
{
	struct system_call call;
	struct status status;

	if (signal == SIGPIPE || !thread_registers(thread))
		return false;
	position_leave_partial_io(thread);
	registers_system_call(&thread->registers, &call);
	if (call.result <= 0 || !find_rest(thread, &call, rest) ||
	    !is_blocking_stream(thread, &call))
		return false;
	return !signal || (status_read(thread->tid, &status, NULL) == 0 &&
			   !(status.caught & signal_bit(signal)));
}

bool partial_io_is_cut_short(struct thread *thread, int signal)
{
	struct rest rest;

	return find_cut(thread, signal, &rest);
}

void partial_io_continue(struct thread *thread, int signal)
{
	struct address_space *space = thread->space;
	struct rest rest;

	if (!space->arena.chunks.count || !find_cut(thread, signal, &rest))
		return;
	rest.frame.way_back = find_way_back(thread);
	if (rest.frame.way_back &&
	    address_space_write(space, rest.frame_address, &rest.frame, sizeof(rest.frame)))
		partial_io_enter(thread_edit_registers(thread),
				 chunk_runtime(space->arena.chunks.items), rest.arguments);
}
