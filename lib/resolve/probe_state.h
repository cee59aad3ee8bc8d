/* Whether a probe's sites are to be armed. */
#pragma once

enum probe_state {
	PROBE_ENABLED,
	PROBE_DISABLED,
	PROBE_REMOVED,
};
