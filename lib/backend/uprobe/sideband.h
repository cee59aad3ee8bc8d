/*
 * perf's sideband records tell of forks, execs, exits and new mappings. They come from one event
 * that is opened like those of the uprobes, and each goes to the parts that it concerns.
 */
#pragma once

#include "backend/uprobe/discovery.h"
#include "backend/uprobe/mapping_recorder.h"
#include "backend/uprobe/perf_fds.h"

struct sideband {
	struct session *session;
	const struct uprobe_set *uprobes;
	struct perf_fds *fds;
	struct process_tracker *tracker;
	struct discovery *discovery;
	struct mapping_recorder *recorder;
	struct event event;
	bool is_stopped;
	bool warned_of_migration;
};

/* Makes the event, after perf_fds_init(). The caller has set the members before `event`. */
void sideband_init(struct sideband *sideband);

/* Asks for the records of these processes, or of all that are followed if NULL. */
int sideband_open(struct sideband *sideband, const struct pids *roots, struct error *err);

void sideband_take(struct sideband *sideband, const struct perf_record *record);

/* Looks at /proc for what it can still show, after some records were lost. */
void sideband_recover(struct sideband *sideband);

/* The records that are still in the rings are reported, but no file is searched any more. */
void sideband_stop(struct sideband *sideband);

void sideband_free(struct sideband *sideband);
