#include "arch/errno_location.h"

#include <string.h>

#include "base/cursor.h"

enum effect {
	EFFECT_NONE,
	EFFECT_THREAD_POINTER,
	EFFECT_DISTANCE,
	EFFECT_SLOT,
	EFFECT_RETURN,
};

/* glibc's and musl's functions are sums in %rax, of these few instructions. */
static const struct form {
	const char *bytes;
	uint8_t size;
	uint8_t number_size; /* of the signed number that follows */
	enum effect effect;
} forms[] = {
	{"\xf3\x0f\x1e\xfa", 4, 0, EFFECT_NONE},		       /* endbr64 */
	{"\x55", 1, 0, EFFECT_NONE},				       /* push %rbp */
	{"\x48\x89\xe5", 3, 0, EFFECT_NONE},			       /* mov %rsp, %rbp */
	{"\x5d", 1, 0, EFFECT_NONE},				       /* pop %rbp */
	{"\x64\x48\x8b\x04\x25\0\0\0\0", 9, 0, EFFECT_THREAD_POINTER}, /* mov %fs:0, %rax */
	{"\x64\x48\x03\x04\x25\0\0\0\0", 9, 0, EFFECT_THREAD_POINTER}, /* add %fs:0, %rax */
	{"\x48\x8b\x05", 3, 4, EFFECT_SLOT},			       /* mov N(%rip), %rax */
	{"\x48\x03\x05", 3, 4, EFFECT_SLOT},			       /* add N(%rip), %rax */
	{"\x48\xc7\xc0", 3, 4, EFFECT_DISTANCE},		       /* mov $N, %rax */
	{"\x48\x83\xc0", 3, 1, EFFECT_DISTANCE},		       /* add $N, %rax */
	{"\x48\x05", 2, 4, EFFECT_DISTANCE},			       /* add $N, %rax */
	{"\x48\x8d\x80", 3, 4, EFFECT_DISTANCE},		       /* lea N(%rax), %rax */
	{"\xc3", 1, 0, EFFECT_RETURN},
};

static const struct form *take_form(struct cursor *cursor)
{
	for (const struct form *form = forms; form < forms + ARRAY_SIZE(forms); form++)
		if (cursor_left(cursor) >= (size_t)form->size + form->number_size &&
		    !memcmp(cursor->at, form->bytes, form->size))
			return cursor_take(cursor, form->size) ? form : NULL;
	return NULL;
}

bool errno_location_decode(const uint8_t *code, size_t size, uint64_t link_address,
			   struct errno_location *out)
{
	struct cursor cursor = cursor_over(code, size, false);
	unsigned int counts[EFFECT_RETURN + 1] = {0};

	*out = (struct errno_location){0};
	for (const struct form *form; !counts[EFFECT_RETURN] && (form = take_form(&cursor));) {
		uint64_t number =
			form->number_size ? (uint64_t)cursor_signed(&cursor, form->number_size) : 0;

		counts[form->effect]++;
		if (form->effect == EFFECT_SLOT)
			out->slot = link_address + (uint64_t)(cursor.at - code) + number;
		else
			out->distance += number;
	}
	return counts[EFFECT_RETURN] && counts[EFFECT_THREAD_POINTER] == 1 &&
	       counts[EFFECT_SLOT] + counts[EFFECT_DISTANCE] == 1;
}
