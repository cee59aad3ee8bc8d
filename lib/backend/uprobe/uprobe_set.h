/* The sites of a kernel backend as uprobes, with the registry that they come from. */
#pragma once

#include "backend/backend.h"
#include "resolve/registry.h"

/* A file with sites. It stays open, since the kernel is given it by descriptor. */
struct uprobe_file {
	struct file *file;
	int fd;
	struct map first_uprobes; /* by file offset: the first uprobe that was placed there */
	bool is_mapped;		  /* by a process, and not only named by a path */
};

struct uprobe_probe {
	struct sdtrace_probe *public;
	const struct probe_spec *spec;
	bool is_armed;	    /* so a file that a running process maps now comes late */
	bool needs_monitor; /* to raise a semaphore */
};

/* One site, as the kernel is given it. A trial uprobe has only a descriptor. */
struct uprobe {
	uint32_t id; /* of the site */
	struct site *site;
	struct session_site *listed; /* the host's view of the site */
	struct site_spec *spec;
	struct uprobe_file *file;
	int fd;

	/* placer.c sets the next five members. */
	bool is_placed; /* it is to go to the kernel */
	uint64_t file_offset;
	uint8_t shift; /* how many bytes past the site it lies, on a nop that is cheaper to probe */
	uint64_t ref_ctr_offset; /* the semaphore's file offset, or 0 */
	struct fetch_args *args; /* only on tracefs */

	/* arming.c sets the next two members. */
	bool is_in_event;
	uint32_t pass; /* the round of opening that gives it its turn at its instruction */

	/* moved_sites.c sets these two, from the processes seen so far. */
	bool was_seen_in_file, was_seen_moved;
};

struct uprobe_set {
	struct session *session;
	struct registry registry;
	VEC(struct uprobe_probe) probes; /* by id */
	VEC(struct uprobe_file *) files;
	VEC(struct uprobe *) all; /* by site id */
	size_t stale_files;	  /* how many have been rewritten so far */
	size_t released_files;	  /* how many have been retired because nothing maps them */
};

void uprobe_set_init(struct uprobe_set *set, struct session *session);

/* Takes in the first of the session's probes that the set lacks. */
int uprobe_set_add_probe(struct uprobe_set *set, struct error *err);

/* Tells the registry which probes the host has removed. */
void uprobe_set_update_states(struct uprobe_set *set);

/* Notes that the probes which are wanted now are armed. */
void uprobe_set_note_armed(struct uprobe_set *set);

/* Lists a new site in the session, and makes its uprobe. NULL if memory ran out, which is fatal. */
struct uprobe *uprobe_set_add(struct uprobe_set *set, struct site *site);

/* NULL if the file has no sites. */
struct uprobe_file *uprobe_set_file(const struct uprobe_set *set, const struct file *file);

/* The file has been rewritten, so its uprobes have to leave the kernel. */
void uprobe_set_mark_stale(struct uprobe_set *set, struct uprobe_file *file);

/* Makes the registry's decoder at its first use, since markers seldom need one. */
int uprobe_set_need_decoder(struct uprobe_set *set, struct error *err);

/* Passes the registry's changes of mechanism on to the session. */
void uprobe_set_report(struct uprobe_set *set);

/* The uprobes stay, for the samples that are still to be read. */
void uprobe_set_close_files(struct uprobe_set *set);
void uprobe_set_free(struct uprobe_set *set);

static inline struct uprobe *uprobe_set_find(const struct uprobe_set *set, uint32_t site_id)
{
	size_t index = (size_t)site_id - KERNEL_FIRST_SITE;

	return index < set->all.count ? set->all.items[index] : NULL;
}

static inline bool probe_is_wanted(const struct uprobe_set *set, const struct uprobe_probe *probe)
{
	return probe->public->state == PROBE_ENABLED && !set->session->paused;
}

static inline struct object *uprobe_object(const struct uprobe *uprobe)
{
	return uprobe->site->file->object;
}

static inline bool uprobe_is_trial(const struct uprobe *uprobe)
{
	return !uprobe->site;
}

static inline bool uprobe_is_refused(const struct uprobe *uprobe)
{
	return !uprobe_is_trial(uprobe) && uprobe->site->is_refused;
}

static inline bool uprobe_is_stale(const struct uprobe *uprobe)
{
	return uprobe->site->file->is_retired;
}

/* Whether the uprobe is in the kernel, or will be once its probe is wanted. */
static inline bool uprobe_is_live(const struct uprobe *uprobe)
{
	return uprobe->is_placed && !uprobe_is_refused(uprobe) && !uprobe_is_stale(uprobe) &&
	       uprobe->listed->probe->state != PROBE_REMOVED;
}

void uprobe_note_armed(struct uprobe_set *set, const struct uprobe *uprobe);
void uprobe_refuse(struct uprobe_set *set, const struct uprobe *uprobe, const char *reason);

/* Refuses a site that the jump backend could serve, and says so. */
void uprobe_give_up(struct uprobe_set *set, const struct uprobe *uprobe, const char *reason);

/* Whether an errno from defining or opening an event is the fault of one of its uprobes. */
bool uprobe_is_to_blame(int code);

/* Refuses a uprobe that the kernel has rejected with such an errno. */
void uprobe_reject(struct uprobe_set *set, const struct uprobe *uprobe, int code);
