/* What a fuzz target provides, and the checks that the targets share. */
#pragma once

#include <stdio.h>

#include "elf/object.h"
#include "ir/site_spec.h"

/*
 * Runs one input, and aborts if an invariant breaks. True if the input got past the first refusal,
 * which is how a replay knows that the seeds still reach the code that they were made for.
 */
bool fuzz_one(const uint8_t *data, size_t size);

#define INVARIANT(condition)                                                                    \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

/* A copy in memory of its own size, with a NUL after it if asked. The caller frees it. */
char *fuzz_copy(const void *data, size_t size, bool terminated);

/* sample.c as a library. It stays open. */
struct object *fuzz_sample(void);

/* The call failed with a code and a sentence that agree. */
void check_error(int result, const struct error *err);

/* All that a backend takes for granted. */
void check_fetch(const struct fetch *fetch, const struct dialect *dialect);
void check_site(const struct site_spec *site, const struct object *object);
