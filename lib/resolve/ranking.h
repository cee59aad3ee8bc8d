/* The few names that are nearest to one that matched nothing. */
#pragma once

#include "base/error.h"
#include "base/util.h"

#define SUGGESTIONS 3
#define NAME_SHOWN 200

struct suggestion {
	size_t distance;
	char text[NAME_SHOWN];
};

/* The nearest name comes first. The spare last item holds a name while it is sorted in. */
struct ranking {
	struct suggestion items[SUGGESTIONS + 1];
	size_t count;
};

/* Offers "PROVIDER:NAME", or NAME alone if `provider` is NULL. */
void ranking_offer(struct ranking *ranking, size_t distance, const char *provider,
		   const char *name);

/* Ends the sentence that `err` holds with the nearest names, if there are any. Returns -ENOENT. */
int ranking_append(const struct ranking *ranking, struct error *err);
