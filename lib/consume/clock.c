#include "consume/clock.h"

#include "arch/counter.h"

/*
 * The age at which the older reading is replaced: long enough for a steady slope, and short enough
 * to follow a change of the clock's rate.
 */
#define BASE_AGE (100 * NS_PER_MS)
#define TIGHT_NS 500
#define MOST_TRIES 8

/* Preemption between the readings would skew them, so keep the tightest of a few tries. */
static struct clock_reading read_both(const struct clock *clock)
{
	struct clock_reading best = {0};
	uint64_t best_width = UINT64_MAX, before = monotonic_ns();

	if (!clock->use_counter)
		return (struct clock_reading){before, before};
	for (int i = 0; i < MOST_TRIES && best_width > TIGHT_NS; i++) {
		uint64_t ticks = counter_read(), after = monotonic_ns();

		if (after - before < best_width) {
			best_width = after - before;
			best = (struct clock_reading){ticks, before + best_width / 2};
		}
		before = after;
	}
	return best;
}

void clock_init(struct clock *clock, bool use_counter)
{
	*clock = (struct clock){.use_counter = use_counter, .ns_per_tick = UINT64_C(1) << 32};
	clock->base = clock->next_base = clock->now = read_both(clock);
}

void clock_update(struct clock *clock)
{
	if (clock->now.ns - clock->next_base.ns >= BASE_AGE) {
		clock->base = clock->next_base;
		clock->next_base = clock->now;
	}
	clock->now = read_both(clock);
	if (clock->now.ticks > clock->base.ticks)
		clock->ns_per_tick =
			(uint64_t)(((unsigned __int128)(clock->now.ns - clock->base.ns) << 32) /
				   (clock->now.ticks - clock->base.ticks));
}

uint64_t clock_ticks(const struct clock *clock)
{
	return clock->use_counter ? counter_read() : monotonic_ns();
}
