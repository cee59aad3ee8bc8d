/* A growable array. All zeroes is an empty one. Macros evaluate the vector more than once. */
#pragma once

#include <string.h>

#include "base/util.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/*
 * Returns an array with room for `wanted` items. On failure it returns the old one, and leaves
 * *capacity as it was.
 */
void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

static inline bool vec_checked(bool result) MUST_CHECK;
static inline bool vec_checked(bool result)
{
	return result;
}

/* Makes room for `extra` more items. False if memory ran out. */
#define vec_reserve(vec, extra)                                                          \
	vec_checked(({                                                                   \
		size_t wanted_ = (vec)->count + (extra);                                 \
		if (wanted_ > (vec)->capacity)                                           \
			(vec)->items = vec_grow((vec)->items, &(vec)->capacity, wanted_, \
						sizeof(*(vec)->items));                  \
		wanted_ <= (vec)->capacity;                                              \
	}))

#define vec_push(vec, ...) \
	vec_checked(vec_reserve(vec, 1) && ((vec)->items[(vec)->count++] = (__VA_ARGS__), true))

/* Appends all of `from`. */
#define vec_copy(vec, from)                                                                    \
	vec_checked((from)->count == 0 || (vec_reserve(vec, (from)->count) &&                  \
					   (memcpy((vec)->items + (vec)->count, (from)->items, \
						   (from)->count * sizeof(*(vec)->items)),     \
					    (vec)->count += (from)->count)))

/* Keeps the items for which `condition` holds, with `item` pointing at each in turn. */
#define vec_keep(item, vec, condition)                           \
	do {                                                     \
		size_t kept_ = 0;                                \
		vec_each(item, vec)                              \
			if (condition)                           \
				(vec)->items[kept_++] = *(item); \
		(vec)->count = kept_;                            \
	} while (0)

/* The item that a long loop at this position should prefetch for. */
#define vec_ahead(vec, index) (&(vec)->items[MIN((index) + PREFETCH_AHEAD, (vec)->count - 1)])

/* Fills the hole with the last item. */
#define vec_remove_unordered(vec, index) ((vec)->items[index] = (vec)->items[--(vec)->count])

/* Removes the first item equal to `value`, if any, and keeps the order. */
#define vec_remove_value(vec, value)                                                     \
	do {                                                                             \
		for (size_t at_ = 0; at_ < (vec)->count; at_++)                          \
			if ((vec)->items[at_] == (value)) {                              \
				memmove(&(vec)->items[at_], &(vec)->items[at_ + 1],      \
					(--(vec)->count - at_) * sizeof(*(vec)->items)); \
				break;                                                   \
			}                                                                \
	} while (0)

#define vec_sort(vec, compare)                                                             \
	do {                                                                               \
		if ((vec)->count > 1)                                                      \
			qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare); \
	} while (0)

#define vec_free(vec) \
	(free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* `item` points at each item in turn. The vector must not change meanwhile. */
#define vec_each(item, vec)                                    \
	for (__typeof__ (&*(vec)->items)(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* Frees a local vector, whose first member is the array. */
#define AUTO_VEC AUTO_FREE

struct bytes {
	uint8_t *items;
	size_t count;
	size_t capacity;
};

MUST_CHECK bool bytes_append(struct bytes *bytes, const void *data, size_t size);

/* Appends what `fd` holds from its start, and a NUL that is not counted. 0 or a negative errno. */
int bytes_read_fd(struct bytes *bytes, int fd);
int bytes_read_file(struct bytes *bytes, const char *path);
