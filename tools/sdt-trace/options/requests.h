/* The probe texts that the command line and probe files ask for. */
#pragma once

#include "sdt-trace/support/tool.h"

struct request {
	char *text;
	struct sdtrace_outline *outline; /* of the text */
	char *origin;			 /* "FILE:LINE: ", or NULL on the command line */
	char *shipped_file;		 /* "python.probes", or NULL if it is the user's */
	size_t variant_of;		 /* of a variant: the position of its probe */
	bool wants_stack;
	bool has_end; /* the next probe ends its spans */
};

struct request_list {
	struct request *items;
	size_t count;
	size_t capacity;
};

struct requests {
	struct request_list probes;
	struct request_list raises;
	struct request_list variants; /* further lines for a marker in a shipped file */
};

/* Copies the text. The request then belongs in one of the lists, which frees it. */
struct request request_new(const char *text);

/* Whether the request is a probe on the entries of whole functions. */
static inline bool request_is_entry(const struct request *request)
{
	return request->outline->kind == SDTRACE_KIND_ENTRY;
}

/* Whether the request is a probe on the returns of just the functions that `entry` names. */
bool request_is_return_of(const struct request *request, const struct request *entry);

/* Whether the texts alone show that two probes fire together, whatever fields they list. */
bool request_has_same_hits(const struct request *request, const struct request *other);

void requests_free(struct requests *requests);
