#include "monitor/window.h"

#include "object/sequences.h"

struct search {
	struct shapes *shapes;
	const struct shape *shape;
	const struct window_rules *rules;
	size_t site; /* a step's index */
	size_t size; /* of the patch */
	bool with_calls;
};

static uint64_t start_of(const struct search *s, size_t index)
{
	return s->shape->range.start + s->shape->steps.items[index].offset;
}

static uint64_t end_of(const struct search *s, size_t index)
{
	return start_of(s, index) + s->shape->steps.items[index].length;
}

static enum instruction_kind kind_of(const struct search *s, size_t index)
{
	return s->shape->steps.items[index].kind;
}

static bool is_call(enum instruction_kind kind)
{
	return kind == INSTRUCTION_CALL || kind == INSTRUCTION_CALL_INDIRECT;
}

static bool never_goes_on(enum instruction_kind kind)
{
	return kind == INSTRUCTION_JUMP || kind == INSTRUCTION_JUMP_INDIRECT ||
	       kind == INSTRUCTION_RETURN;
}

static bool is_among(const uint64_t *sorted, size_t count, uint64_t address)
{
	return count && bsearch(&address, sorted, count, sizeof(address), compare_u64);
}

static bool is_site(const struct window_rules *rules, uint64_t address)
{
	return is_among(rules->sites, rules->site_count, address);
}

static bool is_barrier(const struct window_rules *rules, uint64_t address)
{
	return is_among(rules->barriers, rules->barrier_count, address);
}

/* The end of the padding after a step, which nothing ever runs; the step's own end if it has none.
 */
static uint64_t padding_end(const struct search *s, size_t index)
{
	if (!never_goes_on(kind_of(s, index)) || s->shape->unsure)
		return end_of(s, index);
	while (++index < s->shape->steps.count) {
		enum instruction_kind kind = kind_of(s, index);

		if ((kind != INSTRUCTION_NOP && kind != INSTRUCTION_BREAKPOINT) ||
		    s->shape->steps.items[index].entered_inside ||
		    landings_have(&s->shapes->landings, start_of(s, index)) ||
		    is_site(s->rules, start_of(s, index)))
			break;
	}
	return end_of(s, index - 1);
}

static bool is_free(const struct window_rules *rules, uint64_t start, uint64_t end)
{
	for (size_t i = rules->taken.count; i-- > 0;) {
		const struct code_range *taken = &rules->taken.items[i];

		if (taken->end + 4 * (uint64_t)patch_sizes()->hop_reach < start)
			break; /* they are in order, but for the reach of a hop */
		if (taken->start < end && start < taken->end)
			return false;
	}
	return true;
}

static const char *why_its_kind_stays(enum instruction_kind kind, bool with_calls)
{
	if (kind == INSTRUCTION_LANDING)
		return "a jump would replace the mark of an indirect branch's target";
	if (kind == INSTRUCTION_BREAKPOINT || kind == INSTRUCTION_FIXED)
		return "a jump would replace an instruction that cannot be moved";
	if (is_call(kind) && !with_calls)
		return "a jump would replace a call, which the shadow stack forbids";
	return NULL;
}

static const char *why_it_stays(const struct search *s, size_t index)
{
	if (s->shape->steps.items[index].entered_inside)
		return "a branch leads into the middle of an instruction that a jump would replace";
	if (kind_of(s, index) == INSTRUCTION_SYSTEM_CALL)
		return "a jump would replace a system call, which the kernel may restart";
	return why_its_kind_stays(kind_of(s, index), s->with_calls);
}

static const char *why_it_cannot_follow(const struct search *s, size_t index)
{
	enum instruction_kind before = kind_of(s, index - 1);

	if (s->shape->unsure)
		return s->shape->unsure;
	if (s->rules->entered_anywhere)
		return "a preempted goroutine may resume in the bytes that a jump needs";
	if (is_call(before))
		return "a call would return into the bytes that a jump needs";
	if (index == s->shape->steps.count || never_goes_on(before) || before == INSTRUCTION_HALT ||
	    start_of(s, index) >= s->shape->range.end)
		return "the code ends before a jump would";
	if (landings_have(&s->shapes->landings, start_of(s, index)))
		return "a branch leads into the bytes that a jump needs";
	if (is_barrier(s->rules, start_of(s, index - 1)) ||
	    is_barrier(s->rules, start_of(s, index)))
		return "a jump would replace an instruction that has faulted, or a breakpoint";
	return NULL;
}

/* Grows a window from step `first` until it holds the site and has room for the patch. */
static const char *try_from(const struct search *s, size_t first, struct window *out)
{
	uint64_t start = start_of(s, first);

	if (shapes_are_read(s->shapes, start, s->size))
		return "the program reads the bytes that a jump needs as data";
	for (size_t last = first; last - first < BODY_MAX_INSTRUCTIONS; last++) {
		const char *reason = last > first ? why_it_cannot_follow(s, last) : NULL;

		if (reason || (reason = why_it_stays(s, last)))
			return reason;
		if (end_of(s, last) - start > BODY_MAX_ORIGINAL)
			break;
		if (last >= s->site && padding_end(s, last) - start >= s->size &&
		    is_free(s->rules, start, start + s->size)) {
			*out = (struct window){start, end_of(s, last), 0};
			return NULL;
		}
	}
	return "the instructions around it are too many to move";
}

/* Returns the reason why the window that starts at the site will not do, if no other will. */
static const char *try_around(const struct search *s, struct window *out)
{
	const char *reason = try_from(s, s->site, out);

	for (size_t first = s->site; reason && first-- > 0;) {
		if (s->site - first >= BODY_MAX_INSTRUCTIONS ||
		    start_of(s, first) < s->rules->floor)
			break;
		if (!try_from(s, first, out))
			return NULL;
	}
	return reason;
}

/* Takes in the sites just after the window that would be left with no room of their own. */
static void grow_for_neighbours(const struct search *s, struct window *window)
{
	size_t first = shape_step_at(s->shape, window->start);
	struct window_rules rules = *s->rules;
	struct search next = *s;
	struct window other;

	next.rules = &rules;
	next.size = patch_sizes()->jump;
	while (++next.site < MIN(s->shape->steps.count, first + BODY_MAX_INSTRUCTIONS)) {
		if (start_of(s, next.site) < window->end ||
		    !is_site(s->rules, start_of(s, next.site)))
			continue;
		rules.floor = window->end;
		if (!try_around(&next, &other) || try_from(&next, first, &other))
			return;
		*window = other;
	}
}

static bool find_hop_in(const struct search *s, struct window *window)
{
	const struct patch_sizes *sizes = patch_sizes();
	uint8_t code[PATCH_MAX];
	size_t index =
		shape_step_at(s->shape, MAX(s->shape->range.start + 2 * (uint64_t)sizes->hop_reach,
					    window->start) -
						2 * (uint64_t)sizes->hop_reach);
	for (;
	     index < s->shape->steps.count && start_of(s, index) < window->start + sizes->hop_reach;
	     index++) {
		/* From the end, which leaves the start to a window that needs it. */
		for (uint64_t end = padding_end(s, index); end - end_of(s, index) >= sizes->jump;
		     end--) {
			window->hop = end - sizes->jump;
			if (is_free(s->rules, window->hop, end) &&
			    !shapes_are_read(s->shapes, window->hop, sizes->jump) &&
			    patch_hop(code, window->start, window->hop) &&
			    (end <= window->start || window->hop >= window->start + sizes->hop))
				return true;
		}
	}
	return false;
}

/* In the function's own padding, or else in that of the functions around it. */
static bool find_hop(const struct search *s, struct window *window)
{
	uint64_t reach = patch_sizes()->hop_reach;
	struct search around = *s;
	const char *reason;

	if (find_hop_in(s, window))
		return true;
	for (uint64_t at = window->start - MIN(window->start, reach); at < window->start + reach;) {
		around.shape = shapes_at(s->shapes, at, &reason);
		if (around.shape && around.shape != s->shape && find_hop_in(&around, window))
			return true;
		at = around.shape ? MAX(around.shape->range.end, at + 1) : at + 1;
	}
	return false;
}

/* A marker that brings its own room needs no look at its function. */
static bool find_own_room(const struct object *object, const struct window_rules *rules,
			  uint64_t site, struct window *out)
{
	size_t size;
	const uint8_t *code = object_bytes(object, site, &size);
	size_t room = code ? patch_room_at_marker(code, size) : 0;

	for (size_t i = 0; i < room; i++)
		if (is_barrier(rules, site + i))
			return false;
	*out = (struct window){site, site + room, 0};
	return room && site >= rules->floor;
}

/* Nor does an instruction that is as long as a jump: nothing can land inside it. */
static const char *find_alone(const struct shapes *shapes, const struct window_rules *rules,
			      uint64_t site, struct window *out)
{
	struct instruction instruction;
	struct code_context place;

	if (!object_code_context(shapes->object, site, &place) ||
	    !decode(shapes->decoder, place.code + place.offset, place.size - place.offset, site,
		    &instruction))
		return "the instruction there cannot be decoded";

	const char *reason = why_its_kind_stays(instruction.kind, rules->calls_may_move);

	*out = (struct window){site, site + instruction.length, 0};
	return reason ? reason : code_why_no_jump(place);
}

const char *window_find(struct shapes *shapes, const struct window_rules *rules, uint64_t site,
			struct window *out)
{
	if (patch_sizes()->jump_fits_all)
		return find_alone(shapes, rules, site, out);
	if (find_own_room(shapes->object, rules, site, out))
		return NULL;

	const char *reason;
	struct search s = {
		.shapes = shapes,
		.shape = shapes_at(shapes, site, &reason),
		.rules = rules,
	};

	if (!s.shape)
		return reason;
	s.site = shape_step_at(s.shape, site);
	if (s.site == s.shape->steps.count || start_of(&s, s.site) != site)
		return s.shape->unsure ? s.shape->unsure
				       : "its function cannot be decoded up to it";

	/* A moved call upsets the processor's return prediction, so it is the last resort. */
	for (int with_calls = 0; with_calls <= rules->calls_may_move; with_calls++) {
		s.with_calls = with_calls;
		s.size = patch_sizes()->jump;
		reason = try_around(&s, out);
		if (!reason) {
			grow_for_neighbours(&s, out);
			return NULL;
		}
		s.size = patch_sizes()->hop;
		if (s.size && !try_around(&s, out) && find_hop(&s, out))
			return NULL;
	}
	return reason;
}

const char *window_for_hook(const struct window_rules *rules, const struct call_site *site,
			    struct window *out)
{
	const struct code_range *padding = &site->padding;

	*out = (struct window){site->hook, site->hook_end,
			       padding->end ? padding->end - patch_sizes()->jump : 0};
	return out->hop && (is_site(rules, padding->start) ||
			    !is_free(rules, out->hop, padding->end))
		       ? "the padding for its hop is in use"
		       : NULL;
}

bool window_take(struct window_rules *rules, const struct window *window)
{
	const struct patch_sizes *sizes = patch_sizes();
	uint64_t end = window->start + (window->hop ? sizes->hop : sizes->jump);

	rules->floor = MAX(window->end, end);
	return (end <= window->end ||
		vec_push(&rules->taken, (struct code_range){window->end, end})) &&
	       (!window->hop ||
		vec_push(&rules->taken,
			 (struct code_range){window->hop, window->hop + sizes->jump}));
}
