/* A guarded marker as programs write it, with no room left for a jump. */
#include "guarded.h"
#include "target.h"

MARKER(guarded);

/* Initialised data beside the semaphore shows a write to the wrong place. */
static volatile long neighbours[4] = {1, 2, 3, 4};

void run_guarded(int rounds)
{
	int fired = 0;

	for (int i = 0; i < rounds; i++) {
		if (ENABLED(guarded)) {
			STAP_PROBE4(test, guarded, i, -1000000007L * i, (signed char)-i, "text");
			fired++;
		}
	}
	for (size_t i = 0; i < COUNT_OF(neighbours); i++)
		CHECK(neighbours[i] == (long)i + 1);
	say("fired %d semaphore %d", fired, test_guarded_semaphore);
}
