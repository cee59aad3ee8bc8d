/*
 * --tree: calls indented by their depth, with durations. A call with nothing inside takes one line.
 */
#pragma once

#include "sdt-trace/render/format.h"

extern const struct format tree_format;
