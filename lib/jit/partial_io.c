#include "jit/partial_io.h"

#include "runtime/image.h"

bool partial_io_is_at(uint64_t runtime_offset)
{
	return runtime_offset >= runtime_at_partial_io &&
	       runtime_offset < runtime_at_partial_io_end;
}

bool partial_io_progress(struct partial_io_frame frame, uint64_t runtime_offset, int64_t result,
			 bool will_restart, uint64_t *done)
{
	uint64_t after_first = runtime_at_partial_io_first_returned;
	uint64_t after_second = runtime_at_partial_io_second_returned;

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
