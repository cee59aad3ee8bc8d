/*
 * Building one breakpoint or one jump, at a place that has been chosen. The patch is appended to
 * armed.patches, which must have room, and its code to our copy of the arena. Nothing is written to
 * the module.
 */
#pragma once

#include "analysis/patch_region.h"
#include "monitor/ptrace/inject.h"

struct patch_builder {
	struct address_space *space;
	const struct module *module;
	struct injection *injection;
};

/* Returns the length of the instruction under the breakpoint, or a negative errno. */
int patch_build_breakpoint(const struct patch_builder *builder, const struct patch_point *point,
			   struct error *err);

/* Builds a jump over a patch region, with a trampoline for each of its patch points, if any. */
int patch_build_jump(const struct patch_builder *builder, const struct patch_region *region,
		     const struct patch_point *points, size_t count, struct error *err);
