/* The source of the `tracefs` backend: events in uprobe_events, each with many sites. */
#pragma once

#include "backend/uprobe/event.h"

extern const struct event_source_ops tracefs_source;
