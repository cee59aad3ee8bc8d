#include "monitor/ptrace/spin.h"

#define MOST_SKIPPED 255U

bool spin_is_worth_trying(struct spin *spin)
{
	if (!spin->to_skip)
		return true;
	spin->to_skip--;
	return false;
}

void spin_note_success(struct spin *spin)
{
	spin->penalty /= 2;
}

void spin_note_failure(struct spin *spin)
{
	spin->to_skip = spin->penalty;
	if (spin->penalty < MOST_SKIPPED)
		spin->penalty = 2 * spin->penalty + 1;
}
