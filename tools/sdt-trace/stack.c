#include "stack.h"

void frame_add_placeholder(struct buffer *out, const struct sdtrace_frame *frame)
{
	const char *name = frame->file ? basename(frame->file) : "unknown";
	bool bare = *name != '[';

	buffer_add_text(out, bare ? "[" : "");
	buffer_add_text(out, name);
	buffer_add_text(out, bare ? "]" : "");
}

static void add_names(struct buffer *key, const struct sdtrace_frame *frame)
{
	const struct sdtrace_symbol *symbol;

	for (size_t i = 0; (symbol = sdtrace_frame_symbol(frame, i)); i++) {
		if (symbol->name)
			buffer_add_text(key, symbol->name);
		else
			frame_add_placeholder(key, frame);
		buffer_add(key, "", 1);
	}
}

/* Generated code is known by its address, and by its name: that address may be used again. */
static void add_place(struct buffer *key, const struct sdtrace_frame *frame)
{
	buffer_add(key, frame->file ? &frame->link_address : &frame->address, sizeof(uint64_t));
	if (frame->file)
		buffer_add_text(key, frame->file);
	else
		add_names(key, frame);
}

static frame_ref *remember(struct table *table, const void *key, size_t key_size, frame_ref frame)
{
	frame_ref *kept = allocate(1, sizeof(frame_ref));

	*kept = frame;
	table_add(table, key, key_size, kept);
	return kept;
}

static frame_ref first_alike(struct stacks *stacks, frame_ref frame)
{
	frame_ref *first = table_get(&stacks->by_frame, &frame, sizeof(frame_ref));
	struct buffer *key = &stacks->key;

	if (first)
		return *first;
	key->size = 0;
	(stacks->by_name ? add_names : add_place)(key, frame);
	first = table_get(&stacks->by_place, key->data, key->size);
	if (!first)
		first = remember(&stacks->by_place, key->data, key->size, frame);
	return *remember(&stacks->by_frame, &frame, sizeof(frame_ref), *first);
}

void stacks_unify(struct stacks *stacks, struct record *record)
{
	for (size_t i = 0; i < record->frame_count; i++)
		record->frames[i] = first_alike(stacks, record->frames[i]);
}

void stacks_free(struct stacks *stacks)
{
	table_free(&stacks->by_frame);
	table_free(&stacks->by_place);
	buffer_free(&stacks->key);
}
