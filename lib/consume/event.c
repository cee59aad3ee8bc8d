#include "consume/event.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/shared.h"

static const char *const fault_texts[FAULT_COUNT] = {
	[FAULT_DIVISION] = "division by zero",
	[FAULT_CUT] = "a string is too long to be compared; raise the string size",
	[FAULT_NOT_SAVED] = "the value from the call's entry was not kept in the target",
	[FAULT_NO_ENTRY] = "the call's entry was not seen",
	[FAULT_NO_ERRNO] = "the thread has no errno of glibc or musl here",
	[FAULT_ELSEWHERE] = "it could not be had at this hit",
	[FAULT_MEMORY] = "the tracer ran out of memory",
};

static const char *explain_fault(struct lent_event *event, size_t index, struct ir_value value)
{
	const char *unreadable = event->site->fault_text;
	char *text = event->errors[index];

	if (value.fault == FAULT_LENGTH)
		snprintf(text, sizeof(event->errors[0]), "length %" PRId64 " is negative",
			 (int64_t)value.word);
	else if (value.fault == FAULT_ADDRESS)
		snprintf(text, sizeof(event->errors[0]), "address 0x%" PRIx64 " %s", value.word,
			 unreadable ? unreadable : "is not readable");
	else
		return value.fault == FAULT_STATED ? value.data : fault_texts[value.fault];
	return text;
}

/* Most values are just a capture. */
static struct ir_value value_of(struct lent_event *event, ir_ref ref)
{
	const struct ir_node *node = &event->evaluation.program->code.nodes[ref];

	return likely(node->capture && !(node->traits & TRAIT_USES_ENTRY))
		       ? event->captures[node->capture - 1]
		       : evaluate(&event->evaluation, ref);
}

static void fill_field(struct lent_event *event, size_t index)
{
	const struct site_program *program = event->evaluation.program;
	const struct field *field = &program->fields[index];
	struct sdtrace_field *out = &event->fields[index];

	event_describe(program, index, out);
	if (!field->value) {
		out->size = field->member_count;
		out->value.data = (const char *)&event->fields[field->first_member];
		return;
	}

	struct ir_value value = value_of(event, field->value);

	if (unlikely(value.fault)) {
		out->error = explain_fault(event, index, value);
		value = (struct ir_value){.data = ""};
	}
	out->value.u64 = value.word;
	if (field_is_data(field)) {
		out->value.data = value.data;
		out->size = value.word;
		out->truncated = value.is_cut;
	} else if (field->type == SDTRACE_TYPE_FLOAT) {
		out->value.f64 = float_of_bits(value.word, ir_float_kind(field->size));
	} else if (field->type >= SDTRACE_TYPE_STRUCT) {
		out->size = 0;
	} else if (field->label_count && !out->error) {
		out->label = field_label(program, field, value.word);
	}
}

int event_decode_any(struct lent_event *event, const struct session_site *site,
		     const uint64_t *payload, size_t size, size_t string_size)
{
	const struct plan *plan = &site->plan;
	const struct site_program *program = plan_program(plan);

	if (plan->stack.size &&
	    !payload_take_stack(&plan->stack, payload, &size, &event->stack.copy))
		return -EPROTO;
	event->stack.is_frameless = flow_is_frameless(&site->flow);
	event->plain_site = NULL;
	if (!vec_reserve(&event->data, size))
		return -ENOMEM;
	if (!payload_read(program, string_size, payload, size, (char *)event->data.items,
			  event->captures))
		return -EPROTO;
	if (unlikely(event->evaluation.texts.count))
		evaluation_free(&event->evaluation);
	event->site = site;
	event->evaluation.program = program;
	event->evaluation.string_size = string_size;
	event->evaluation.host = &event->host;
	event->host.captures = event->captures;
	event->host.pid = event->public.pid;
	event->host.tid = event->public.tid;
	for (size_t i = site->field_count - site->flow.own_fields; i < site->field_count; i++)
		fill_field(event, i);
	return 0;
}

struct entry_values *event_keep_entry_values(struct lent_event *event)
{
	const struct site_program *program = event->evaluation.program;
	struct ir_value values[IR_MAX_ENTRIES];
	size_t count = program->counts.entry_count, size = count * sizeof(*values), text_size = 0;

	event->host.entries = NULL;
	event->host.duration = NULL;
	for (size_t i = 0; i < count; i++)
		values[i] = (struct ir_value){.fault = FAULT_NO_ENTRY};
	for (size_t i = 0; i < program->counts.fields; i++)
		if (program->fields[i].role == FIELD_ENTRY_VALUE)
			values[program->fields[i].entry] =
				value_of(event, program->fields[i].value);
	for (size_t i = 0; i < count; i++)
		text_size += values[i].data && !values[i].fault ? values[i].word + 1 : 0;

	struct entry_values *kept = shared_new(sizeof(*kept) + size + text_size);

	if (!kept)
		return NULL;
	kept->count = count;

	char *text = mempcpy(kept->values, values, size);

	for (size_t i = 0; i < count; i++) {
		if (!values[i].data || values[i].fault)
			continue;
		kept->values[i].data = text;
		text = mempcpy(text, values[i].data, values[i].word + 1);
	}
	return kept;
}

enum verdict event_complete(struct lent_event *event, const struct entry_values *entry)
{
	const struct site_program *program = event->evaluation.program;

	event->host.entries =
		entry && entry->count == program->counts.entry_count ? entry->values : NULL;
	event->host.duration = event->public.has_duration ? &event->public.duration : NULL;
	if (program->counts.filter) {
		struct ir_value verdict = value_of(event, program->counts.filter);

		if (verdict.fault || !verdict.word)
			return verdict.fault ? VERDICT_UNKNOWN : VERDICT_NO;
	}
	for (size_t i = 0; i < program->counts.fields && program->fields[i].role <= FIELD_MEMBER;
	     i++)
		fill_field(event, i);
	return VERDICT_YES;
}

void event_free(struct lent_event *event)
{
	evaluation_free(&event->evaluation);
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

const struct sdtrace_field *sdtrace_field_member(const struct sdtrace_field *field, size_t index)
{
	if (!field || field->type < SDTRACE_TYPE_STRUCT || index >= field->size)
		return NULL;
	return (const struct sdtrace_field *)(const void *)field->value.data + index;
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
