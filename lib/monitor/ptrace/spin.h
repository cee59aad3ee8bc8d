/*
 * Asking for a report without sleeping. Waking the monitor's processor takes longer than many a
 * stop does. Where asking does not pay, as on a busy machine, it is tried less and less often.
 */
#pragma once

#include <stdbool.h>

struct spin {
	unsigned int penalty, to_skip;
};

bool spin_is_worth_trying(struct spin *spin);
void spin_note_success(struct spin *spin);
void spin_note_failure(struct spin *spin);
