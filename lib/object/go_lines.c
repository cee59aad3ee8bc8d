#include "object/go_lines.h"

#include "object/debug_info.h"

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

/* Skips those that DWARF describes, which knows more. */
static bool next_function(struct object *object, size_t *index, struct go_function *out)
{
	const struct go_table *table = go_table(object);

	while (table && *index < table->function_count)
		if (go_function(table, (*index)++, out) && !unit_at(object, out->range.start))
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

/* A function starts again when it has grown its stack, but makes its frame only once. */
static uint64_t after_stack_check(const struct go_function *function, struct code_range opening)
{
	struct go_run frame = go_runs(function, GO_FRAME_SIZE);

	if (go_run_next(&frame) && frame.value == 0 && frame.range.end <= opening.end &&
	    go_run_next(&frame))
		return frame.range.start;
	return opening.start;
}

/* The first stretch of the line in the function itself, and in each inlined call. */
static bool add_places(const struct go_function *function, const struct source_line *wanted,
		       struct line_places *out)
{
	AUTO_MAP struct map found = {0};

	for (struct stretch at = stretches_of(function); stretch_next(&at);) {
		if ((uint32_t)at.line.value != wanted->line)
			continue;

		const char *path = go_file(function, at.file.value);
		uint64_t key = (uint64_t)(uint32_t)at.call.value << 32 | (uint32_t)at.file.value;
		struct code_place place = {at.range.start, .line = wanted->line};
		size_t earlier;

		if (!path || !wanted->matches(wanted->context, path))
			continue;
		if (map_get_index(&found, key, &earlier)) {
			out->items[earlier].is_scattered |=
				out->items[earlier].place.frame != function->range.start;
			continue;
		}
		if (place.link_address == function->range.start) {
			place.frame = function->range.start;
			place.link_address = after_stack_check(function, at.range);
			place.at_start = place.link_address == function->range.start;
		}
		if (!map_put_index(&found, key, out->count) ||
		    !vec_push(out, (struct line_place){place, path, false}))
			return false;
	}
	return true;
}

bool go_line_places(struct object *object, const struct source_line *wanted,
		    struct line_places *out)
{
	struct go_function function;

	for (size_t index = 0; next_function(object, &index, &function);)
		if (!add_places(&function, wanted, out))
			return false;
	return true;
}
