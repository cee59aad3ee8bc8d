/* AddressSanitizer puts no guard around what mmap() gives, so the targets mark the slack by hand.
 */
#pragma once

#include <stddef.h>

/* NULL without the sanitizer. */
__attribute__((weak, visibility("default"))) void
__asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak, visibility("default"))) void
__asan_unpoison_memory_region(const volatile void *start, size_t size);

static inline void poison(const void *start, size_t size)
{
	if (__asan_poison_memory_region)
		__asan_poison_memory_region(start, size);
}

static inline void unpoison(const void *start, size_t size)
{
	if (__asan_unpoison_memory_region)
		__asan_unpoison_memory_region(start, size);
}
