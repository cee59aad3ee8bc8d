/*
 * Linked into a program, this moves its code to anonymous memory before main(), as programs do to
 * get huge pages. With STAY in the environment it does nothing.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern char code_start[] __asm__("_init"), code_end[] __asm__("etext");

__attribute__((constructor)) static void move_code(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *start = code_start - (uintptr_t)code_start % page;
	size_t size = ((size_t)(code_end - start) + page - 1) / page * page;

	if (getenv("STAY"))
		return;

	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED)
		abort();
	memcpy(copy, start, size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) < 0 ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
		abort();
}
