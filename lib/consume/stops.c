#include "consume/stops.h"

/*
 * Past this many stops the older half is forgotten, and their time counts towards the calls that
 * are still open.
 */
#define MOST_STOPS 65536

bool stops_begin(struct stops *stops, pid_t tid, uint64_t time)
{
	if (stops->all.count == MOST_STOPS) {
		for (size_t i = 0; i < MOST_STOPS / 2; i++)
			stops->unfinished -= !stops->all.items[i].end;
		vec_keep(stop, &stops->all, stop - stops->all.items >= MOST_STOPS / 2);
	}
	if (!vec_push(&stops->all, (struct stop){tid, time, 0}))
		return false;
	stops->unfinished++;
	return true;
}

void stops_end(struct stops *stops, pid_t tid, uint64_t time)
{
	for (size_t i = stops->all.count, left = stops->unfinished; left && i-- > 0;) {
		struct stop *stop = &stops->all.items[i];

		if (stop->end)
			continue;
		left--;
		if (stop->tid == tid) {
			stop->end = time;
			stops->unfinished--;
		}
	}
}

uint64_t stops_since(const struct stops *stops, pid_t tid, uint64_t time)
{
	uint64_t total = 0;

	for (size_t i = stops->all.count; i-- > 0 && stops->all.items[i].start >= time;) {
		const struct stop *stop = &stops->all.items[i];

		if (stop->tid == tid && stop->end)
			total += stop->end - stop->start;
	}
	return total;
}
