#include "base/shortage.h"

#include <sys/mman.h>

/* By default, malloc() never asks brk() for more than this at once. */
#define LARGEST_STEP ((size_t)33 << 20)

/*
 * Whether a mapping keeps the heap from growing. If so, brk() fails and malloc() turns to mmap(),
 * which leaves ENOMEM in errno although the allocation succeeds.
 */
static bool heap_is_walled_in(void)
{
	void *end = as_pointer(align_up((uintptr_t)sbrk(0), page_size()));
	void *room = mmap(end, LARGEST_STEP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return false;
	munmap(room, LARGEST_STEP);
	return room != end;
}

int shortage_seen(void)
{
	int code = errno;

	return is_shortage(code) && !(code == ENOMEM && heap_is_walled_in()) ? code : 0;
}

int shortage_check(const char *what, struct error *err)
{
	int code = shortage_seen();

	return code ? fail_system(err, code, "%s", what) : 0;
}
