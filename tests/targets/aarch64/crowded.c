/* Takes every free page that a branch in its code could reach, and then fires for each line. */
#include <sys/mman.h>

#include "../target.h"

#define REACH ((uintptr_t)129 << 20)

MARKER(step);

long increment(long *word); /* exclusive.S */

static void take(uintptr_t start, uintptr_t size)
{
	void *got = mmap((void *)start, size, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);

	if (got == MAP_FAILED && size > (uintptr_t)getpagesize()) {
		take(start, size / 2);
		take(start + size / 2, size / 2);
	}
}

int main(void)
{
	const uintptr_t chunk = 1 << 20, code = (uintptr_t)take & -chunk;
	char line[8];

	allow_tracers();
	for (uintptr_t at = code - REACH; at <= code + REACH; at += chunk)
		take(at, chunk);
	say("ready");
	for (long i = 0; hear(line, sizeof(line)); increment(&i))
		FIRE(step, i);
	return 0;
}
