/*
 * Fires a marker with pointers around the edges of pages of zeroes, beside holes and beside other
 * pages. For each it prints the string, or "-" if it cannot be read.
 */
#include <sys/mman.h>

#include "target.h"

#define NEAR 280 /* past the longest string that is captured by default */

MARKER(edge);

static NOINLINE void show(const char *text, const char *truth)
{
	FIRE(edge, text);
	puts(truth);
}

int main(void)
{
	long page = sysconf(_SC_PAGESIZE);
	char *all = mmap(NULL, 4 * (size_t)page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(all != MAP_FAILED);

	char *start = all + page, *middle = start + page, *end = middle + page;

	CHECK(mprotect(start, 2 * (size_t)page, PROT_READ | PROT_WRITE) == 0);
	for (long i = -NEAR; i < NEAR; i++) {
		show(start + i, i < 0 ? "-" : "");
		show(middle + i, "");
		show(end + i, i < 0 ? "" : "-");
	}
	/* One string ends with the first byte of the next page, and one runs into the hole. */
	for (long length = 1; length < 256; length++) {
		middle[-length] = end[-length] = 'x';
		show(middle - length, middle - length);
		show(end - length, "-");
	}
	return 0;
}
