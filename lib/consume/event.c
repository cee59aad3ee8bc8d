#include "consume/event.h"

#include <inttypes.h>
#include <stdio.h>

#include "ir/payload.h"

/* The payload is shared with the target, so each word is read once. */
struct words {
	const volatile uint64_t *at;
	size_t left;
};

static bool take(struct words *words, uint64_t *out)
{
	if (unlikely(words->left == 0))
		return false;
	words->left--;
	*out = *words->at++;
	return true;
}

static double half_value(uint16_t bits)
{
	unsigned int exponent = bits >> 10 & 31, fraction = bits & 1023;
	double magnitude;

	if (exponent == 31)
		magnitude = fraction ? __builtin_nan("") : __builtin_inf();
	else if (exponent == 0)
		magnitude = fraction * 0x1p-24;
	else
		magnitude = (1024 + fraction) * 0x1p-25 * (1U << exponent);
	return bits >> 15 ? -magnitude : magnitude;
}

static double float_value(uint64_t bits, size_t size)
{
	uint32_t low = (uint32_t)bits;
	double wide;
	float narrow;

	memcpy(&wide, &bits, sizeof(wide));
	memcpy(&narrow, &low, sizeof(narrow));
	if (size == 2)
		return half_value((uint16_t)bits);
	return size == 4 ? narrow : wide;
}

static bool take_data(struct lent_event *event, struct words *words, uint64_t count,
		      size_t string_size, struct sdtrace_field *out)
{
	if (count > words->left * 8)
		return false;

	char *copy = (char *)event->data.items + event->data.count;
	size_t used = align_up(count, 8) / 8;

	out->size = MIN(count, string_size);
	out->truncated = count > string_size;
	out->value.data = copy;
	memcpy(copy, (const void *)words->at, out->size);
	copy[out->size] = 0;
	event->data.count += out->size + 1;
	words->at += used;
	words->left -= used;
	return true;
}

static void explain_fault(struct lent_event *event, size_t index, bool is_length, uint64_t word,
			  const char *fault_text)
{
	char *text = event->errors[index];

	if (is_length)
		snprintf(text, sizeof(event->errors[0]), "length %" PRId64 " is negative",
			 (int64_t)word);
	else
		snprintf(text, sizeof(event->errors[0]), "address 0x%" PRIx64 " %s", word,
			 fault_text ? fault_text : "is not readable");
	event->fields[index].error = text;
}

int event_decode_any(struct lent_event *event, const struct session_site *site,
		     const uint64_t *payload, size_t size, size_t string_size)
{
	const struct plan *plan = &site->plan;

	if (plan->stack.size &&
	    !payload_take_stack(&plan->stack, payload, &size, &event->stack.copy))
		return -EPROTO;

	struct words words = {payload, size / 8};
	uint64_t faults = 0, word;

	event->plain_site = NULL;
	if (site->has_faults) {
		event->data.count = 0;
		if (!vec_reserve(&event->data, size))
			return -ENOMEM;
		if (!take(&words, &faults))
			return -EPROTO;
	}
	for (size_t i = 0; i < plan->field_count; i++) {
		const struct field *field = &plan->fields[i];
		struct sdtrace_field *out = &event->fields[i];
		bool bad_length = faults >> (PAYLOAD_NEGATIVE_LENGTH_SHIFT + i) & 1;

		event_describe(field, out);
		out->value.u64 = 0;
		if (field_is_data(field)) {
			out->size = 0;
			out->value.data = "";
		}
		if (unlikely(field->unavailable))
			continue;
		if (!take(&words, &word))
			return -EPROTO;
		if (unlikely(bad_length || faults >> i & 1))
			explain_fault(event, i, bad_length, word, site->fault_text);
		else if (field->type == SDTRACE_TYPE_FLOAT)
			out->value.f64 = float_value(word, field->size);
		else if (!field_is_data(field))
			out->value.u64 = word;
		else if (!take_data(event, &words, word, string_size, out))
			return -EPROTO;
	}
	return words.left ? -EPROTO : 0;
}

void event_free(struct lent_event *event)
{
	vec_free(&event->data);
	vec_free(&event->stack.frames);
	free(event->text);
}

static const struct sdtrace_field *field_at(const struct sdtrace_event *event, size_t index)
{
	if (!event || index >= event->field_count)
		return NULL;
	return &((const struct lent_event *)event)->fields[index];
}

const struct sdtrace_field *sdtrace_event_field(const struct sdtrace_event *event, size_t index)
{
	return field_at(event, index);
}

const struct sdtrace_field *sdtrace_event_find(const struct sdtrace_event *event, const char *name)
{
	const struct sdtrace_field *field;

	for (size_t i = 0; name && (field = field_at(event, i)); i++)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

const char *sdtrace_event_string(const struct sdtrace_event *event, size_t index)
{
	const struct sdtrace_field *field = field_at(event, index);

	return field && field->type == SDTRACE_TYPE_STRING ? field->value.data : "";
}

int64_t sdtrace_event_int(const struct sdtrace_event *event, size_t index)
{
	const struct sdtrace_field *field = field_at(event, index);

	return field && field->type <= SDTRACE_TYPE_POINTER ? field->value.i64 : 0;
}

double sdtrace_event_float(const struct sdtrace_event *event, size_t index)
{
	const struct sdtrace_field *field = field_at(event, index);

	return field && field->type == SDTRACE_TYPE_FLOAT ? field->value.f64 : 0;
}

const struct sdtrace_frame *sdtrace_event_frame(const struct sdtrace_event *event, size_t index)
{
	if (!event || index >= event->frame_count)
		return NULL;
	return &((const struct lent_event *)event)->stack.frames.items[index]->public;
}
