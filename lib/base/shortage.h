/*
 * Noticing that memory or descriptors have run out. libelf, libdw and capstone answer "there is
 * none" or "it is corrupt" when an allocation fails, and so do the queries that are built on them.
 * Only errno tells the two apart.
 */
#pragma once

#include "base/error.h"

/* Takes an errno of either sign. */
static inline bool is_shortage(int code)
{
	return abs(code) == ENOMEM || abs(code) == EMFILE || abs(code) == ENFILE;
}

static inline void shortage_watch(void)
{
	errno = 0;
}

/* The errno of a shortage since shortage_watch(), or 0. */
int shortage_seen(void);

/* Fails, with `what` and the cause, if there has been a shortage since shortage_watch(). */
int shortage_check(const char *what, struct error *err);

/*
 * Declare this in a scope so that calls there which fail for another reason do not hide an earlier
 * shortage in errno.
 */
#define KEEP_SHORTAGE \
	__attribute__((cleanup(shortage_restore), unused)) const int errno_before_ = errno

static inline void shortage_restore(const int *before)
{
	if (is_shortage(*before))
		errno = *before;
}
