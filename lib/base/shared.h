/*
 * Memory with several owners, which the last of them frees. Nobody changes it once it has two. The
 * count is not atomic, so all the owners of one block are in one thread at a time.
 */
#pragma once

#include "base/util.h"

/* These give a block with one owner, aligned as a pointer is; or NULL if memory ran out. */
void *shared_new(size_t size);
void *shared_copy(const void *data, size_t size);
char *shared_text(const char *text);
char *shared_join(const char *first, const char *second);

/* Moves a string from malloc(), which may be NULL, to such a block. */
char *shared_take_text(char *text);

/* Adds an owner, and returns the block. NULL stays NULL. */
void *shared_hold(const void *block);

/* Takes an owner away. The block may be NULL. */
void shared_drop(const void *block);

bool shared_has_one_owner(const void *block);

/*
 * An empty block can count the owners of other memory. Its place holds NULL while that memory has
 * never been shared.
 */

/* Makes sure that there is a block, for shared_hold(). False if memory ran out. */
MUST_CHECK bool shared_begin(void **owners);

bool shared_is_with_others(const void *owners);

/* Drops the block, and sets its place to NULL. Returns whether the caller was the last owner. */
bool shared_leave(void **owners);
