/* The source of the `perf` backend: one event of the uprobe PMU for each site. */
#pragma once

#include "backend/uprobe/event.h"

extern const struct event_source_ops pmu_source;
