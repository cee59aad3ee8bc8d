/* What the explanations of a probe that matched nothing share. */
#pragma once

#include "lang/parsed.h"

#define SUGGESTIONS 3
#define NAME_SHOWN 200

struct known_file {
	struct file_names names;
	const struct debug_dirs *debug_dirs;
	int lent_fd; /* its object's, which may since have been closed or reused */
	int own_fd;  /* or -1 */
	char strings[];
};

struct suggestion {
	size_t distance;
	char text[NAME_SHOWN];
};

/* The nearest first; the last place is for the newcomer. */
struct ranking {
	struct suggestion items[SUGGESTIONS + 1];
	size_t count;
};

/* Offers "PROVIDER:NAME", or NAME alone if `provider` is NULL. */
void ranking_offer(struct ranking *ranking, size_t distance, const char *provider,
		   const char *name);

/* Ends the sentence that `err` holds with the nearest names, if there are any. Returns -ENOENT. */
int ranking_append(const struct ranking *ranking, struct error *err);

/* Like probe_explain_no_match(), for a probe on code: in the files met so far, or in one. */
int explain_no_code(const struct probe_spec *probe, const struct known_names *names,
		    struct error *err);
int explain_no_code_in(const struct probe_spec *probe, struct object *object, struct error *err);
