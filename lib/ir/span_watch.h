/* A probe's part in spans whose ends copy the stack only if they may be slow. */
#pragma once

#include "base/map.h"

#define SPAN_MOST_IDS 8

enum __attribute__((packed)) span_pairing {
	PAIRS_BY_FRAME,
	PAIRS_IN_THREAD,
	PAIRS_IN_PROCESS,
};

struct span_watch {
	uint64_t least; /* the time that makes a span slow; 0 if the probe has no such part */
	uint32_t start; /* the id of the probe that starts the spans */
	bool is_end;
	enum span_pairing pairing;
	uint8_t id_count;
	uint32_t ids[SPAN_MOST_IDS]; /* span_id_hash() of the fields that both ends must agree on */
};

static inline uint32_t span_id_hash(const char *name)
{
	return (uint32_t)hash_bytes(0, name, strlen(name));
}
