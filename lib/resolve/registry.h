/*
 * The probes, the files that targets map, and the sites where the two meet. The monitor has one
 * registry, and a kernel backend has another in the host.
 *
 * Each probe is tried once on each file, and the sites that it has there get ids in a row. The
 * backend arms them in its own way, and says here how that went. The registry draws the
 * consequences that hold on every backend: an entry is refused along with a branch that loops back
 * to it, and a probe that has nothing armed can say why.
 *
 * A file that loses its last user is *idle*. The latest idle files stay open, since a program tends
 * to be run again. An older one is closed, but keeps its sites and their ids for its next use. A
 * file that has been deleted or rewritten is freed with its sites.
 *
 * The registry talks to nobody. Its owner tells the host of the sites that a call has added, and
 * then of whatever registry_take_change() returns.
 */
#pragma once

#include <sys/stat.h>

#include "analysis/decoded_function.h"
#include "ir/span_watch.h"
#include "lang/probe.h"
#include "resolve/known_names.h"
#include "resolve/probe_state.h"
#include "resolve/resolution.h"

/* What became of a probe's sites in the files that have been freed. */
struct probe_past {
	bool had_sites;
	bool has_served;
	char *refusal; /* the first, as a sentence; or NULL */
};

struct probe {
	uint32_t id;
	struct probe_spec *spec;
	enum probe_state state;
	bool raise_only;	 /* only its semaphores are wanted, and no hits */
	bool only_awkward;	 /* it leaves out the sites whose semaphores the kernel can raise */
	bool stacks;		 /* its hits copy the stack */
	bool symbols_only;	 /* see probe_restrict_to_symbols() */
	struct span_watch spans; /* only the monitor has it, with `least` in ticks */
	struct probe_past past;
};

/* One site of one probe. Records carry its id. */
struct site {
	uint32_t id;
	enum sdtrace_mechanism mechanism : 8; /* by which it was last armed, in any process */
	bool is_refused;		      /* for good, and not only in one process */
	bool was_armed;
	bool has_changed;
	const char *reason; /* for that mechanism, or NULL */
	struct site *next_change;

	struct probe *probe;
	struct file *file;
	struct site_spec spec;

	/* The monitor fills these in, since it writes the records itself. */
	bool may_drop;	    /* the site tries its filter, and leaves no record if that says no */
	size_t record_size; /* the most that one hit takes */
	struct span_rule *span_rule; /* or NULL */
};

static ALWAYS_INLINE void site_prefetch(const struct site *site)
{
	__builtin_prefetch(site);
	__builtin_prefetch(&site->spec.link_address);
	__builtin_prefetch(&site->spec.flow);
	__builtin_prefetch(&site->spec.plan);
}

struct site_list {
	struct site **items;
	size_t count;
	size_t capacity;
};

/* The monitor's notes on a file, for the sake of young processes. */
struct youth_notes {
	bool is_examined;
	bool has_resolvers;
	struct syscall_site thread_setup; /* in glibc's loader: its set_tid_address() */
	uint8_t penalty;		  /* of a program: it grows with each run that is long */
	uint8_t runs_to_skip;
};

struct file {
	struct object *object; /* NULL while the file is closed; its sites stay */
	uint64_t key;	       /* in `by_key` */
	uint64_t host_key;     /* the monitor sets this while the host has the file too */
	struct stat identity;
	struct known_file *known; /* or NULL */
	size_t users;		  /* whoever keeps a pointer to it or to a site has to be one */
	uint32_t probes_resolved; /* every probe with a lower id has been tried on it */
	struct site_list sites;	  /* by address, and then by role and id */
	struct resolutions resolutions; /* of later probes, which a worker has tried already */
	bool is_unsorted;
	bool is_retired; /* it has been rewritten or closed, so what is there now is another file */
	struct decoded_file decoded;
	struct youth_notes youth;
};

/* A zeroed registry is empty. The owner sets the first four members. */
struct registry {
	uint32_t next_site_id;
	bool by_inode;		 /* all names of an inode are one file, as they are to a uprobe */
	struct decoder *decoder; /* for the files' code; the registry frees it */
	/* Called before an idle file is closed. May be NULL. */
	void (*on_close)(struct registry *registry, struct file *file);

	VEC(struct probe *) probes; /* by id */
	VEC(struct file *) files;
	struct map by_key;	 /* the latest file for each inode and path */
	VEC(struct file *) idle; /* those that are open, the oldest first */
	struct site *first_change, *last_change;
	struct map reasons; /* one copy of each reason's text */

	/* The members below explain why a probe matches nothing. */
	struct known_names names;
	struct error unread;	 /* about the last mapped file that could not be read */
	bool has_unseen_command; /* a command ran untraced, so any probe might have matched there */
};

/*
 * Adds a copy of `model`, with `text` as its spec. Ids have to ascend. A relative path in the text
 * starts at `directory_fd`, or at the working directory if that is negative.
 */
int registry_add_probe(struct registry *registry, const struct probe *model, const char *text,
		       int directory_fd, struct error *err);

/* Returns NULL if there is no such probe, or it has been purged. */
struct probe *registry_probe(const struct registry *registry, uint32_t id);

/* Fails, and says why, if the probe matches nothing or none of its sites could ever be armed. */
int registry_check_probe(const struct registry *registry, const struct probe *probe,
			 struct error *err);

/* Frees removed probes and their sites. None may be armed anywhere, or have a change to take. */
void registry_purge(struct registry *registry);

/* Takes over `object`, and gives the one file for it, with one more user. */
int registry_use_file(struct registry *registry, struct object *object, struct file **out,
		      struct error *err);

/* The open file with that identity and path, with one more user; or NULL. */
struct file *registry_find_file(struct registry *registry, const struct stat *identity,
				const char *path);

/* Takes one user from the file. That may close or free it, or another idle file. */
void registry_release_file(struct registry *registry, struct file *file);

/* From now on the file gets no more sites, and is not found again. */
void file_retire(struct file *file);

/* Retires the file, and lets go of its descriptor and its contents. */
void file_close(struct file *file);

/* Notes how a site has been armed in one process, or that it could not be. */
void registry_set_mechanism(struct registry *registry, struct site *site,
			    enum sdtrace_mechanism mechanism, const char *reason);

/*
 * For a site that has been refused in one process: notes the same of the next entry that it loops
 * back to, and returns that entry, which must not be armed there. `*position` starts at 0.
 */
struct site *registry_refuse_next_entry(struct registry *registry, const struct site *loop,
					size_t *position);

/* Refuses a site for good, and with it any entry that it loops back to. */
void registry_refuse(struct registry *registry, struct site *site, const char *reason);

/* The next site whose mechanism or reason has changed since it was last returned; or NULL. */
struct site *registry_take_change(struct registry *registry);

void registry_free(struct registry *registry);
