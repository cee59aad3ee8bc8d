#include "aggregate/stack_keys.h"

/* Functions without a symbol are alike if their files' names are. */
static void add_names(struct key *key, const struct sdtrace_frame *frame)
{
	const struct sdtrace_symbol *symbol;

	for (size_t i = 0; (symbol = sdtrace_frame_symbol(frame, i)); i++) {
		key_add_text(key, symbol->name ?: "");
		if (!symbol->name)
			key_add_text(key, frame->file ? basename(frame->file) : "");
	}
}

/* Generated code is known by its address, and by its name: that address may be used again. */
static void add_place(struct key *key, const struct sdtrace_frame *frame)
{
	key_add_word(key, frame->file ? frame->link_address : frame->address);
	if (frame->file)
		key_add_text(key, frame->file);
	else
		add_names(key, frame);
}

static frame_ref first_alike(struct stack_keys *keys, frame_ref frame)
{
	frame_ref known = map_get(&keys->by_frame, (uintptr_t)frame);
	struct key *key = &keys->key;

	if (known)
		return known;
	key_clear(key);
	(keys->by_function ? add_names : add_place)(key, &frame->public);

	frame_ref *first = key->out_of_memory
				   ? NULL
				   : bytes_map_obtain(&keys->by_place, key->bytes.items,
						      key->bytes.count, sizeof(frame_ref));

	if (first && !*first)
		*first = frame;
	return first && map_put(&keys->by_frame, (uintptr_t)frame, (void *)*first) ? *first : NULL;
}

bool stack_keys_unify(struct stack_keys *keys, struct hit *hit)
{
	if (!vec_reserve(&keys->frames, hit->public.frame_count))
		return false;
	for (size_t i = 0; i < hit->public.frame_count; i++) {
		keys->frames.items[i] = first_alike(keys, hit->frames[i]);
		if (!keys->frames.items[i])
			return false;
	}
	hit->frames = keys->frames.items;
	return true;
}

void stack_keys_free(struct stack_keys *keys)
{
	map_free(&keys->by_frame);
	bytes_map_free(&keys->by_place);
	vec_free(&keys->key.bytes);
	vec_free(&keys->frames);
}
