/*
 * Telling targets that the monitor has died. Each region that a target maps has an `alive` word,
 * which holds the monitor's pid and is on its robust futex list (set_robust_list(2)). However the
 * monitor ends, the kernel then marks those words. A trampoline that sees the mark neither waits
 * for room nor rings the doorbell.
 */
#pragma once

#include <linux/futex.h>

#include "shm/region.h"

struct liveness {
	struct robust_list_head head;
	size_t count; /* the kernel follows ROBUST_LIST_LIMIT at most */
};

void liveness_begin(struct liveness *liveness);
void liveness_end(struct liveness *liveness);

/* Puts the header at this offset in a memfd on the list. Returns its node there, or NULL. */
struct robust_list *liveness_add(struct liveness *liveness, int fd, uint64_t file_offset,
				 struct error *err);
void liveness_remove(struct liveness *liveness, struct robust_list *node);
