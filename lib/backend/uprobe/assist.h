/*
 * What a kernel backend asks of the monitor. The monitor launches commands and keeps them stopped
 * until they are armed. It raises the semaphores that ref_ctr_offset cannot, and stays attached for
 * that. And it outlives a host that is killed, to remove the definitions from tracefs.
 */
#pragma once

#include "backend/uprobe/definitions.h"
#include "backend/uprobe/process_tracker.h"
#include "backend/uprobe/uprobe_set.h"

/* A probe that the monitor has been given. Its position in the list is its id there. */
struct assisted_probe {
	const struct sdtrace_probe *public;
	enum probe_state state; /* as the monitor knows it */
};

struct assist {
	struct session *session;
	const struct uprobe_set *uprobes;
	const struct process_tracker *tracker;
	const struct definitions *definitions;
	bool is_beside_monitor; /* that monitor has targets of its own, and cannot assist */
	bool monitor_knows;	/* the monitor has been told that it only assists */
	bool is_attached;	/* the monitor is attached, to raise semaphores */
	VEC(struct assisted_probe) probes;
};

/* Has the waiting commands' loaders map their libraries. */
int assist_load_commands(struct assist *assist, struct error *err);

/* Tells the monitor, if one runs and does not know yet, that from now on it only assists. */
int assist_begin(struct assist *assist, struct error *err);

/* Has a monitor that traces by itself remove the definitions, should the host die. */
int assist_tidy(struct assist *assist, struct error *err);

/* Has the monitor raise the semaphores that are left to it, attaching it if that is new. */
int assist_update(struct assist *assist, struct error *err);

int assist_attach(struct assist *assist, const struct target *target, struct error *err);

/* Lets the waiting commands run, with the monitor attached only if it has work there. */
int assist_release_commands(struct assist *assist, struct error *err);

void assist_poll(struct assist *assist);
int assist_stop(struct assist *assist, struct error *err);
void assist_free(struct assist *assist);
