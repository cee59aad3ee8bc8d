#include "probe/compile.h"

#include <stdio.h>

/* The value of an expression so far. It is always extended to 64 bits, as its type says. */
struct value {
	struct fetch fetch;
	enum sdtrace_type type;
	uint8_t size;
	char unavailable[200]; /* the first reason, or empty */
};

#define give_up(value, ...)                                                                        \
	do {                                                                                       \
		if (!(value)->unavailable[0])                                                      \
			snprintf((value)->unavailable, sizeof((value)->unavailable), __VA_ARGS__); \
	} while (0)

static uint8_t pointer_size(const struct scope *scope)
{
	return scope->facts->is_64_bit ? 8 : 4;
}

static void start_at_operand(const struct operand *operand, struct value *value)
{
	value->type = operand->type;
	if (operand->unreadable[0]) {
		give_up(value, "%s", operand->unreadable);
		return;
	}
	value->fetch = operand->fetch;
	value->size = (uint8_t)operand->size;
}

static void start_at_argument(const struct scope *scope, size_t index, struct value *value)
{
	size_t count = scope->argument_count;
	struct operand operand;

	if (index < count && scope->argument(scope, index, &operand))
		start_at_operand(&operand, value);
	else
		give_up(value, "there is no arg%zu: this site has %zu argument%s", index, count,
			count == 1 ? "" : "s");
}

static void start_at_register(const struct scope *scope, const char *name, struct value *value)
{
	const struct dialect *dialect = scope->facts->dialect;
	struct fetch fetch;

	if (!dialect || !dialect_register(dialect, name, &fetch)) {
		give_up(value, "%s has no register %%%s",
			dialect ? dialect_name(dialect) : "this architecture", name);
		return;
	}
	value->fetch = fetch;
	for (size_t i = 0; i < fetch.step_count; i++)
		if (fetch.steps[i].op == FETCH_NARROW)
			value->size = fetch.steps[i].size;
}

static void add_step(struct value *value, struct fetch_step step)
{
	if (!fetch_append(&value->fetch, step))
		give_up(value, "it takes more than %d steps to fetch", FETCH_MAX_STEPS);
}

/* Loads or narrows, to a value of this type and size. */
static void become(struct value *value, enum fetch_op op, enum sdtrace_type type, uint8_t size)
{
	add_step(value, (struct fetch_step){op, size, type == SDTRACE_TYPE_SIGNED, 0});
	value->type = type;
	value->size = size;
}

static void need_integer(struct value *value, const char *use)
{
	if (value->type == SDTRACE_TYPE_FLOAT)
		give_up(value, "the argument is a float here, and cannot be %s", use);
}

static void apply(const struct scope *scope, const struct operation *operation, struct value *value)
{
	switch (operation->kind) {
	case OPERATION_ADD:
		need_integer(value, "added to");
		add_step(value, (struct fetch_step){.op = FETCH_ADD,
						    .amount = (int64_t)operation->amount});
		value->size = sizeof(uint64_t);
		break;
	case OPERATION_READ:
		need_integer(value, "an address");
		become(value, FETCH_LOAD, SDTRACE_TYPE_UNSIGNED, pointer_size(scope));
		break;
	case OPERATION_READ_TYPE:
		need_integer(value, "an address");
		become(value, FETCH_LOAD, operation->type, operation->size);
		break;
	case OPERATION_CAST:
		if (operation->type != SDTRACE_TYPE_FLOAT || value->type != SDTRACE_TYPE_FLOAT)
			become(value, FETCH_NARROW, operation->type, operation->size);
		break;
	case OPERATION_HEX:
		if (value->type == SDTRACE_TYPE_SIGNED)
			become(value, FETCH_NARROW, SDTRACE_TYPE_UNSIGNED, value->size);
		value->type = SDTRACE_TYPE_POINTER;
		break;
	}
}

static struct value evaluate(const struct scope *scope, const struct expression *expression)
{
	struct value value = {
		.fetch = fetch_constant(0),
		.type = SDTRACE_TYPE_UNSIGNED,
		.size = sizeof(uint64_t),
	};
	struct operand operand;

	switch (expression->source) {
	case SOURCE_ARGUMENT:
		start_at_argument(scope, expression->number, &value);
		break;
	case SOURCE_REGISTER:
		start_at_register(scope, expression->name, &value);
		break;
	case SOURCE_RESULT:
		scope->result(scope, &operand);
		start_at_operand(&operand, &value);
		break;
	case SOURCE_VARIABLE:
		scope->variable(scope, expression->name, &operand);
		start_at_operand(&operand, &value);
		break;
	case SOURCE_NONE:
	case SOURCE_CONSTANT:
		value.fetch = fetch_constant((int64_t)expression->number);
		break;
	}
	for (size_t i = 0; i < expression->operation_count; i++)
		apply(scope, &expression->operations[i], &value);
	return value;
}

/* False if memory ran out. */
static bool compile_field(const struct scope *scope, const struct field_request *request,
			  struct field *out)
{
	struct value value = evaluate(scope, &request->value);
	struct value length = evaluate(scope, &request->length);

	if (request->data_type) {
		need_integer(&value, "an address");
		need_integer(&length, "a length");
	}

	const char *reason = value.unavailable[0] ? value.unavailable : length.unavailable;

	*out = (struct field){
		.name = strdup(request->name),
		.unavailable = reason[0] ? strdup(reason) : NULL,
		.type = request->data_type ? request->data_type : value.type,
		.size = request->data_type ? 0 : value.size,
		.has_length = request->length.source != SOURCE_NONE,
		.length_signed = length.type == SDTRACE_TYPE_SIGNED,
		.value = reason[0] ? fetch_constant(0) : value.fetch,
		.length = reason[0] ? fetch_constant(0) : length.fetch,
	};
	return out->name && (out->unavailable || !reason[0]);
}

static bool allocate(struct plan *plan, size_t count)
{
	*plan = (struct plan){.fields = count ? calloc(count, sizeof(*plan->fields)) : NULL};
	if (plan->fields)
		plan->field_count = count;
	return plan->field_count == count;
}

int compile_fields(const struct scope *scope, const struct field_requests *requests,
		   struct plan *out, struct error *err)
{
	if (!allocate(out, requests->count))
		return fail_memory(err);
	for (size_t i = 0; i < out->field_count; i++)
		if (!compile_field(scope, &requests->items[i], &out->fields[i]))
			return fail_memory(err);
	return 0;
}

int compile_all_arguments(const struct scope *scope, struct plan *out, struct error *err)
{
	if (!allocate(out, scope->argument_count))
		return fail_memory(err);
	for (size_t i = 0; i < out->field_count; i++) {
		char name[32];
		struct field_request request = {
			.name = name,
			.value = {.source = SOURCE_ARGUMENT, .number = i},
		};

		snprintf(name, sizeof(name), "arg%zu", i);
		if (!compile_field(scope, &request, &out->fields[i]))
			return fail_memory(err);
	}
	return 0;
}
