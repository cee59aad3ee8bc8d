#include "dwarf/go_lines.h"

#include "arch/code.h"
#include "arch/conventions.h"
#include "dwarf/debug_info.h"
#include "dwarf/internal.h"
#include "elf/go_table.h"
#include "elf/object.h"

static bool find_line(const struct go_function *function, uint64_t link_address,
		      const char **source, uint32_t *line)
{
	const char *file = go_file(function, go_value_at(function, GO_FILE, link_address));
	int32_t number = go_value_at(function, GO_LINE, link_address);

	if (!file || number <= 0)
		return false;
	*source = file;
	*line = (uint32_t)number;
	return true;
}

bool go_line_at(struct object *object, uint64_t link_address, const char **source, uint32_t *line)
{
	struct go_function function;

	return go_function_at(object, link_address, &function) &&
	       find_line(&function, link_address, source, line);
}

bool go_inlined_calls(struct object *object, uint64_t link_address, struct inlined_calls *out)
{
	struct go_function function;

	if (!go_function_at(object, link_address, &function))
		return true;
	for (size_t depth = 0; depth < DIE_MAX_DEPTH; depth++) {
		int32_t number = go_value_at(&function, GO_INLINED_CALL, link_address);
		struct inlined_call call = {0};

		if (!go_inlined_call(&function, number, &call.name, &link_address))
			break;
		find_line(&function, link_address, &call.source, &call.line);
		if (!vec_push(out, call))
			return false;
	}
	return true;
}

/* ---- All of a function's lines ---- */

/* Instructions of one line, in one inlined call or in none. */
struct stretch {
	struct code_range range;
	struct go_run file, line, call;
};

static struct stretch stretches_of(const struct go_function *function)
{
	return (struct stretch){{function->range.start, function->range.start},
				go_runs(function, GO_FILE),
				go_runs(function, GO_LINE),
				go_runs(function, GO_INLINED_CALL)};
}

static bool stretch_next(struct stretch *stretch)
{
	uint64_t start = stretch->range.end;

	if (!go_run_seek(&stretch->file, start) || !go_run_seek(&stretch->line, start))
		return false;
	stretch->range =
		(struct code_range){start, MIN(stretch->file.range.end, stretch->line.range.end)};
	if (go_run_seek(&stretch->call, start))
		stretch->range.end = MIN(stretch->range.end, stretch->call.range.end);
	return true;
}

/* Steps to the next function that DWARF does not describe. DWARF tells more than Go's table. */
static bool next_function(struct object *object, size_t *index, struct go_function *out)
{
	const struct go_table *table = go_table(object);

	while (table && *index < table->function_count)
		if (go_function(table, (*index)++, out) && !unit_at(object, out->range.start))
			return true;
	return false;
}

bool object_go_table_covers(struct object *object, uint64_t link_address)
{
	struct go_function function;

	return go_function_at(object, link_address, &function) && function.columns[GO_LINE];
}

bool object_go_table_inlines(struct object *object, const char *name)
{
	struct go_function function;

	for (size_t index = 0; next_function(object, &index, &function);)
		if (go_function_inlines(&function, name))
			return true;
	return false;
}

void go_each_statement(struct object *object,
		       void (*visit)(void *context, const char *path, uint32_t line), void *context)
{
	struct go_function function;

	for (size_t index = 0; next_function(object, &index, &function);) {
		for (struct stretch at = stretches_of(&function); stretch_next(&at);) {
			const char *path = go_file(&function, at.file.value);

			if (path && at.line.value > 0)
				visit(context, path, (uint32_t)at.line.value);
		}
	}
}

/*
 * A Go function restarts after growing its stack, so the opening instructions can run twice. The
 * code after the frame is made runs once.
 */
static uint64_t after_stack_check(const struct go_function *function, struct code_range opening)
{
	struct go_run frame = go_runs(function, GO_FRAME_SIZE);

	if (go_run_next(&frame) && frame.value == 0 && frame.range.end <= opening.end &&
	    go_run_next(&frame))
		return frame.range.start;
	return opening.start;
}

/* ---- The places of one line ---- */

struct finder {
	struct object *object;
	const struct source_line *wanted;
	struct line_places *out;
	struct decoder *decoder; /* NULL for a foreign architecture */
};

static bool is_register_or_stack(const struct move_end *end, const struct convention *convention)
{
	return end->is_memory ? end->number == convention->stack_pointer
			      : end->number != FETCH_NO_REGISTER;
}

/*
 * The register allocator's copies and reloads carry the line that uses the value, but can lie
 * anywhere, so they do not show where that line starts.
 */
static bool only_shuffles(const struct finder *finder, struct code_range range)
{
	const struct object_facts *facts = &finder->object->facts;
	const struct convention *convention =
		convention_for(facts->machine, facts->is_64_bit, true);
	struct instruction next;
	struct move move;
	size_t size;

	for (uint64_t at = range.start; at < range.end; at += next.length) {
		const uint8_t *code = object_bytes(finder->object, at, &size);

		if (!finder->decoder || !code || !decode(finder->decoder, code, size, at, &next))
			return false;
		if (next.kind == INSTRUCTION_NOP || next.kind == INSTRUCTION_JUMP)
			continue;
		decode_move(finder->decoder, &next, &move);
		if (!is_register_or_stack(&move.from, convention) ||
		    !is_register_or_stack(&move.to, convention))
			return false;
	}
	return true;
}

/* Where a line has its place in the function itself, or in one inlined call. */
struct choice {
	size_t index; /* among the places, plus one */
	bool is_settled;
	bool is_opening;
};

static bool offer(struct finder *finder, const struct go_function *function,
		  const struct stretch *at, const char *path, struct choice *choice)
{
	struct line_places *out = finder->out;

	if (choice->is_opening)
		return true;
	if (choice->index) {
		out->items[choice->index - 1].is_scattered = true;
	} else {
		if (!vec_push(out,
			      (struct line_place){{at->range.start, .line = finder->wanted->line},
						  path,
						  false}))
			return false;
		choice->index = out->count;
	}

	struct code_place *place = &out->items[choice->index - 1].place;

	if (at->range.start == function->range.start) {
		choice->is_opening = true;
		place->link_address = after_stack_check(function, at->range);
		place->at_start = place->link_address == function->range.start;
	} else if (!choice->is_settled && !only_shuffles(finder, at->range)) {
		choice->is_settled = true;
		place->link_address = at->range.start;
	}
	return true;
}

static bool has_line(const struct go_function *function, uint32_t line)
{
	for (struct go_run run = go_runs(function, GO_LINE); go_run_next(&run);)
		if ((uint32_t)run.value == line)
			return true;
	return false;
}

/* Go's table marks no statements, so a statement is taken to start at its first real work. */
static bool add_places(struct finder *finder, const struct go_function *function)
{
	const struct source_line *wanted = finder->wanted;
	struct map choices = {0};
	bool is_sound = true;

	for (struct stretch at = stretches_of(function); is_sound && stretch_next(&at);) {
		const char *path = (uint32_t)at.line.value == wanted->line
					   ? go_file(function, at.file.value)
					   : NULL;

		if (!path || !wanted->matches(wanted->context, path))
			continue;

		uint64_t key = (uint64_t)(uint32_t)at.call.value << 32 | (uint32_t)at.file.value;
		struct choice *choice = map_obtain(&choices, key, sizeof(*choice));

		is_sound = choice && offer(finder, function, &at, path, choice);
	}
	map_free_values(&choices);
	return is_sound;
}

bool go_line_places(struct object *object, const struct source_line *wanted,
		    struct line_places *out)
{
	struct finder finder = {object, wanted, out, NULL};
	struct go_function function;

	for (size_t index = 0; next_function(object, &index, &function);) {
		if (!has_line(&function, wanted->line))
			continue;
		finder.decoder = object->debug_info ? debug_decoder(object) : NULL;
		if (!add_places(&finder, &function))
			return false;
	}
	return true;
}
