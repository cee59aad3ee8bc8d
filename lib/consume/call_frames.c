#include "consume/call_frames.h"

/* A frame is kept for reuse when its calls end, until the table has this many more than it uses. */
#define MOST_IDLE_FRAMES 65536

static void frame_free(struct frame *frame)
{
	call_list_clear(&frame->calls);
	vec_free(&frame->calls);
	free(frame);
}

static void sweep(struct call_frames *frames)
{
	AUTO_VEC VEC(struct frame *) idle = {0};
	struct frame *frame;

	map_each(frame, &frames->by_key)
		if (frame_is_idle(frame) && !vec_push(&idle, frame))
			break;
	vec_each(one, &idle)
		frame_free(map_remove(&frames->by_key, (*one)->key));
	memset(frames->recent, 0, sizeof(frames->recent));
	frames->sweep_at = 2 * frames->by_key.count;
}

struct frame *call_frames_obtain(struct call_frames *frames, uint64_t key)
{
	struct frame *frame = map_get(&frames->by_key, key);

	if (frame)
		return frame;
	if (frames->by_key.count >= frames->sweep_at + MOST_IDLE_FRAMES)
		sweep(frames);
	frame = map_obtain(&frames->by_key, key, sizeof(*frame));
	if (frame)
		frame->key = key;
	return frame;
}

uint64_t call_frames_count_tail_calls(const struct call_frames *frames)
{
	const struct frame *frame;
	uint64_t count = 0;

	map_each(frame, &frames->by_key)
		vec_each(call, &frame->calls)
			count += frame->expecting || frame->departed ||
				 call->site->flow.function != frame->function;
	return count;
}

void call_frames_copy(struct call_frames *to, const struct call_frames *from)
{
	const struct frame *frame;

	map_each(frame, &from->by_key) {
		struct frame *copy =
			frame_is_idle(frame) ? NULL : call_frames_obtain(to, frame->key);

		if (copy && frame_is_idle(copy) && vec_copy(&copy->calls, &frame->calls)) {
			struct call_list own = copy->calls;

			*copy = *frame;
			copy->calls = own;
			vec_each(call, &own)
				shared_hold(call->entry);
		}
	}
}

void call_frames_clear(struct call_frames *frames)
{
	struct frame *frame;

	map_each(frame, &frames->by_key)
		frame_free(frame);
	map_free(&frames->by_key);
	memset(frames->recent, 0, sizeof(frames->recent));
}
