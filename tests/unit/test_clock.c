/* The cycle counter's conversion, against the same sum in wide arithmetic. */
#include "consume/clock.h"
#include "unit.h"

#define NOW_TICKS (UINT64_C(1) << 62)
#define NOW_NS (UINT64_C(1) << 50)

/* Counters of 4 GHz, 1 GHz, 24 MHz and 1 MHz. */
static const uint64_t rates[] = {UINT64_C(1) << 30, UINT64_C(1) << 32, (UINT64_C(125) << 32) / 3,
				 UINT64_C(1000) << 32};

static void records_of_any_age_are_converted_alike(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
		struct clock clock = {.now = {NOW_TICKS, NOW_NS}, .ns_per_tick = rates[i]};

		for (unsigned int bit = 0; bit < 62; bit++) {
			for (uint64_t less = 0; less <= 1; less++) {
				uint64_t age = (UINT64_C(1) << bit) - less;
				unsigned __int128 ago = (unsigned __int128)age * rates[i] >> 32;

				CU_ASSERT_EQUAL(clock_convert(&clock, NOW_TICKS - age),
						ago < NOW_NS ? NOW_NS - ago : 0);
			}
		}
	}
}

static void no_record_is_from_the_future(void)
{
	struct clock clock = {.now = {NOW_TICKS, NOW_NS}, .ns_per_tick = rates[0]};

	for (unsigned int bit = 0; bit < 63; bit++)
		CU_ASSERT_EQUAL(clock_convert(&clock, NOW_TICKS + (UINT64_C(1) << bit)), NOW_NS);
}

UNIT_MAIN("the clock", TEST(records_of_any_age_are_converted_alike),
	  TEST(no_record_is_from_the_future))
