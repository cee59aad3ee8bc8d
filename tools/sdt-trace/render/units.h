/* Numbers as people read them. */
#pragma once

#include "common/put.h"

struct quantity {
	char text[PUT_NUMBER_MAX];
};

/* Three significant digits and a unit: "870 ns", "1.25 ms", "312 s". */
struct quantity duration_text(uint64_t nanoseconds);

/* Spells a duration that is 1, 2 or 5 times a power of ten: "2 ms". */
struct quantity round_duration_text(uint64_t nanoseconds);

/* A share from 0 to 1: "37%", "0.4%", "under 0.1%". Only all of it is "100%". */
struct quantity share_text(double share);

/* Exact if it is a whole number of up to 20 digits, and otherwise six significant digits. */
struct quantity number_text(long double value);

/* Spells a power of two: "512", "4K", "-1M". */
struct quantity power_text(long double value);
