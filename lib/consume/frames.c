#include "consume/frames.h"

#include "dwarf/inlines.h"
#include "dwarf/lines.h"
#include "elf/demangle.h"
#include "elf/symbols.h"

/* ---- Interning places and frames ---- */

static bool open_place(struct place *place)
{
	struct image *image = place->image;

	place->rule = unwind_rule_new(image ? image_object(image) : NULL, place->address,
				      place->is_return);
	if (!place->rule)
		return false;
	place->is_signal = unwind_rule_is_signal(place->rule);
	if (image && image->path) {
		place->next_open = image->open_places;
		image->open_places = place;
	}
	return true;
}

static struct place *get_place(struct frame_table *table, struct image *image, uint64_t address,
			       bool is_return)
{
	const uint64_t key[] = {(uintptr_t)image, address, is_return};
	struct place *place = bytes_map_obtain(&table->places, key, sizeof(key), sizeof(*place));

	if (!place || place->rule)
		return place;
	place->table = table;
	place->image = image;
	place->address = address;
	place->is_return = is_return;
	if (image)
		image->has_frames = true;
	if (image && !image->path)
		perf_map_open(&image->perf_map);
	return open_place(place) ? place : NULL;
}

const struct stack_frame *frame_table_get(struct frame_table *table,
					  const struct placement *placement,
					  uint64_t runtime_address, bool is_return)
{
	struct image *image = placement ? placement->image : NULL;
	uint64_t address = runtime_address - (placement ? placement->load_bias : 0);
	const uint64_t key[] = {(uintptr_t)image | is_return, runtime_address, address};
	struct stack_frame *frame = bytes_map_get(&table->frames, key, sizeof(key));

	if (frame)
		return frame->place->rule || open_place(frame->place) ? frame : NULL;

	struct place *place = get_place(table, image, address, is_return);
	const char *path = image ? image->path : NULL;

	frame = place ? bytes_map_add(&table->frames, key, sizeof(key), sizeof(*frame)) : NULL;
	if (!frame)
		return NULL;
	*frame = (struct stack_frame){{runtime_address, path, path ? address : 0}, place};
	return frame;
}

void frame_table_free(struct frame_table *table)
{
	struct place *place;

	bytes_map_each(place, &table->places) {
		free(place->rule);
		vec_free(&place->symbols);
	}
	bytes_map_free(&table->places);
	bytes_map_free(&table->frames);
	map_free_values(&table->strings);
}

/* ---- Symbols ---- */

/* A string is copied, since its file may be overwritten while the host still holds it. */
static const char *keep(struct frame_table *table, const char *text)
{
	return text ? map_intern(&table->strings, text) : NULL;
}

const char *frame_table_keep_name(struct frame_table *table, const char *name)
{
	if (!name)
		return NULL;

	struct span whole = name_split(name).whole;
	struct demangled demangled = {0};

	if (demangle(whole, &demangled) < 0)
		demangled.text = strndup(whole.text, whole.length);

	AUTO_FREE char *text = demangled.text;

	return keep(table, text);
}

/*
 * A return address stands for the call before it, unless the kernel made it for a signal's frame.
 */
static uint64_t address_meant(const struct place *place)
{
	return place->address - (place->is_return && !place->is_signal);
}

static void look_up_in_file(struct place *place, struct object *object)
{
	struct frame_table *table = place->table;
	uint64_t link_address = address_meant(place);
	AUTO_VEC struct inlined_calls calls = {0};
	struct sdtrace_symbol symbol = {0};
	struct symbol function;

	if (object_line_at(object, link_address, &symbol.source, &symbol.line))
		symbol.source = keep(table, symbol.source);
	if (!object_inlined_calls(object, link_address, &calls))
		return;
	/* These are kept for good, so they get no room to spare. */
	place->symbols.items = calloc(calls.count + 1, sizeof(symbol));
	if (!place->symbols.items)
		return;
	vec_each(call, &calls) {
		symbol.name = frame_table_keep_name(table, call->name);
		symbol.inlined = true;
		place->symbols.items[place->symbols.count++] = symbol;
		symbol = (struct sdtrace_symbol){.source = keep(table, call->source),
						 .line = call->line};
	}
	if (place->is_signal) {
		symbol.name = "[signal]";
	} else if (object_function_at(object, link_address, &function)) {
		symbol.name = frame_table_keep_name(table, function.name);
		symbol.offset = place->address - function.link_address;
	}
	place->symbols.items[place->symbols.count++] = symbol;
}

/* A miss is not remembered, since the program may name its code later. */
static void look_up_generated(struct place *place)
{
	uint64_t start;
	const char *name = perf_map_find(&place->image->perf_map, address_meant(place), &start);

	if (name && vec_reserve(&place->symbols, 1))
		place->symbols.items[place->symbols.count++] = (struct sdtrace_symbol){
			.name = keep(place->table, name), .offset = place->address - start};
}

static void look_up(struct place *place)
{
	struct object *object = image_object(place->image);

	if (object)
		look_up_in_file(place, object);
	else if (!place->image->path)
		look_up_generated(place);
}

void frames_close_files(struct images *images)
{
	for (struct image *image; (image = images_next_to_close(images));) {
		struct place *place = take_pointer(image->open_places);

		for (; place; place = place->next_open) {
			if (!place->symbols.count)
				look_up(place);
			free(take_pointer(place->rule));
		}
		images_close(images, image);
	}
}

const struct sdtrace_symbol *sdtrace_frame_symbol(const struct sdtrace_frame *frame, size_t index)
{
	static const struct sdtrace_symbol unknown;

	if (!frame)
		return NULL;

	struct place *place = ((const struct stack_frame *)frame)->place;

	if (!place->symbols.count && place->image && (index == 0 || place->image->path))
		look_up(place);
	if (index < place->symbols.count)
		return &place->symbols.items[index];
	return index == 0 ? &unknown : NULL;
}
