/*
 * The table starts with a header, which the runtime finds through its `moduledata`. That record
 * also has the bases of the table's offsets, and is the only way to the table where no section
 * names it, so we look for it: a writable pointer to a header, followed by one to its names.
 */
#include "elf/go_table.h"

#include "elf/internal.h"
#include "elf/object.h"
#include "elf/pointers.h"
#include "elf/sections.h"

#define MAGIC_OF_GO_1_2 0xfffffffb

/* The positions of these fields in `moduledata`, in words. */
#define MODULE_CODE_START 20
#define MODULE_CODE_END 21
#define MODULE_TEXT 22

/* The positions of the inlining tree among a function's further columns, and among its data. */
#define COLUMN_INLINED_CALL 2
#define DATA_INLINED_CALLS 3

#define FLAG_OUTERMOST 1

struct go_layout {
	uint32_t magic;
	bool has_pointers; /* where later versions have offsets of 32 bits */
	/* where the header's offsets start, in words after its first 8 bytes */
	uint8_t offsets_word;
	uint8_t data_base_word; /* the word of `moduledata` that has the base of functions' data */
	uint8_t flags_gap;	/* from a function's first file to its flags */
	uint8_t call_size;	/* of an inlined call, whose name is followed by its address */
	uint8_t call_name;
	uint16_t stack_reserve;
};

static const struct go_layout layouts[] = {
	{0xfffffffa, true, 2, 0, 1, 20, 12, 768},   /* Go 1.16 */
	{0xfffffff0, false, 3, 38, 1, 20, 12, 800}, /* Go 1.18 */
	{0xfffffff1, false, 3, 40, 5, 16, 4, 800},  /* Go 1.20 */
};

static const struct go_layout *layout_of(uint64_t magic)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].magic == magic)
			return &layouts[i];
	return NULL;
}

/* Some linkers leave a pointer only in its relocation. */
static uint64_t pointer_at(struct object *object, uint64_t link_address)
{
	uint64_t target;

	if (object->facts.position_independent && object_pointer_at(object, link_address, &target))
		return target;
	return cursor_item(object_cursor_at(object, link_address), 0, object_word_size(object));
}

static uint64_t module_word(const struct go_table *table, uint64_t module, size_t index)
{
	return pointer_at(table->object, module + index * table->word_size);
}

/* ---- Finding the table ---- */

/* False unless `module` is the link address of a `moduledata`. */
static bool read_header(struct go_table *table, uint64_t module)
{
	struct cursor *parts[] = {&table->names, &table->file_numbers, &table->files, &table->runs,
				  &table->functions};
	uint64_t start = module_word(table, module, 0), offset = 0;
	struct cursor header = object_cursor_at(table->object, start);
	const struct go_layout *layout = layout_of(cursor_unsigned(&header, 4));
	size_t word = table->word_size;

	if (!layout || cursor_unsigned(&header, 2) != 0)
		return false;
	table->instruction_size = (uint8_t)cursor_unsigned(&header, 1);
	if (cursor_unsigned(&header, 1) != word ||
	    module_word(table, module, 1) !=
		    start + cursor_item(header, layout->offsets_word, word))
		return false;
	table->function_count = (size_t)cursor_item(header, 0, word);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		offset = cursor_item(header, layout->offsets_word + i, word);
		*parts[i] = object_cursor_at(table->object, start + offset);
	}
	table->functions_address = start + offset;
	table->layout = layout;
	return true;
}

static bool find_module(struct go_table *table, uint64_t *module)
{
	const struct object *object = table->object;

	/*
	 * The last segment is the likeliest place, and is far smaller than the RELRO segment before
	 * it.
	 */
	for (size_t i = object->segments.count; i-- > 0;) {
		const struct segment *segment = &object->segments.items[i];

		for (uint64_t at = -segment->link_address % table->word_size;
		     segment->writable && at < segment->file_size; at += table->word_size) {
			*module = segment->link_address + at;
			if (read_header(table, *module))
				return true;
		}
	}
	return false;
}

static size_t index_item_size(const struct go_table *table)
{
	return table->layout->has_pointers ? table->word_size : 4;
}

/* After the last function, the index has the end of the code. */
static uint64_t start_of(const struct go_table *table, size_t index)
{
	if (table->layout->has_pointers)
		return pointer_at(table->object,
				  table->functions_address + 2 * index * table->word_size);
	return table->code.start + cursor_item(table->functions, 2 * index, 4);
}

/*
 * Returns NULL, or what is wrong with the table. The checks bound the work of reading a damaged
 * table by the size of the code.
 */
static const char *read_bounds(struct go_table *table, uint64_t module)
{
	static const char damaged[] = "its .gopclntab is damaged";
	size_t count = table->function_count, code_size;

	table->code.start = module_word(table, module, MODULE_TEXT);
	table->function_data = module_word(table, module, table->layout->data_base_word);
	if (table->instruction_size == 0 ||
	    count >= cursor_left(&table->functions) / (2 * index_item_size(table)) ||
	    start_of(table, 0) != module_word(table, module, MODULE_CODE_START))
		return damaged;
	for (size_t i = 0; i < count; i++)
		if (start_of(table, i) > start_of(table, i + 1))
			return damaged;
	table->code.end = start_of(table, count);
	if (table->code.end != module_word(table, module, MODULE_CODE_END))
		return "its code is in several sections, which the linker has moved apart";
	object_bytes(table->object, table->code.start, &code_size);
	/* Some Go releases put the end of the code one byte past the segment. */
	return table->code.end - table->code.start > (uint64_t)code_size + 1 ? damaged : NULL;
}

bool object_has_go_sections(const struct object *object)
{
	return object_section(object, ".go.buildinfo") ||
	       object_section(object, ".note.go.buildid") || object_section(object, ".gopclntab");
}

static const char *explain_absence(const struct object *object)
{
	const GElf_Shdr *section = object_section(object, ".gopclntab");

	if (!section)
		section = object_section(object, ".data.rel.ro.gopclntab");

	uint64_t magic = cursor_item(object_contents(object, section), 0, 4);

	if (!section)
		return "it has no .gopclntab in the format of Go 1.16 or later";
	if (magic == MAGIC_OF_GO_1_2)
		return "its .gopclntab is from before Go 1.16, which is the oldest that is read";
	return layout_of(magic)
		       ? "its .gopclntab is damaged"
		       : "its .gopclntab has an unknown format, of a later Go or an obfuscator";
}

static void load(struct object *object, struct go_table *table)
{
	bool is_marked = object_has_go_sections(object);
	uint64_t module;

	*table = (struct go_table){.object = object, .word_size = object_word_size(object)};
	/* Without section headers, only the table itself shows that the file is Go's. */
	if (!is_marked && object->sections.count > 0)
		return;
	if (find_module(table, &module))
		table->problem = read_bounds(table, module);
	else if (is_marked)
		table->problem = explain_absence(object);
	if (table->problem)
		table->layout = NULL;
}

const struct go_table *go_table(struct object *object)
{
	struct go_table *table = &object->go.table;

	if (!table->sought && !object->debug_only)
		load(object, table);
	table->sought = true;
	return table->layout ? table : NULL;
}

/* ---- Functions ---- */

uint32_t go_stack_reserve(const struct go_table *table)
{
	return table->layout->stack_reserve;
}

bool go_function(const struct go_table *table, size_t index, struct go_function *out)
{
	size_t item_size = index_item_size(table);
	struct cursor record = table->functions;

	*out = (struct go_function){table,
				    .range = {start_of(table, index), start_of(table, index + 1)}};
	cursor_take(&record, cursor_item(table->functions, 2 * index + 1, item_size));
	cursor_take(&record, item_size); /* its start again */
	out->name = table_string(table->names, cursor_unsigned(&record, 4));
	out->argument_size = (uint32_t)cursor_unsigned(&record, 4);
	cursor_take(&record, 4); /* where a recovery resumes */
	for (size_t column = GO_FRAME_SIZE; column <= GO_LINE; column++)
		out->columns[column] = (uint32_t)cursor_unsigned(&record, 4);

	uint64_t column_count = cursor_unsigned(&record, 4);

	out->first_file = (uint32_t)cursor_unsigned(&record, 4);
	cursor_take(&record, table->layout->flags_gap);

	uint64_t flags = cursor_unsigned(&record, 1);

	cursor_take(&record, 1);
	out->data_count = (size_t)cursor_unsigned(&record, 1);
	out->columns[GO_INLINED_CALL] = (uint32_t)cursor_item(
		cursor_take_part(&record, column_count * 4), COLUMN_INLINED_CALL, 4);
	if (record.failed || !out->name)
		return false;
	/* Go 1.16 has no flags. */
	out->is_outermost = (flags & FLAG_OUTERMOST) || strcmp(out->name, "runtime.goexit") == 0;
	out->data_list = align_up(
		table->functions_address + (uint64_t)(record.at - table->functions.at), item_size);
	return true;
}

bool go_function_at(struct object *object, uint64_t link_address, struct go_function *out)
{
	const struct go_table *table = go_table(object);

	if (!table || !code_range_has(&table->code, link_address))
		return false;

	size_t low = 0, high = table->function_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_of(table, middle) <= link_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && go_function(table, low - 1, out);
}

struct go_run go_runs(const struct go_function *function, enum go_column column)
{
	uint64_t start = function->range.start;
	struct go_run run = {{start, start}, -1, function->table->runs, function};

	cursor_take(&run.rest, function->columns[column] ? function->columns[column] : SIZE_MAX);
	return run;
}

/*
 * A run is encoded as a change of value, with its sign in the lowest bit, and a length. A change of
 * 0 ends the column, except in the first run.
 */
bool go_run_next(struct go_run *run)
{
	const struct go_function *function = run->function;
	uint32_t change = (uint32_t)cursor_uleb128(&run->rest);
	uint64_t length =
		(uint64_t)(uint32_t)cursor_uleb128(&run->rest) * function->table->instruction_size;

	if ((change == 0 && run->range.end > function->range.start) || length == 0 ||
	    run->range.end >= function->range.end) {
		cursor_take(&run->rest, SIZE_MAX);
		return false;
	}
	run->value = (int32_t)((uint32_t)run->value + (change >> 1 ^ -(change & 1)));
	run->range = (struct code_range){run->range.end,
					 MIN(run->range.end + length, function->range.end)};
	return true;
}

bool go_run_seek(struct go_run *run, uint64_t link_address)
{
	while (run->range.end <= link_address)
		if (!go_run_next(run))
			return false;
	return true;
}

int32_t go_value_at(const struct go_function *function, enum go_column column,
		    uint64_t link_address)
{
	struct go_run run = go_runs(function, column);

	return go_run_seek(&run, link_address) ? run.value : -1;
}

const char *go_file(const struct go_function *function, int32_t number)
{
	const struct go_table *table = function->table;
	uint64_t index = (uint64_t)function->first_file + (uint32_t)number;

	if (number < 0 || index >= cursor_left(&table->file_numbers) / 4)
		return NULL;
	return table_string(table->files, cursor_item(table->file_numbers, index, 4));
}

static struct cursor function_data(const struct go_function *function, size_t number)
{
	const struct go_table *table = function->table;
	uint64_t slot = function->data_list + number * index_item_size(table);
	uint64_t offset = cursor_item(object_cursor_at(table->object, slot), 0, 4);

	if (number >= function->data_count ||
	    (!table->layout->has_pointers && offset == UINT32_MAX))
		return (struct cursor){.failed = true};
	return object_cursor_at(table->object, table->layout->has_pointers
						       ? pointer_at(table->object, slot)
						       : table->function_data + offset);
}

bool go_inlined_call(const struct go_function *function, int32_t number, const char **name,
		     uint64_t *call_address)
{
	const struct go_table *table = function->table;
	struct cursor call = function_data(function, DATA_INLINED_CALLS);

	if (number < 0)
		return false;
	cursor_take(&call, (size_t)number * table->layout->call_size + table->layout->call_name);
	*name = table_string(table->names, cursor_unsigned(&call, 4));
	*call_address = function->range.start + cursor_unsigned(&call, 4);
	return !call.failed && *name && code_range_has(&function->range, *call_address);
}

/*
 * An inlined call may have no code but that of the calls inlined into it. Those have higher
 * numbers, so every number up to the highest is tried.
 */
bool go_function_inlines(const struct go_function *function, const char *name)
{
	int32_t last = -1;
	const char *callee;
	uint64_t ignored;

	for (struct go_run run = go_runs(function, GO_INLINED_CALL); go_run_next(&run);)
		last = MAX(last, run.value);
	for (int32_t number = 0; number <= MIN(last, UINT16_MAX); number++) {
		if (!go_inlined_call(function, number, &callee, &ignored))
			break;
		if (strcmp(callee, name) == 0)
			return true;
	}
	return false;
}
