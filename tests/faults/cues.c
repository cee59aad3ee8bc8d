/* Stands in front of the allocator, for every library in the process. */
#include "cues.h"

#include <dlfcn.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* A sanitizer allocates before it can run instrumented code. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

#define NEXT(function) (next_allocator()->function)

/* NULL without the sanitizer. */
__attribute__((weak)) EXPORTED int __lsan_do_recoverable_leak_check(void);

static long blocks;
static void *tree_owner; /* while libc allocates for it */

struct allocator {
	__typeof__(malloc) *malloc;
	__typeof__(calloc) *calloc;
	__typeof__(realloc) *realloc;
	__typeof__(free) *free;
	__typeof__(tsearch) *tsearch;
};

/* All at once, because a later dlsym() may call free(). */
EARLY static const struct allocator *next_allocator(void)
{
	static struct allocator next;

	if (!next.free)
		next = (struct allocator){dlsym(RTLD_NEXT, "malloc"), dlsym(RTLD_NEXT, "calloc"),
					  dlsym(RTLD_NEXT, "realloc"), dlsym(RTLD_NEXT, "free"),
					  dlsym(RTLD_NEXT, "tsearch")};
	return &next;
}

void cue(enum cue which)
{
	syscall(CUE_CALL, CUE_MARK, (unsigned long)which);
}

long blocks_in_use(void)
{
	return __lsan_do_recoverable_leak_check ? 0 : blocks;
}

/* A refusal leaves ENOMEM in errno. */
#define may_allocate()                                            \
	(syscall(CUE_CALL, CUE_MARK, (unsigned long)CUE_ALLOCATE, \
		 tree_owner ? tree_owner : __builtin_return_address(0)) >= 0)

EARLY static void *counted(void *block)
{
	blocks += block != NULL;
	return block;
}

EARLY EXPORTED void *malloc(size_t size)
{
	return may_allocate() ? counted(NEXT(malloc)(size)) : NULL;
}

EARLY EXPORTED void *calloc(size_t nmemb, size_t size)
{
	return may_allocate() ? counted(NEXT(calloc)(nmemb, size)) : NULL;
}

EARLY EXPORTED void *realloc(void *ptr, size_t size)
{
	if (size && !may_allocate())
		return NULL;

	void *block = NEXT(realloc)(ptr, size);

	blocks += (block != NULL) - (ptr != NULL);
	return block;
}

EARLY EXPORTED void free(void *ptr)
{
	if (!ptr)
		return;
	blocks--;
	NEXT(free)(ptr);
}

EXPORTED void *tsearch(const void *key, void **rootp, int (*compar)(const void *, const void *))
{
	tree_owner = __builtin_return_address(0);

	void *node = NEXT(tsearch)(key, rootp, compar);

	tree_owner = NULL;
	return node;
}

/* A sanitizer's versions of these would go straight to its allocator. */

EARLY EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
	size_t total;

	if (!__builtin_mul_overflow(nmemb, size, &total))
		return realloc(ptr, total);
	errno = ENOMEM;
	return NULL;
}

EARLY EXPORTED char *strndup(const char *string, size_t n)
{
	size_t length = strnlen(string, n);
	char *copy = calloc(length + 1, 1);

	return copy ? memcpy(copy, string, length) : NULL;
}

EARLY EXPORTED char *strdup(const char *s)
{
	return strndup(s, strlen(s));
}
