#include "sdt-trace/tracing/notes.h"

#define NOTES_SHOWN 5
#define MARKS_MAX 8 /* notes that are kept for one name */

struct marks {
	size_t count;
	size_t positions[MARKS_MAX];
};

/* Returns whether the mark was added: false for a repeat, or if there is no room. */
static bool add_mark(struct marks *marks, size_t position)
{
	for (size_t i = 0; i < marks->count; i++)
		if (marks->positions[i] == position)
			return false;
	if (marks->count == MARKS_MAX)
		return false;
	marks->positions[marks->count++] = position;
	return true;
}

/* A function's entries and its returns differ only before the colon. */
static void make_key(struct buffer *key, size_t index, const char *name)
{
	buffer_add(key, &index, sizeof(index));
	buffer_add_text(key, name + strcspn(name, ":"));
}

static size_t position_of(struct notes *notes, const char *site_name, const char *text)
{
	size_t *number =
		or_exit(bytes_map_obtain(&notes->positions, text, strlen(text), sizeof(*number)));

	if (!*number) {
		exit_unless(vec_push(&notes->all, (struct note){text, site_name, 0}));
		*number = notes->all.count;
	}
	return *number - 1;
}

void notes_add(struct notes *notes, size_t index, const char *row_name, const char *site_name,
	       const char *text)
{
	size_t position = position_of(notes, site_name, text);
	struct buffer key = {0};

	make_key(&key, index, row_name ?: "");

	struct marks *marks =
		or_exit(bytes_map_obtain(&notes->marks, key.items, key.count, sizeof(*marks)));

	notes->all.items[position].subjects += add_mark(marks, position);
	vec_free(&key);
}

void notes_tell(struct notes *notes, bool verbose)
{
	size_t untold = 0;

	for (; notes->told < notes->all.count; notes->told++) {
		const struct note *note = &notes->all.items[notes->told];

		if (!verbose && notes->told >= NOTES_SHOWN)
			untold++;
		else if (note->subjects > 1)
			report("note: %s and %zu more: %s", note->site_name, note->subjects - 1,
			       note->text);
		else
			report("note: %s: %s", note->site_name, note->text);
	}
	if (untold)
		report("%zu more note%s; -v shows each", untold, plural(untold));
}

static void take_marks(const struct notes *notes, size_t index, const char *name, struct marks *all)
{
	struct buffer key = {0};

	make_key(&key, index, name);

	const struct marks *marks = bytes_map_get(&notes->marks, key.items, key.count);

	for (size_t i = 0; marks && i < marks->count; i++)
		add_mark(all, marks->positions[i]);
	vec_free(&key);
}

const struct note *notes_next_of(const struct notes *notes, size_t index, const char *row_name,
				 size_t *position)
{
	size_t at = (*position)++;
	struct marks marks = {0};

	if (notes->all.count) {
		take_marks(notes, index, row_name, &marks);
		take_marks(notes, index, "", &marks);
	}
	return at < marks.count ? &notes->all.items[marks.positions[at]] : NULL;
}

void notes_free(struct notes *notes)
{
	vec_free(&notes->all);
	bytes_map_free(&notes->positions);
	bytes_map_free(&notes->marks);
}
