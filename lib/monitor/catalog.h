/* The probes, the files that targets have mapped, and the sites where the two meet. */
#pragma once

#include <sys/stat.h>

#include "analysis/decoded_function.h"
#include "ipc/channel.h"
#include "lang/probe.h"

/* A probe of the host's. */
struct probe {
	uint32_t id;
	struct probe_spec *spec;
	enum probe_state state;
	bool raise_only;
	bool only_awkward;
	bool was_armed;
	char *refusal; /* of its first refused site */
};

/* One site of one probe. Records carry its id. */
struct site {
	uint32_t id;
	struct probe *probe;
	struct site_spec spec;
	const struct filter *filter;	  /* to apply at the site, or NULL */
	size_t record_size;		  /* at most */
	enum sdtrace_mechanism mechanism; /* as the host knows it */
	uint64_t reason_hash;
};

struct site_list {
	struct site **items;
	size_t count;
	size_t capacity;
};

/* The position of the first at or after a link address, in a list that is in order. */
size_t sites_from(const struct site_list *sites, uint64_t link_address);

struct file {
	struct object *object; /* NULL once it is deleted and nobody maps it */
	struct stat identity;
	size_t users;
	uint32_t probes_resolved; /* all with a lower id */
	struct site_list sites;	  /* by address, and then by role and id */
	struct decoded_file decoded;
};

struct catalog {
	struct channel *channel;
	const struct settings *settings;
	size_t usual_stack_size;
	struct decoder *decoder;
	VEC(struct probe *) probes; /* by id */
	VEC(struct file *) files;
	struct known_names names;
	struct debug_dirs debug_dirs;
	uint32_t site_count;
	struct error unread;	 /* about the last mapped file that could not be read */
	bool has_unseen_command; /* it ran untraced, so any probe might have matched there */
};

int catalog_add_probe(struct catalog *catalog, const struct message *request, const char *text,
		      int directory_fd, struct error *err);
struct probe *catalog_probe(const struct catalog *catalog, uint32_t id);
int catalog_check_probe(const struct catalog *catalog, const struct probe *probe,
			struct error *err);

/* Frees removed probes and their sites. None may be armed anywhere. */
void catalog_purge(struct catalog *catalog);

/* Takes over `object`, and gives the one file for it, with one more user. */
int catalog_use_file(struct catalog *catalog, struct object *object, struct file **out,
		     struct error *err);
void catalog_release_file(struct catalog *catalog, struct file *file);

/* Finds the sites of the probes that are new to the file, and tells the host. */
int catalog_resolve(struct catalog *catalog, struct file *file, struct error *err);

/*
 * Appends the sites in `caller` that follow a tail call from `departure` to a return address. It
 * makes those that the file lacks, and tells the host.
 */
int catalog_resolve_caller(struct catalog *catalog, const struct file *origin,
			   const struct site *departure, struct file *caller,
			   uint64_t return_address, struct site_list *out, struct error *err);

/* Tells the host how a site is armed, if that is news. */
void catalog_report(struct catalog *catalog, struct site *site, enum sdtrace_mechanism mechanism,
		    const char *reason);

void catalog_free(struct catalog *catalog);
