/* The table of one process's frames, in which calls.c keeps the calls that have not returned. */
#pragma once

#include "backend/session_state.h"
#include "base/shared.h"

#define RECENT_FRAMES 64

/* A call that has not returned. */
struct call {
	const struct session_site *site; /* one of its function's, which has its name */
	uint64_t time;			 /* of its entry, or 0 if that was not seen */
	struct entry_values *entry;	 /* of which the call is an owner; or NULL */
};

struct call_list {
	struct call *items;
	size_t count;
	size_t capacity;
};

static inline void call_list_clear(struct call_list *calls)
{
	for (; calls->count; calls->count--)
		if (unlikely(calls->items[calls->count - 1].entry))
			shared_drop(calls->items[calls->count - 1].entry);
}

/*
 * What one scope knows about one place on a stack. A scope is a set of one probe's sites whose
 * records can belong to the same call. Tail calls pile up several calls in one frame.
 */
struct frame {
	uint64_t key;
	uint64_t function;  /* the one that is running */
	uint64_t expecting; /* the entry that a jump is on its way to, or 0 */
	uint64_t touched;
	uint64_t return_address; /* of its calls, or 0 if that is not known */
	bool looping;
	bool departed; /* code that has no sites is running, and will return to a site */
	struct call_list calls;
};

/* All zeroes is an empty one. */
struct call_frames {
	struct map by_key;
	size_t sweep_at;
	struct frame *recent[RECENT_FRAMES]; /* a cache of `by_key`, by place on the stack */
};

static inline bool frame_is_idle(const struct frame *frame)
{
	return frame->calls.count == 0 && !frame->expecting;
}

/* Finds or makes a frame, and may free idle ones. NULL if memory ran out. */
struct frame *call_frames_obtain(struct call_frames *frames, uint64_t key);

/* Obtains the frame of a scope at a stack address, through the cache. */
static inline struct frame *call_frames_at(struct call_frames *frames, uint64_t scope,
					   uint64_t stack_address)
{
	uint64_t key = hash_mix(scope, stack_address);
	struct frame **recent = &frames->recent[stack_address / 16 % RECENT_FRAMES];

	if (unlikely(!*recent || (*recent)->key != key))
		*recent = call_frames_obtain(frames, key);
	return *recent;
}

/* How many calls have left their function by a tail call, and have no return site of their own. */
uint64_t call_frames_count_tail_calls(const struct call_frames *frames);

/* Gives a forked child the calls that its parent is in, as far as memory allows. */
void call_frames_copy(struct call_frames *to, const struct call_frames *from);

/* Frees the frames, and leaves the table empty. */
void call_frames_clear(struct call_frames *frames);
