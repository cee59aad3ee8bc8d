/* How far a thread has come in the routine that finishes a transfer. */
#include <assert.h>

#include "arch/builder.h"
#include "arch/transfer.h"

#define CHECK_OFFSET(member, offset) \
	static_assert(offsetof(struct transfer_frame, member) == (offset), #member)

CHECK_OFFSET(done, TRANSFER_DONE);
CHECK_OFFSET(first, TRANSFER_FIRST);
CHECK_OFFSET(second, TRANSFER_SECOND);
CHECK_OFFSET(whole_first, TRANSFER_WHOLE_FIRST);
CHECK_OFFSET(second_arguments, TRANSFER_SECOND_ARGUMENTS);
CHECK_OFFSET(arguments, TRANSFER_ARGUMENTS);
CHECK_OFFSET(number, TRANSFER_NUMBER);
CHECK_OFFSET(way_back, TRANSFER_WAY_BACK);
static_assert(sizeof(struct transfer_frame) + 128 <= TRANSFER_SIZE, "the red zone is spared");

bool transfer_is_at(uint64_t resident_offset)
{
	return resident_offset >= offset_of_routine(resident_transfer) &&
	       resident_offset < offset_of_routine(resident_transfer_end);
}

bool transfer_progress(struct transfer_frame frame, uint64_t resident_offset, int64_t result,
		       bool will_restart, uint64_t *done)
{
	uint64_t after_first = offset_of_routine(resident_transfer_first_returned);
	uint64_t after_second = offset_of_routine(resident_transfer_second_returned);

	if (resident_offset == after_first)
		frame.first = result;
	if (resident_offset == after_second)
		frame.second = result;
	*done = (uint64_t)frame.done + (uint64_t)MAX(frame.first, 0) +
		(uint64_t)MAX(frame.second, 0);

	/* After an error or the end of the stream, nothing must look like a call to go on with. */
	if (resident_offset == after_first || resident_offset == after_second)
		return result > 0 || result == -EINTR || will_restart;
	return resident_offset < after_first ||
	       (resident_offset < after_second && frame.first == frame.whole_first);
}
