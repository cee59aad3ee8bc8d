#include "tool.h"

#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void *or_exit(void *memory)
{
	if (!memory) {
		report("out of memory");
		exit(EXIT_TROUBLE);
	}
	return memory;
}

void *allocate(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size));
}

void *resize(void *memory, size_t count, size_t size)
{
	return or_exit(reallocarray(memory, count ? count : 1, size));
}

char *print_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return or_exit(text);
}
