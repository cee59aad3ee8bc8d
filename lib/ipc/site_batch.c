/*
 * A site is a mask of the words in which its struct differs from the last, those words, and then
 * what each pointer that has changed leads to. A program is sent once in a batch.
 */
#include "ipc/site_batch.h"

#include <assert.h>

#include "base/shared.h"

#define WORD sizeof(uint64_t)
#define SITE_WORDS (sizeof(struct site_spec) / WORD)
#define PARTS_SIZE (FLOW_MAX_PARTS * sizeof(struct code_range))

static_assert(SITE_WORDS <= 32, "a mask has a bit for each word of a site");

/* ---- Writing ---- */

static bool put_string(struct bytes *out, const char *string)
{
	return !string || bytes_append(out, string, strlen(string) + 1);
}

bool site_writer_start(struct site_writer *writer, const char *file)
{
	writer->data.count = 0;
	memset(&writer->last, 0, sizeof(writer->last));
	map_free(&writer->plans);
	return put_string(&writer->data, file);
}

static bool put_differences(struct bytes *out, const void *last, const void *site)
{
	uint64_t before[SITE_WORDS], now[SITE_WORDS];
	uint32_t mask = 0;
	size_t count = 0;

	memcpy(before, last, sizeof(before));
	memcpy(now, site, sizeof(now));
	for (size_t i = 0; i < SITE_WORDS; i++) {
		bool differs = now[i] != before[i];

		mask |= (uint32_t)differs << i;
		now[count] = now[i];
		count += differs;
	}
	return bytes_append(out, &mask, sizeof(mask)) && bytes_append(out, now, count * WORD);
}

static bool put_plan(struct site_writer *writer, const struct plan *plan)
{
	const struct site_program *program = plan->program;

	return !program || map_get(&writer->plans, (uintptr_t)program) ||
	       (map_put(&writer->plans, (uintptr_t)program, writer) &&
		bytes_append(&writer->data, &program->counts, program->counts.size));
}

bool site_writer_add(struct site_writer *writer, const struct site_spec *site)
{
	const struct site_spec *last = &writer->last;
	struct bytes *out = &writer->data;
	bool ok = put_differences(out, last, site) &&
		  (site->name == last->name || put_string(out, site->name)) &&
		  (site->function == last->function || put_string(out, site->function)) &&
		  put_string(out, site->refusal) && put_string(out, site->note) &&
		  (!site->flow.parts || bytes_append(out, site->flow.parts, PARTS_SIZE)) &&
		  put_plan(writer, &site->plan);

	memcpy(&writer->last, site, sizeof(*site));
	return ok;
}

void site_writer_free(struct site_writer *writer)
{
	vec_free(&writer->data);
	map_free(&writer->plans);
}

/* ---- Reading ---- */

struct site_reader site_reader_over(const void *data, size_t size, struct plan_set *known_plans)
{
	struct site_reader reader = {cursor_over(data, size, HOST_BIG_ENDIAN),
				     .known_plans = known_plans};

	reader.file = cursor_string(&reader.cursor);
	memset(&reader.sent, 0, sizeof(reader.sent));
	return reader;
}

static void get_bytes(struct site_reader *r, void *out, size_t size)
{
	const void *bytes = cursor_take(&r->cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

static char *get_string(struct site_reader *r, bool present, char *(*copy)(const char *))
{
	const char *text = present ? cursor_string(&r->cursor) : NULL;
	char *own = text ? copy(text) : NULL;

	r->out_of_memory |= text && !own;
	return own;
}

static void get_differences(struct site_reader *r)
{
	uint32_t mask;

	get_bytes(r, &mask, sizeof(mask));
	for (mask &= (uint32_t)((UINT64_C(1) << SITE_WORDS) - 1); mask; mask &= mask - 1)
		get_bytes(r, (char *)&r->sent + (size_t)__builtin_ctz(mask) * WORD, WORD);
}

static void replace_text(struct site_reader *r, const char **text, bool present)
{
	shared_drop(*text);
	*text = get_string(r, present, shared_text);
}

static struct code_range *get_parts(struct site_reader *r)
{
	struct code_range *parts = malloc(PARTS_SIZE);

	if (parts)
		get_bytes(r, parts, PARTS_SIZE);
	r->out_of_memory |= !parts;
	return parts;
}

/* Returns a program that `known_plans` holds, or NULL. A block begins with its size. */
static struct site_program *get_program(struct site_reader *r, const struct site_program *sent)
{
	struct cursor ahead = r->cursor;
	size_t size = cursor_unsigned(&ahead, sizeof(uint32_t));
	const void *block = cursor_take(&r->cursor, size);
	struct plan plan = {.program = block ? site_program_from_block(block, size) : NULL};
	struct site_program *program =
		plan.program && plan_share(&plan, r->known_plans) &&
				map_put(&r->plans, (uintptr_t)sent, plan.program)
			? plan.program
			: NULL;

	r->out_of_memory |= !program && !r->cursor.failed;
	plan_free(&plan);
	return program;
}

static struct plan get_plan(struct site_reader *r)
{
	struct plan plan = r->sent.plan;

	if (plan.program)
		plan.program = shared_hold(map_get(&r->plans, (uintptr_t)plan.program)
						   ?: get_program(r, plan.program));
	return plan;
}

int site_reader_next(struct site_reader *r, struct site_spec *out)
{
	const char *name = r->sent.name, *function = r->sent.function;

	if (!r->cursor.failed && !cursor_left(&r->cursor))
		return 0;
	get_differences(r);
	if (r->sent.name != name)
		replace_text(r, &r->name, r->sent.name);
	if (r->sent.function != function)
		replace_text(r, &r->function, r->sent.function);
	*out = r->sent;
	out->name = shared_hold(r->name);
	out->function = shared_hold(r->function);
	out->refusal = get_string(r, out->refusal, strdup);
	out->note = get_string(r, out->note, strdup);
	out->flow.parts = out->flow.parts ? get_parts(r) : NULL;
	out->plan = get_plan(r);
	if (!r->cursor.failed && !r->out_of_memory && out->name)
		return 1;
	site_free(out);
	return r->out_of_memory ? -ENOMEM : -EPROTO;
}

void site_reader_free(struct site_reader *reader)
{
	shared_drop(reader->name);
	shared_drop(reader->function);
	map_free(&reader->plans);
}
