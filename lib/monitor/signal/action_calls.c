#include "monitor/signal/action_calls.h"

#include <assert.h>
#include <sys/syscall.h>

#include "monitor/signal/rescue_area.h"

/* The answer goes just below the red zone, since a goroutine's stack may end soon after. */
#define ANSWER_DEPTH (128 + sizeof(struct signal_action))

bool action_ask(struct injection *injection, int signal, struct signal_action *out)
{
	struct address_space *space = injection->space;
	uint64_t sp = registers_sp(&injection->thread->registers);
	uint64_t place = align_down(sp - ANSWER_DEPTH, sizeof(uint64_t));
	struct signal_action covered;

	if (!address_space_read(space, place, &covered, sizeof(covered)))
		return false;

	bool is_known = INJECT(injection, NULL, rt_sigaction, (uint64_t)signal, 0, place,
			       sizeof(out->mask)) == 0 &&
			address_space_read(space, place, out, sizeof(*out));

	address_space_write(space, place, &covered, sizeof(covered));
	return is_known;
}

int action_set(struct injection *injection, int signal, const struct signal_action *action,
	       bool stands_in, struct error *err)
{
	static_assert(sizeof(*action) <= INJECT_TEXT_SIZE, "it goes beside the stub");
	int result = action->handler == HANDLER_UNKNOWN
			     ? fail(err, EPERM, "the process could not be asked for it")
			     : inject_check(injection, &(int64_t){SYS_rt_sigaction}, 1, err);

	if (result < 0)
		return result;

	uint64_t place = stands_in ? rescue_area_stand_in(injection->space, action)
				   : injection->stub + CALL_STUB_SIZE;

	if (!place ||
	    (!stands_in && !address_space_write(injection->space, place, action, sizeof(*action))))
		return fail_errno(err, "cannot write to the process");
	return (int)INJECT(injection, err, rt_sigaction, (uint64_t)signal, place, 0,
			   sizeof(action->mask));
}
