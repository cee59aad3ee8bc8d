/*
 * Checks patch regions against the labels of an assembly file. Any symbol counts as a branch
 * target, so the file is built twice: the regions are chosen in a copy without the labels.
 */
#pragma once

#include <inttypes.h>

#include "analysis/patch_region.h"
#include "dwarf/close.h"
#include "elf/symbols.h"
#include "unit/workshop.h"

static struct object *labelled;
static struct decoded_file decoded;

static inline void regions_close(void)
{
	decoded_file_free(&decoded);
	decoder_free(decoded.decoder);
	object_close(decoded.object);
	object_close(labelled);
}

/* Returns 0 if the case has no such label. */
static inline uint64_t optional_label(const char *name, const char *part)
{
	struct symbol symbol;
	char text[64];

	if (!labelled) {
		workshop_enter("gcc");
		REQUIRE(shell("gcc -shared -nostdlib -o plain.so $DATA/" REGIONS_SOURCE));
		REQUIRE(shell("gcc -shared -nostdlib -Wa,-L -Wl,--discard-none -o labelled.so "
			      "$DATA/" REGIONS_SOURCE));
		labelled = workshop_open("labelled.so");
		decoded.object = workshop_open("plain.so");
		REQUIRE(decoder_new(&decoded.decoder, NULL) == 0 && atexit(regions_close) == 0);
	}
	snprintf(text, sizeof(text), ".L%s.%s", name, part);
	return object_find_symbol(labelled, text, &symbol) == 0 ? symbol.link_address : 0;
}

static inline uint64_t label(const char *name, const char *part)
{
	uint64_t link_address = optional_label(name, part);

	REQUIRE(link_address);
	return link_address;
}

/* Checks the region of a case's site against two of its labels and its hop, and returns it. */
static inline struct patch_region expect_between(const struct patch_region_rules *rules,
						 const char *name, const char *start,
						 const char *end)
{
	struct patch_region wanted = {label(name, start), label(name, end),
				      optional_label(name, "hop")};
	struct patch_region got = {0};
	const char *reason = patch_region_find(&decoded, rules, label(name, "site"), &got);

	CHECK(!reason, "%s: %s", name, reason ? reason : "");
	CHECK(got.start == wanted.start && got.end == wanted.end && got.hop == wanted.hop,
	      "%s: %#" PRIx64 " to %#" PRIx64 " by %#" PRIx64 ", not %#" PRIx64 " to %#" PRIx64
	      " by %#" PRIx64,
	      name, got.start, got.end, got.hop, wanted.start, wanted.end, wanted.hop);
	return got;
}

static inline struct patch_region expect_region(const struct patch_region_rules *rules,
						const char *name)
{
	return expect_between(rules, name, "start", "end");
}

/* Checks a case's region, and keeps later ones off it. */
static inline void expect_and_take(struct patch_region_rules *rules, const char *name)
{
	struct patch_region region = expect_region(rules, name);

	REQUIRE(patch_region_take(rules, &region));
}

static inline void expect_refusal(const struct patch_region_rules *rules, const char *name,
				  const char *phrase)
{
	struct patch_region region;
	const char *reason = patch_region_find(&decoded, rules, label(name, "site"), &region);

	CHECK(reason && strstr(reason, phrase), "%s: %s", name, reason ? reason : "not refused");
}

static const struct patch_region_rules usual = {.calls_may_move = true};
static const struct patch_region_rules shadow_stack = {.calls_may_move = false};
