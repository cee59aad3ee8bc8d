/* What a hit says, in a form that can be kept after its event has gone. */
#pragma once

#include "aggregate/key.h"
#include "consume/frames.h"

typedef const struct stack_frame *frame_ref;

/* Names, labels and frames live as long as the tracer. The rest is lent, unless this is a copy. */
struct hit {
	struct sdtrace_hit public;
	const struct sdtrace_field *fields;
	const frame_ref *frames; /* innermost first */
	pid_t pid, tid;
};

static inline const struct sdtrace_field *hit_find(const struct hit *hit, const char *name)
{
	return sdtrace_hit_find(&hit->public, name);
}

/* Adds bytes that are equal for fields that print alike in JSON. */
void field_add_to_key(struct key *key, const struct sdtrace_field *field);

/* Makes a copy that holds all that it was lent, in hit_size() bytes at `space`. */
struct hit *hit_copy_to(void *space, const struct hit *hit);
size_t hit_size(const struct hit *hit);

/* Such a copy in a block of base/shared.h. NULL if memory ran out. */
struct hit *hit_share(const struct hit *hit);
