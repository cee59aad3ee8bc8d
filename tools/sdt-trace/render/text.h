/* Aligned columns for people: a line for each hit, a table of rows, and histograms as bars. */
#pragma once

#include "sdt-trace/render/format.h"

extern const struct format text_format;
