/*
 * The two backends whose work the kernel does. They differ in how a site becomes an event and in
 * what a sample holds, which is a `struct interface`; all the rest is shared.
 *
 *	catalog   probes and files -> uprobes
 *	rivals    uprobes that would land in another tracer's patch
 *	moved     uprobes in code that a process has moved to anonymous memory
 *	rewrites  probed files that are overwritten in place
 *	arming    uprobes -> events, open while their probe is wanted
 *	taps      an event -> a descriptor for each thread and CPU
 *	births    children that are being made just as an event is opened
 *	family    the processes, from the kernel's news of forks, execs, mappings and exits
 *	moves     threads that change CPU in the middle of a hit
 *	deliver   samples -> records for the tracer
 *	assist    what only the monitor can do
 */
#pragma once

#include <sys/stat.h>

#include "analysis/decoded_function.h"
#include "backend/backend.h"
#include "backend/uprobe/definitions.h"
#include "backend/uprobe/rings.h"

struct followed;
struct kernel;

enum lease {
	LEASE_NONE,
	LEASE_HELD,
	LEASE_YIELDED, /* to a writer, who may not have finished */
};

/* A file with sites. It stays open, since the kernel is given it by descriptor. */
struct probed_file {
	struct object *object;
	struct stat identity;
	struct decoded_file decoded;
	size_t probes_resolved;
	struct map counters; /* for each offset that has a uprobe, the first such uprobe */
	enum lease lease;
	bool is_stale;	/* it has been rewritten since */
	bool is_mapped; /* and not only named by a path */
};

/* One site, as the kernel is given it. */
struct uprobe {
	uint32_t id; /* of the site */
	struct session_site *known;
	const struct probed_file *file;
	int fd;
	uint64_t file_offset;
	uint8_t shift;		 /* of that past the site's own */
	uint32_t pass;		 /* of those in which fresh uprobes are opened */
	uint64_t counter_offset; /* ref_ctr_offset, or 0 */
	bool is_refused;
	bool needs_monitor;		       /* to raise its semaphore */
	bool was_seen_in_file, was_seen_moved; /* in the processes so far */
	struct fetch_args *args;	       /* on tracefs */
};

/* How many fetch arguments of each kind a tracefs event has. */
enum slot_kind {
	SLOT_8,
	SLOT_4,
	SLOT_2,
	SLOT_1,
	SLOT_CHUNK,
	SLOT_WITNESS,
	SLOT_KINDS,
};

struct slot_counts {
	uint8_t of[SLOT_KINDS];
};

/* What perf_event_open() is given: one uprobe on `perf`, and many on `tracefs`. */
struct event {
	uint32_t serial;
	struct perf_event_attr attributes;
	enum ring_kind ring_kind;
	VEC(struct uprobe *) uprobes;
	VEC(struct tap *) taps; /* those that are open */
	bool is_defined;
	bool is_open;
	bool overlaps; /* a thread may have it twice: inherited, and opened */

	char path[40];		  /* on perf */
	struct slot_counts slots; /* on tracefs */
	uint32_t pc_offset;
};

struct kernel_probe {
	struct sdtrace_probe *public;
	struct probe_spec *parsed;
	VEC(struct uprobe *) fresh; /* not in an event yet */
	VEC(struct event *) events;
	bool is_armed; /* so a file that a running process maps now comes late */
	bool needs_monitor;
	bool monitor_has_it;
	uint32_t monitor_id;
	enum probe_state monitor_state;
};

/* What the kernel saved at a hit. */
#define SNAPSHOT_MAX_PIECES 64

struct snapshot {
	const struct uprobe *uprobe;
	uint64_t pc;
	uint64_t registers[64]; /* by sample bit */
	size_t piece_count;
	struct piece {
		uint64_t runtime_address;
		const uint8_t *bytes;
		size_t size;
	} pieces[SNAPSHOT_MAX_PIECES + 1]; /* and the stack */
};

struct interface {
	enum sdtrace_backend kind;
	bool is_inherited; /* if not, events are open for every process, and hits are sifted */
	bool shares_events;
	bool has_uprobe_per_cpu;

	/* Fails, and names the way out, if it cannot be used here. */
	int (*open)(struct kernel *kernel, struct error *err);

	/* Works out how to capture the fields, and marks those that cannot be. False without
	 * memory. */
	bool (*prepare)(struct kernel *kernel, struct uprobe *uprobe);

	/* Whether the uprobe can join an event that is not defined yet; if so, makes room in it. */
	bool (*admit)(struct event *event, const struct uprobe *uprobe);

	/* Sets the event's attributes. It may refuse and drop some of the uprobes. */
	int (*define)(struct kernel *kernel, struct event *event, struct error *err);
	void (*undefine)(struct kernel *kernel, const struct event *event);

	bool (*read)(const struct kernel *kernel, const struct event *event,
		     const struct perf_record *sample, struct snapshot *out);
};

extern const struct interface tracefs_interface;
extern const struct interface pmu_interface;

enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_YES,
	VERDICT_NO,
};

struct kernel {
	struct session *session;
	const struct interface *interface;
	int epoll_fd; /* the rings and the processes */
	struct perf_rings rings;
	bool is_stopped;
	bool has_targets;
	bool is_beside_monitor; /* which has targets of its own, and so cannot assist */
	enum verdict takes_long_nop;

	int tracefs_fd;
	struct definitions definitions;
	bool has_held_definitions; /* waiting for one to be released was in vain */
	uint32_t pmu_type;
	uint8_t counter_shift, counter_bits; /* where the PMU wants ref_ctr_offset */

	VEC(struct kernel_probe) probes; /* by id */
	VEC(struct probed_file *) files;
	VEC(struct uprobe *) uprobes; /* by site id */
	struct map seen_files;	      /* to the number of probes that were tried on each */
	bool has_stale_uprobes;
	uint64_t next_lease_poll;
	bool warned_of_gone_file;
	struct map warned_of_moved_code; /* by process and file */
	struct decoder *decoder;
	struct known_names names;
	struct error unread;

	VEC(struct event *) events;
	struct event news;
	struct map taps; /* by the kernel's id */
	VEC(struct tap *) new_taps;
	VEC(struct tap *) closed_taps;
	struct map chosen_taps; /* where an event overlaps: the one that counts for a thread */
	bool has_lost_counts, has_thread_inheritance, can_pin_contexts;
	struct map anchored;	   /* by tid: since when */
	struct map kept_to_kernel; /* tids that births.c has waited for in vain */
	bool warned_of_swaps, warned_of_moves;
	bool loss_is_a_bound;

	struct map processes;  /* by pid */
	struct map bystanders; /* children that are not wanted */
	VEC(struct followed *) ending;

	bool keeps_history;
	struct map strangers; /* by pid: what placements.c notes of processes without a hit */

	struct tick_scale scale;
	uint64_t latest_ns, latest_ticks; /* of the times that have been converted */
	struct bytes record;
	bool has_lost;

	bool monitor_knows;	 /* that it only assists */
	uint32_t monitor_probes; /* how many it has been given */
	bool monitor_assists;	 /* it is attached, for semaphores */
};

static inline bool kernel_is_system_wide(const struct kernel *kernel)
{
	return kernel->session->all_processes || !kernel->interface->is_inherited;
}

static inline struct uprobe *kernel_uprobe(const struct kernel *kernel, uint32_t site_id)
{
	size_t index = (size_t)site_id - KERNEL_FIRST_SITE;

	return index < kernel->uprobes.count ? kernel->uprobes.items[index] : NULL;
}
