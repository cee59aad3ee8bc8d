/* How far a thread has come in the routine that finishes a transfer. */
#include <assert.h>

#include "jit/builder.h"
#include "jit/partial_io.h"

#define CHECK_OFFSET(member, offset) \
	static_assert(offsetof(struct partial_io_frame, member) == (offset), #member)

CHECK_OFFSET(done, PARTIAL_IO_DONE);
CHECK_OFFSET(first, PARTIAL_IO_FIRST);
CHECK_OFFSET(second, PARTIAL_IO_SECOND);
CHECK_OFFSET(whole_first, PARTIAL_IO_WHOLE_FIRST);
CHECK_OFFSET(second_arguments, PARTIAL_IO_SECOND_ARGUMENTS);
CHECK_OFFSET(arguments, PARTIAL_IO_ARGUMENTS);
CHECK_OFFSET(number, PARTIAL_IO_NUMBER);
CHECK_OFFSET(way_back, PARTIAL_IO_WAY_BACK);
static_assert(sizeof(struct partial_io_frame) + 128 <= PARTIAL_IO_SIZE, "the red zone is spared");

bool partial_io_is_at(uint64_t runtime_offset)
{
	return runtime_offset >= offset_of_routine(runtime_partial_io) &&
	       runtime_offset < offset_of_routine(runtime_partial_io_end);
}

bool partial_io_progress(struct partial_io_frame frame, uint64_t runtime_offset, int64_t result,
			 bool will_restart, uint64_t *done)
{
	uint64_t after_first = offset_of_routine(runtime_partial_io_first_returned);
	uint64_t after_second = offset_of_routine(runtime_partial_io_second_returned);

	if (runtime_offset == after_first)
		frame.first = result;
	if (runtime_offset == after_second)
		frame.second = result;
	*done = (uint64_t)frame.done + (uint64_t)MAX(frame.first, 0) +
		(uint64_t)MAX(frame.second, 0);

	/* After an error or the end of the stream, nothing must look like a call to go on with. */
	if (runtime_offset == after_first || runtime_offset == after_second)
		return result > 0 || result == -EINTR || will_restart;
	return runtime_offset < after_first ||
	       (runtime_offset < after_second && frame.first == frame.whole_first);
}
