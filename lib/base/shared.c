#include "base/shared.h"

#include <string.h>

static size_t *owners_of(const void *block)
{
	return (size_t *)as_pointer((uintptr_t)block) - 1;
}

void *shared_new(size_t size)
{
	size_t *owners = malloc(sizeof(*owners) + size);

	if (!owners)
		return NULL;
	*owners = 1;
	return owners + 1;
}

void *shared_copy(const void *data, size_t size)
{
	void *block = shared_new(size);

	return block ? memcpy(block, data, size) : NULL;
}

char *shared_text(const char *text)
{
	return shared_copy(text, strlen(text) + 1);
}

char *shared_join(const char *first, const char *second)
{
	size_t rest = strlen(second) + 1;
	char *text = shared_new(strlen(first) + rest);

	if (text)
		memcpy(stpcpy(text, first), second, rest);
	return text;
}

char *shared_take_text(char *text)
{
	char *block = text ? shared_text(text) : NULL;

	free(text);
	return block;
}

void *shared_hold(const void *block)
{
	if (block)
		++*owners_of(block);
	return as_pointer((uintptr_t)block);
}

void shared_drop(const void *block)
{
	if (block && --*owners_of(block) == 0)
		free(owners_of(block));
}

bool shared_has_one_owner(const void *block)
{
	return *owners_of(block) == 1;
}

bool shared_begin(void **owners)
{
	if (!*owners)
		*owners = shared_new(0);
	return *owners;
}

bool shared_is_with_others(const void *owners)
{
	return owners && !shared_has_one_owner(owners);
}

bool shared_leave(void **owners)
{
	bool is_last = !shared_is_with_others(*owners);

	shared_drop(*owners);
	*owners = NULL;
	return is_last;
}
