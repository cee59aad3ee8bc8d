/* The event that the host is lent, and decoding a record into it. */
#pragma once

#include "backend/inbox.h"
#include "tracer/stack.h"

struct lent_event {
	struct sdtrace_event public;
	struct sdtrace_field fields[PLAN_MAX_FIELDS];
	char errors[PLAN_MAX_FIELDS][48];
	const struct known_site
		*integers_of; /* the fields are this site's, all plain integers; or NULL */
	struct bytes data;    /* private copies of strings and bytes */
	char *text;	      /* of a notice */
	struct stack stack;
};

/* Fills in the fields. -EPROTO if the record does not fit the site's plan, or -ENOMEM. */
int event_decode(struct lent_event *event, const struct known_site *site,
		 const struct ring_item *item, size_t string_size);

void event_free(struct lent_event *event);
