/* An input is an ELF file, of which Go's table is read. */
#include "base/memory_file.h"
#include "dwarf/close.h"
#include "dwarf/frame_address.h"
#include "dwarf/go_lines.h"
#include "dwarf/unwind.h"
#include "elf/functions.h"
#include "elf/go_table.h"
#include "elf/open.h"
#include "fuzz/fuzz.h"

static void check_address(struct object *object, uint64_t link_address)
{
	AUTO_VEC struct inlined_calls calls = {0};
	const char *source;
	uint32_t line;
	uint16_t base;
	int64_t offset;

	if (go_line_at(object, link_address, &source, &line))
		INVARIANT(line > 0 && strlen(source) < SIZE_MAX);
	INVARIANT(go_inlined_calls(object, link_address, &calls));
	vec_each(call, &calls)
		INVARIANT(call->name && strlen(call->name) < SIZE_MAX);
	object_frame_address(object, link_address, &base, &offset);
	free(unwind_rule_new(object, link_address, false));
}

static int count_function(void *context, const struct function_symbol *function)
{
	*(size_t *)context += function->symbol.name[0] != '\0';
	return 0;
}

static bool matches_any(const void *context, const char *path)
{
	(void)context;
	return path[0];
}

static bool check_table(struct object *object, const struct go_table *table)
{
	AUTO_VEC struct line_places places = {0};
	struct go_function function, found;
	size_t count = 0;

	for (size_t i = 0; i < table->function_count; i++) {
		if (!go_function(table, i, &function) || function.range.start == function.range.end)
			continue;
		INVARIANT(go_function_at(object, function.range.end - 1, &found));
		INVARIANT(found.range.start == function.range.start);
		check_address(object, function.range.start);
		check_address(object, function.range.end - 1);
	}
	INVARIANT(go_line_places(object, &(struct source_line){matches_any, NULL, 12}, &places));
	vec_each(place, &places)
		INVARIANT(code_range_has(&table->code, place->place.link_address));
	object_each_function(object, NULL, count_function, &count, NULL);
	return count > 0 && places.count > 0;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	struct object *object;

	if (object_open_fd(memory_file("input", data, size), "the input", &object, NULL) < 0)
		return false;

	const struct go_table *table = go_table(object);
	bool accepted = table && check_table(object, table);

	object_close(object);
	return accepted;
}
