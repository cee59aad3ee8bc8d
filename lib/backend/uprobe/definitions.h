/*
 * One tracer's group of events in tracefs's uprobe_events. Definitions outlive their process, so
 * the group's name holds a number, and its owner holds a lock on that byte of the file. Whoever
 * finds the byte unlocked knows that the owner is dead, in whichever namespace it lived.
 */
#pragma once

#include "base/error.h"

#define DEFINITION_MAX 4000 /* the kernel reads a line into one page */

struct definitions {
	int fd; /* uprobe_events, with the lock; or -1 */
	uint64_t group;
};

/* A group's name is "sdtrace_" and its number. */
struct group_name {
	char text[32];
};

struct group_name definitions_group_name(uint64_t group);

/* Opens tracefs's top folder, mounted or not. Returns a descriptor or a negative errno. */
int tracefs_open(struct error *err);

/* Claims a new group, and removes those of dead tracers. */
int definitions_open(struct definitions *out, int tracefs_fd, struct error *err);

/* These two return 0 or the kernel's negative errno; -EBUSY while an event is open. */
int definitions_add(const struct definitions *definitions, uint32_t event, const char *probe);
int definitions_remove(const struct definitions *definitions, uint32_t event);

/* Removes the whole group, waiting a while for events that a dying host still has open. */
void definitions_remove_all(const struct definitions *definitions);
