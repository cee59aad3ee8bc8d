/* Numbers as people read them. */
#pragma once

#include "common/put.h"

struct quantity {
	char text[PUT_NUMBER_MAX];
};

/* Three significant digits and a unit: "870 ns", "1.25 ms", "312 s". */
struct quantity duration_text(uint64_t nanoseconds);
