/*
 * A site becomes a jump to its trampoline. On aarch64 a jump replaces one instruction, and little
 * can go wrong. On x86-64 the jump takes five bytes, which may be several instructions. They then
 * move out of line together, and a thread that entered them anywhere but at the first would run the
 * middle of the jump. So a patch region must have no branch target, return address or restarted
 * system call past its first byte, and the patch no byte that the program reads as data.
 *
 * The first of the following that fits is taken:
 *
 * - the room that a marker brings with it;
 * - the instructions from the site on, and any padding after a last return or jump;
 * - a run that starts before the site;
 * - two bytes for a short jump, the hop, to padding nearby, which holds the long jump;
 * - any of the last three with a call as its last instruction. That comes last, since a moved call
 *   upsets the processor's prediction of returns.
 *
 * A region then grows over the sites just after it that would be left with no room of their own.
 * For a site that still has none, patch_group.c moves other instructions too.
 *
 * Only the file is consulted. What a process adds, such as its other sites or a shadow stack, comes
 * in as struct patch_region_rules.
 */
#include "analysis/patch_region.h"

#include "analysis/computed_jumps.h"
#include "elf/instructions.h"

struct search {
	struct decoded_file *decoded;
	const struct decoded_function *function;
	const struct patch_region_rules *rules;
	size_t site; /* a step's index */
	size_t size; /* of the patch */
	bool with_calls;
	bool covers_targets;
};

static uint64_t start_of(const struct search *s, size_t index)
{
	return s->function->range.start + s->function->steps.items[index].offset;
}

static uint64_t end_of(const struct search *s, size_t index)
{
	return start_of(s, index) + s->function->steps.items[index].length;
}

static enum instruction_kind kind_of(const struct search *s, size_t index)
{
	return s->function->steps.items[index].kind;
}

static bool is_among(const uint64_t *sorted, size_t count, uint64_t address)
{
	return count && bsearch(&address, sorted, count, sizeof(address), compare_u64);
}

static bool is_site(const struct patch_region_rules *rules, uint64_t address)
{
	return is_among(rules->sites, rules->site_count, address);
}

static bool is_barrier(const struct patch_region_rules *rules, uint64_t address)
{
	return is_among(rules->barriers, rules->barrier_count, address);
}

static bool is_resumed(const struct patch_region_rules *rules, uint64_t address)
{
	return is_among(rules->resume_points, rules->resume_point_count, address);
}

/* Returns the end of the padding after a step, which never runs; or the step's own end. */
static uint64_t padding_end(const struct search *s, size_t index)
{
	if (!instruction_never_goes_on(kind_of(s, index)) || s->function->unsure)
		return end_of(s, index);
	while (++index < s->function->steps.count) {
		enum instruction_kind kind = kind_of(s, index);

		if ((kind != INSTRUCTION_NOP && kind != INSTRUCTION_BREAKPOINT) ||
		    s->function->steps.items[index].entered_inside ||
		    branch_targets_have(&s->decoded->branch_targets, start_of(s, index)) ||
		    is_site(s->rules, start_of(s, index)))
			break;
	}
	return end_of(s, index - 1);
}

static bool is_free(const struct patch_region_rules *rules, uint64_t start, uint64_t end)
{
	if (rules->layout)
		return rules->layout->is_free(rules->layout->context,
					      (struct code_range){start, end});
	for (size_t i = rules->taken.count; i-- > 0;) {
		const struct code_range *taken = &rules->taken.items[i];

		if (taken->end + 4 * (uint64_t)patch_sizes()->hop_reach < start)
			break; /* the ranges are in order of address, give or take a hop's reach */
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
	if (instruction_is_call(kind) && !with_calls)
		return "a jump would replace a call, which cannot move in Go or under a shadow "
		       "stack";
	return NULL;
}

static const char *why_it_stays(const struct search *s, size_t index)
{
	if (s->function->steps.items[index].entered_inside)
		return "a branch leads into the middle of an instruction that a jump would replace";
	if (kind_of(s, index) == INSTRUCTION_SYSTEM_CALL)
		return "a jump would replace a system call, which the kernel may restart";
	return why_its_kind_stays(kind_of(s, index), s->with_calls);
}

/* What follows a jump or a return is only known to be code if it is padding or a branch target. */
static bool may_lie_past_end(const struct search *s, size_t index)
{
	return s->covers_targets &&
	       (kind_of(s, index) == INSTRUCTION_NOP ||
		branch_targets_have(&s->decoded->branch_targets, start_of(s, index)));
}

static const char *why_it_cannot_follow(const struct search *s, size_t index)
{
	enum instruction_kind before = kind_of(s, index - 1);
	const struct branch_targets *targets = &s->decoded->branch_targets;

	if (s->function->unsure &&
	    computed_jumps_may_reach(s->decoded, s->function, end_of(s, index - 1)))
		return s->function->unsure;
	if (s->rules->entered_anywhere || is_resumed(s->rules, end_of(s, index - 1)))
		return "a preempted goroutine may resume in the bytes that a jump needs";
	if (instruction_is_call(before))
		return "a call would return into the bytes that a jump needs";
	if (index == s->function->steps.count ||
	    (instruction_never_goes_on(before) && !may_lie_past_end(s, index)) ||
	    before == INSTRUCTION_HALT || start_of(s, index) >= s->function->range.end)
		return "the code ends before a jump would";
	if (s->covers_targets ? branch_targets_have_indirect(targets, start_of(s, index))
			      : branch_targets_have(targets, start_of(s, index)))
		return "a branch leads into the bytes that a jump needs";
	if (is_barrier(s->rules, start_of(s, index - 1)) ||
	    is_barrier(s->rules, start_of(s, index)))
		return "a jump would replace an instruction that has faulted, or a breakpoint";
	return NULL;
}

/* Grows a patch region from step `first` until it holds the site and has room for the patch. */
static const char *try_from(const struct search *s, size_t first, struct patch_region *out)
{
	uint64_t start = start_of(s, first);

	if (s->size && decoded_file_is_read(s->decoded, start, s->size))
		return "the program reads the bytes that a jump needs as data";
	for (size_t last = first; last - first < RELOCATED_MAX_INSTRUCTIONS; last++) {
		const char *reason = last > first ? why_it_cannot_follow(s, last) : NULL;

		if (reason || (reason = why_it_stays(s, last)))
			return reason;
		if (end_of(s, last) - start > RELOCATED_MAX_ORIGINAL)
			break;
		if (last >= s->site && padding_end(s, last) - start >= s->size &&
		    is_free(s->rules, start, MAX(start + s->size, end_of(s, last)))) {
			*out = (struct patch_region){.start = start, .end = end_of(s, last)};
			return NULL;
		}
	}
	return "the instructions around it are too many to move";
}

/*
 * Tries the regions that start at the site and before it. If none will do, returns why the one at
 * the site will not.
 */
static const char *try_around(const struct search *s, struct patch_region *out)
{
	const char *reason = try_from(s, s->site, out);

	for (size_t first = s->site; reason && first-- > 0;) {
		if (s->site - first >= RELOCATED_MAX_INSTRUCTIONS ||
		    start_of(s, first) < s->rules->floor)
			break;
		if (!try_from(s, first, out))
			return NULL;
	}
	return reason;
}

/* Takes in the sites just after the patch region that would be left with no room of their own. */
static void grow_for_neighbours(const struct search *s, struct patch_region *region)
{
	size_t first = decoded_step_at(s->function, region->start);
	struct patch_region_rules rules = *s->rules;
	struct search next = *s;
	struct patch_region other;

	next.rules = &rules;
	next.size = patch_sizes()->jump;
	while (++next.site < MIN(s->function->steps.count, first + RELOCATED_MAX_INSTRUCTIONS)) {
		if (start_of(s, next.site) < region->end ||
		    !is_site(s->rules, start_of(s, next.site)))
			continue;
		rules.floor = region->end;
		if (!try_around(&next, &other) || try_from(&next, first, &other))
			return;
		*region = other;
	}
}

static bool find_hop_in(const struct search *s, struct patch_region *region)
{
	const struct patch_sizes *sizes = patch_sizes();
	uint8_t code[PATCH_MAX];
	size_t index = decoded_step_at(
		s->function,
		MAX(s->function->range.start + 2 * (uint64_t)sizes->hop_reach, region->start) -
			2 * (uint64_t)sizes->hop_reach);
	for (; index < s->function->steps.count &&
	       start_of(s, index) < region->start + sizes->hop_reach;
	     index++) {
		/* The search runs from the padding's end, to leave its start to a patch region. */
		for (uint64_t end = padding_end(s, index); end - end_of(s, index) >= sizes->jump;
		     end--) {
			region->hop = end - sizes->jump;
			if (is_free(s->rules, region->hop, end) &&
			    !decoded_file_is_read(s->decoded, region->hop, sizes->jump) &&
			    patch_hop(code, region->start, region->hop) &&
			    (end <= region->start || region->hop >= region->start + sizes->hop))
				return true;
		}
	}
	return false;
}

/* Finds padding for a hop's jump, in the site's function or else in those around it. */
static bool find_hop(const struct search *s, struct patch_region *region)
{
	uint64_t reach = patch_sizes()->hop_reach;
	struct search around = *s;
	const char *reason;

	if (find_hop_in(s, region))
		return true;
	for (uint64_t at = region->start - MIN(region->start, reach); at < region->start + reach;) {
		around.function = decoded_function_at(s->decoded, at, &reason);
		if (around.function && around.function != s->function &&
		    find_hop_in(&around, region))
			return true;
		at = around.function ? MAX(around.function->range.end, at + 1) : at + 1;
	}
	return false;
}

/* The files that libstapsdt makes have no code but a row of stubs, and so no branch at all. */
static size_t room_in_stubs(const struct object *object, uint64_t site, const uint8_t *code,
			    size_t size)
{
	size_t stub = patch_room_at_stub(code, size);
	struct code_range text;
	const uint8_t *first = stub ? object_text(object, &text) : NULL;

	if (!first || !code_range_has(&text, site) || (site - text.start) % stub ||
	    (text.end - text.start) % stub)
		return 0;
	return memcmp(first, first + stub, text.end - text.start - stub) == 0 ? stub : 0;
}

/* A marker that brings its own nops can be patched without decoding its function. */
static bool find_own_room(const struct object *object, const struct patch_region_rules *rules,
			  uint64_t site, struct patch_region *out)
{
	size_t size;
	const uint8_t *code = object_bytes(object, site, &size);
	size_t room = code ? patch_room_at_marker(code, size) : 0;

	if (code && !room)
		room = room_in_stubs(object, site, code, size);
	for (size_t i = 0; i < room; i++)
		if (is_barrier(rules, site + i) || (i && is_resumed(rules, site + i)))
			return false;
	*out = (struct patch_region){.start = site, .end = site + room};
	return room && site >= rules->floor && is_free(rules, site, site + room);
}

/* Where every instruction is as long as a jump, nothing can lead into the middle of one. */
static const char *find_alone(const struct decoded_file *decoded,
			      const struct patch_region_rules *rules, uint64_t site,
			      struct patch_region *out)
{
	struct instruction instruction;
	struct code_context place;

	if (!object_code_context(decoded->object, site, &place) ||
	    !decode(decoded->decoder, place.code + place.offset, place.size - place.offset, site,
		    &instruction))
		return "the instruction there cannot be decoded";

	const char *reason = why_its_kind_stays(instruction.kind, rules->calls_may_move);

	*out = (struct patch_region){.start = site, .end = site + instruction.length};
	return reason ? reason : code_why_no_jump(place);
}

/* Returns NULL, or why no instruction is known to start at the address. */
static const char *begin_search(struct search *s, struct decoded_file *decoded,
				const struct patch_region_rules *rules, uint64_t site)
{
	const char *reason;

	*s = (struct search){.decoded = decoded,
			     .function = decoded_function_of_site(decoded, site, &reason),
			     .rules = rules};
	if (!s->function)
		return reason;
	s->site = decoded_step_at(s->function, site);
	if (s->site == s->function->steps.count || start_of(s, s->site) != site)
		return s->function->unsure ? s->function->unsure
					   : "its function cannot be decoded up to it";
	return NULL;
}

const char *patch_region_find(struct decoded_file *decoded, const struct patch_region_rules *rules,
			      uint64_t site, struct patch_region *out)
{
	if (patch_sizes()->jump_fits_all)
		return find_alone(decoded, rules, site, out);
	if (find_own_room(decoded->object, rules, site, out))
		return NULL;

	struct search s;
	const char *reason = begin_search(&s, decoded, rules, site);

	if (reason)
		return reason;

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
		if (!rules->hops_forbidden && !try_around(&s, out) && find_hop(&s, out))
			return NULL;
	}
	return reason;
}

const char *patch_region_for_hook(const struct patch_region_rules *rules,
				  const struct syscall_site *site, struct patch_region *out)
{
	const struct code_range *padding = &site->padding;

	*out = (struct patch_region){.start = site->hook,
				     .end = site->hook_end,
				     .hop = padding->end ? padding->end - patch_sizes()->jump : 0};
	return out->hop && (is_site(rules, padding->start) ||
			    !is_free(rules, out->hop, padding->end))
		       ? "the padding for its hop is in use"
		       : NULL;
}

size_t patch_region_poke_size(const struct patch_region *region)
{
	return region->is_bypassed ? 0 : region->hop ? patch_sizes()->hop : patch_sizes()->jump;
}

bool patch_region_take(struct patch_region_rules *rules, const struct patch_region *region)
{
	const struct patch_sizes *sizes = patch_sizes();
	uint64_t end = region->start + patch_region_poke_size(region);

	rules->floor = MAX(region->end, end);
	return (end <= region->end ||
		vec_push(&rules->taken, (struct code_range){region->end, end})) &&
	       (!region->hop ||
		vec_push(&rules->taken,
			 (struct code_range){region->hop, region->hop + sizes->jump}));
}

/* ---- The parts that patch groups are made of ---- */

bool patch_region_at(struct decoded_file *decoded, const struct patch_region_rules *rules,
		     const struct region_request *request, struct patch_region *out)
{
	struct search s;

	if (begin_search(&s, decoded, rules, request->last) ||
	    request->start < s.function->range.start)
		return false;
	/* What resumes at a bypassed instruction would run it in place. */
	if (!request->size && (rules->entered_anywhere || is_resumed(rules, request->start)))
		return false;

	size_t first = decoded_step_at(s.function, request->start);

	s.size = request->size;
	s.with_calls = rules->calls_may_move;
	s.covers_targets = request->covers_targets;
	return start_of(&s, first) == request->start && !try_from(&s, first, out);
}

bool patch_region_find_padding(struct decoded_file *decoded, const struct patch_region_rules *rules,
			       struct patch_region *region)
{
	struct search s;

	return !begin_search(&s, decoded, rules, region->start) && find_hop(&s, region);
}

bool patch_region_starts_instruction(struct decoded_file *decoded, uint64_t link_address)
{
	struct search s;

	return !begin_search(&s, decoded, NULL, link_address);
}

bool patch_region_has_barrier(const struct patch_region_rules *rules, struct code_range code)
{
	for (uint64_t at = code.start; at < code.end; at++)
		if (is_barrier(rules, at))
			return true;
	return false;
}
