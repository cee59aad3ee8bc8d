#include "jit/leave.h"

#include "runtime/image.h"

enum doorbell_state runtime_doorbell(const struct registers *registers, uint64_t runtime_offset)
{
	struct system_call call;

	registers_system_call(registers, &call);
	if (runtime_offset == runtime_at_doorbell_rung && call.result == 0)
		return DOORBELL_RUNG;
	if (runtime_offset >= runtime_at_doorbell_masked &&
	    runtime_offset < runtime_at_doorbell_end)
		return DOORBELL_MASKED;
	return DOORBELL_NONE;
}
