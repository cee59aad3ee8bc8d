#include "sdt-trace/support/tool.h"

void out_of_memory(void)
{
	report("out of memory");
	exit(EXIT_TROUBLE);
}

void *allocate(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size));
}

void *resize(void *memory, size_t count, size_t size)
{
	return or_exit(reallocarray(memory, count ? count : 1, size));
}
