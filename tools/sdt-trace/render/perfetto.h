/* A timeline, as Chrome's trace events in JSON. */
#pragma once

#include "sdt-trace/render/format.h"

extern const struct format perfetto_format;
