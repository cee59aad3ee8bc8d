/*
 * The names of a file's functions, for finding those near a mistyped one. A large program has
 * hundreds of thousands, so each is listed and demangled once for all the probes that fail.
 */
#pragma once

#include "base/letter_pairs.h"
#include "base/map.h"
#include "base/vec.h"
#include "elf/demangle.h"
#include "elf/object.h"
#include "resolve/ranking.h"

struct catalog_entry {
	struct name_parts name;
	/* The next five members are set when they are first needed. */
	const char
		*spelling; /* as it is compared, in `style`; it need not end where the name does */
	uint16_t length;
	uint8_t style; /* 0 until then */
	uint8_t letter_count;
	uint64_t letter_set;

	struct letter_pairs pairs; /* of its mangled name, if `is_qualified` */
	bool is_mangled;
	bool is_inlined;
	bool is_qualified; /* it is mangled, and takes "::" or the like in the source */
};

/* Set `object`, which is borrowed, and zero the rest. */
struct name_catalog {
	struct object *object;
	bool has_symbols, has_inlined;
	VEC(struct catalog_entry) entries;
	struct map spellings;
};

struct near_search {
	const char *wanted;
	size_t most_distance;
	bool with_inlined;
	void (*visit)(void *context, const struct name_parts *name);
	void *context;
};

/* Visits every name that is within that glob_distance() or holds the wanted one, and a few more. */
void name_catalog_search(struct name_catalog *catalog, const struct near_search *search);

/* Writes a mangled name with as much detail as `wanted` has. False if that cannot be done. */
bool name_spell_like(char to[NAME_SHOWN], struct span mangled, const char *wanted);

void name_catalog_free(struct name_catalog *catalog);
