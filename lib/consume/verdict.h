/* Running a filter on a decoded hit. */
#pragma once

#include "ir/filter.h"

enum verdict {
	VERDICT_ACCEPT,
	VERDICT_REJECT,
	VERDICT_UNKNOWN, /* a value was unavailable, cut too short or of the wrong type */
};

/* `fields` has an item for each field of the plan. */
enum verdict filter_verdict(const struct filter *filter, const struct plan *plan,
			    const struct sdtrace_field *fields);
