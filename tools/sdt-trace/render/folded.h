/* Folded stacks for flame graph tools: the functions from the outside in, and a weight. */
#pragma once

#include "sdt-trace/render/format.h"

extern const struct format folded_format;
