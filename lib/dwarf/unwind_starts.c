#include "dwarf/unwind_starts.h"

#include "base/ranges.h"
#include "elf/entry_points.h"
#include "elf/functions.h"
#include "elf/internal.h"

/* The reader stands still meanwhile. */
#define MOST_CODE (UINT64_C(16) << 20)

struct jump {
	uint64_t from;
	uint64_t target;
};

struct search {
	struct object *object;
	struct decoder *decoder;
	struct function_starts *starts;
	VEC(struct jump) jumps;
	bool failed;
};

struct code_range start_list_around(const struct start_list *list, uint64_t link_address)
{
	size_t before = ranges_up_to(list, link_address);

	return (struct code_range){before ? list->items[before - 1] : 0,
				   before < list->count ? list->items[before] : UINT64_MAX};
}

static void add(struct search *s, struct start_list *list, uint64_t link_address)
{
	const struct segment *segment = object_segment_at(s->object, link_address);

	if (segment && segment->executable)
		s->failed |= !vec_push(list, link_address);
}

static void add_possible(void *context, uint64_t link_address)
{
	struct search *s = context;

	add(s, &s->starts->possible, link_address);
}

static int add_symbol(void *context, const struct function_symbol *function)
{
	struct search *s = context;
	bool is_cold = name_split(function->symbol.name).role == FUNCTION_COLD;

	add(s, is_cold ? &s->starts->possible : &s->starts->called, function->symbol.link_address);
	return 0;
}

static void sweep(struct search *s, struct code_range range)
{
	size_t size = 0;
	const uint8_t *code = object_bytes(s->object, range.start, &size);
	bool has_absolute_addresses = !s->object->facts.position_independent;
	struct address_halves halves = {0};
	struct instruction one;

	size = code ? MIN(size, range.end - range.start) : 0;
	for (size_t at = 0; at < size && !s->failed;) {
		if (!decode(s->decoder, code + at, size - at, range.start + at, &one)) {
			at++;
			continue;
		}
		at += one.length;
		decode_in_sequence(&halves, &one);
		if (one.kind == INSTRUCTION_CALL)
			add(s, &s->starts->called, one.target);
		else if (one.target)
			s->failed |= !vec_push(&s->jumps, (struct jump){one.address, one.target});
		else if (one.reference && (one.near || has_absolute_addresses))
			add_possible(s, one.reference);
	}
}

static void sweep_sections(struct search *s)
{
	uint64_t total = 0;

	vec_each(section, &s->object->sections)
		if (section->header.sh_flags & SHF_EXECINSTR)
			total += MIN(section->header.sh_size, MOST_CODE + 1);
	s->failed |= !total || total > MOST_CODE;
	vec_each(section, &s->object->sections) {
		const GElf_Shdr *header = &section->header;

		if (header->sh_flags & SHF_EXECINSTR)
			sweep(s, (struct code_range){header->sh_addr,
						     header->sh_addr + header->sh_size});
	}
}

static void sort_distinct(struct start_list *list)
{
	uint64_t last = 0;

	ranges_sort(list);
	vec_keep(start, list, *start != last && (last = *start));
}

void function_starts_find(struct function_starts *starts, struct object *object,
			  struct decoder *decoder)
{
	struct search s = {.object = object, .decoder = decoder, .starts = starts};

	if (starts->searched)
		return;
	starts->searched = true;
	sweep_sections(&s);
	s.failed = s.failed || object_each_function_place(object, add_symbol, &s) < 0 ||
		   object_each_entry_point(object, add_possible, &s, NULL) < 0;
	sort_distinct(&starts->called);
	vec_each(jump, &s.jumps) {
		struct code_range own = start_list_around(&starts->called, jump->from);

		if (!code_range_has(&own, jump->target))
			add_possible(&s, jump->target);
	}
	sort_distinct(&starts->possible);
	vec_free(&s.jumps);
	if (s.failed)
		function_starts_free(starts);
}

void function_starts_free(struct function_starts *starts)
{
	vec_free(&starts->called);
	vec_free(&starts->possible);
}
