/* What the churn target promises of its hits, for the host to check. */
#pragma once

#include <stdint.h>

/* Hits of one thread in one context never interrupt each other, so their stamps rise. */
enum context {
	IN_WORKER,
	IN_STORM_HANDLER,
	IN_LEAPING_HANDLER,
	IN_COUNTED_HANDLER,
	CONTEXTS,
};

static const char *const context_words[CONTEXTS] = {"w", "in the handler of a storm", "leaping",
						    "in a handler whose every call is counted"};

/* test:churn has a context, a stamp, the context's words, this seal, and a bad pointer. */
static inline uint64_t seal_of(uint64_t context, uint64_t stamp)
{
	return ~stamp + context;
}

/* mix() takes a number and its complement, and returns a number with this low byte. */
#define MIX_TAG 0x5d
