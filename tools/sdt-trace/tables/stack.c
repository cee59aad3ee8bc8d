#include "sdt-trace/tables/stack.h"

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

static frame_ref first_alike(struct stacks *stacks, frame_ref frame)
{
	frame_ref known = map_get(&stacks->by_frame, (uintptr_t)frame);
	struct buffer *key = &stacks->key;

	if (known)
		return known;
	key->count = 0;
	(stacks->by_name ? add_names : add_place)(key, frame);

	frame_ref *first = or_exit(
		bytes_map_obtain(&stacks->by_place, key->items, key->count, sizeof(frame_ref)));

	if (!*first)
		*first = frame;
	exit_unless(map_put(&stacks->by_frame, (uintptr_t)frame, (void *)*first));
	return *first;
}

void stacks_unify(struct stacks *stacks, struct record *record)
{
	for (size_t i = 0; i < record->frame_count; i++)
		record->frames[i] = first_alike(stacks, record->frames[i]);
}

void stacks_free(struct stacks *stacks)
{
	map_free(&stacks->by_frame);
	bytes_map_free(&stacks->by_place);
	vec_free(&stacks->key);
}
