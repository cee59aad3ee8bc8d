#include "monitor/ptrace/turnover.h"

#include "base/util.h"
#include "proc/load.h"

#define TURNOVER_TIME (2 * NS_PER_MS)
#define LONGEST_SPIN (NS_PER_MS / 2)
#define LOOK_INTERVAL (10 * NS_PER_MS)

void turnover_note(struct turnover *turnover, enum report_kind kind)
{
	if (kind != REPORT_CLONE && kind != REPORT_VFORK && kind != REPORT_EXEC &&
	    kind != REPORT_EXIT)
		return;

	uint64_t now = monotonic_ns();

	turnover->lasts_until = now + TURNOVER_TIME;
	if (now < turnover->next_look)
		return;
	turnover->has_room = load_leaves_a_processor();
	turnover->next_look = now + (turnover->has_room ? LOOK_INTERVAL : TURNOVER_TIME / 2);
}

bool turnover_poll(struct turnover *turnover, struct pollfd *fds, nfds_t count, uint64_t deadline)
{
	if (!turnover->has_room)
		return false;

	uint64_t now = monotonic_ns(), end = now + LONGEST_SPIN;

	if (now >= turnover->lasts_until || (deadline && deadline < end) ||
	    !spin_is_worth_trying(&turnover->spin))
		return false;
	for (bool is_first = true; is_first || monotonic_ns() < end; is_first = false) {
		if (poll(fds, count, 0) > 0) {
			if (!is_first)
				spin_note_success(&turnover->spin);
			return true;
		}
	}
	spin_note_failure(&turnover->spin);
	return false;
}
