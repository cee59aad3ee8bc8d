#include "aggregate/outbox.h"

#include "base/shared.h"

struct letter *outbox_add(struct outbox *outbox)
{
	return vec_push(&outbox->letters, (struct letter){0})
		       ? &outbox->letters.items[outbox->letters.count - 1]
		       : NULL;
}

static void empty(struct outbox *outbox)
{
	vec_each(letter, &outbox->letters)
		for (size_t i = 0; i < ARRAY_SIZE(letter->blocks); i++)
			shared_drop(letter->blocks[i]);
	outbox->taken = outbox->letters.count = 0;
}

const struct sdtrace_event *outbox_next(struct outbox *outbox)
{
	while (outbox->taken < outbox->letters.count) {
		struct letter *letter = &outbox->letters.items[outbox->taken++];

		letter->event.span = letter->span.step ? &letter->span : NULL;
		if (letter->event.table)
			return &letter->event;
	}
	empty(outbox);
	return NULL;
}

void outbox_withdraw(struct outbox *outbox, const struct sdtrace_table *table)
{
	vec_each(letter, &outbox->letters)
		if (letter->event.table == table)
			letter->event.table = NULL;
}

void outbox_free(struct outbox *outbox)
{
	empty(outbox);
	vec_free(&outbox->letters);
}
