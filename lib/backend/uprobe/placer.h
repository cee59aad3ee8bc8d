/* Deciding what the kernel is told of a site, and refusing what it would refuse or get wrong. */
#pragma once

#include "backend/uprobe/event.h"

enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_YES,
	VERDICT_NO,
};

struct placer {
	struct event_source *source;
	enum verdict takes_long_nop; /* whether this kernel can probe a nop of several bytes */
};

/* Gives a new uprobe its offset, its semaphore and its fetches, or refuses it. */
int placer_place(struct placer *placer, struct uprobe *uprobe, struct error *err);

/* Has the kernel really arm a uprobe, on a page of the host's own that never runs. */
int placer_try(struct event_source *source, bool long_nop, struct error *err);
