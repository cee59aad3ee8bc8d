/* Answering the search for a patch group from the patches that are indexed in space->armed. */
#pragma once

#include "monitor/patch/patch_build.h"

/* The layout of the builder's module. It lasts as long as the builder. */
struct patch_layout layout_of(struct patch_builder *builder);
