/* Reading the kernel's rings into the session: samples become records like those of any backend. */
#pragma once

#include "backend/uprobe/sideband.h"

struct delivery {
	struct session *session;
	const struct event_source *source;
	struct perf_rings *rings;
	struct perf_fds *fds;
	struct process_tracker *tracker;
	struct mapping_recorder *recorder;
	struct sideband *sideband;
	struct tick_clock *clock;
	struct bytes record; /* room for the record that is being made */
	bool has_lost;
	bool has_dropped_samples; /* as unwanted, so a lost sample may have been unwanted too */
};

/* Delivers what was stamped before now, or as much as fits. Returns whether that was all. */
bool delivery_run(struct delivery *delivery);

void delivery_free(struct delivery *delivery);
