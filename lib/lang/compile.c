#include "lang/compile.h"

#include <stdio.h>

#include "arch/dialects.h"
#include "arch/register_names.h"
#include "base/text.h"

/* The value of an expression so far. It is always extended to 64 bits, as its type says. */
struct value {
	struct fetch fetch;
	enum sdtrace_type type;
	uint8_t size;
	enum name_lookup lookup;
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

/* Within an expression, a string and an array are their address. */
static void start_at_variable(const struct variable *variable, struct value *value)
{
	const struct operand *operand = &variable->value;

	value->type = operand->type == SDTRACE_TYPE_STRING ? SDTRACE_TYPE_POINTER : operand->type;
	value->lookup = variable->lookup;
	if (operand->unreadable[0]) {
		give_up(value, "%s", operand->unreadable);
		return;
	}
	value->fetch = operand->fetch;
	value->size = (uint8_t)operand->size;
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

static struct value constant(uint64_t number)
{
	return (struct value){
		.fetch = fetch_constant((int64_t)number),
		.type = SDTRACE_TYPE_UNSIGNED,
		.size = sizeof(uint64_t),
	};
}

/* False if the expression starts at something that has no type of its own. */
static bool look_up(const struct scope *scope, const struct expression *expression,
		    struct variable *out)
{
	switch (expression->source) {
	case SOURCE_ARGUMENT:
		scope->argument(scope, expression->number, out);
		return true;
	case SOURCE_RESULT:
		scope->result(scope, out);
		return true;
	case SOURCE_VARIABLE:
		scope->variable(scope, expression->name, out);
		return true;
	default:
		return false;
	}
}

_Static_assert(POINTEES_MAX >= EXPRESSION_MAX_OPERATIONS, "each * needs its type");

/* Whether the result of the operation at `index` is itself dereferenced later. */
static bool is_read_through(const struct expression *expression, size_t index, bool is_address)
{
	while (++index < expression->operation_count) {
		enum operation_kind kind = expression->operations[index].kind;

		if (kind != OPERATION_ADD)
			return kind == OPERATION_READ || kind == OPERATION_READ_TYPE;
	}
	return is_address;
}

/*
 * Applies the leading stars that DWARF has types for, and returns how many those are. An address is
 * always a whole word, so that `str(*cursor)` finds a pointer in a buffer of bytes.
 */
static size_t read_pointees(const struct expression *expression, const struct pointee *pointees,
			    bool is_address, struct value *value)
{
	size_t done = 0;

	for (; done < expression->operation_count &&
	       expression->operations[done].kind == OPERATION_READ;
	     done++) {
		struct pointee pointee = pointees[done];

		if (!pointee.type || (pointee.type != SDTRACE_TYPE_POINTER &&
				      is_read_through(expression, done, is_address)))
			break;
		if (pointee.size)
			become(value, FETCH_LOAD, pointee.type, pointee.size);
		else
			give_up(value, "no field can hold the type that it points to; read a part "
				       "with a cast, as in u64(*p)");
	}
	return done;
}

/* `is_address` is set for the first operand of str() and buf(). */
static struct value evaluate(const struct scope *scope, const struct expression *expression,
			     bool is_address)
{
	struct value value = constant(0);
	struct variable variable;
	size_t done = 0;

	if (look_up(scope, expression, &variable)) {
		start_at_variable(&variable, &value);
		done = read_pointees(expression, variable.pointees, is_address, &value);
	} else if (expression->source == SOURCE_REGISTER) {
		start_at_register(scope, expression->name, &value);
	} else {
		value = constant(expression->number);
	}
	for (size_t i = done; i < expression->operation_count; i++)
		apply(scope, &expression->operations[i], &value);
	return value;
}

/*
 * Takes over `name`. `data_type` is 0 for a number, and `length` may be NULL. Returns false if
 * memory ran out.
 */
static bool make_field(char *name, enum sdtrace_type data_type, const struct value *value,
		       const struct value *length, struct field *out)
{
	const char *reason =
		value->unavailable[0] || !length ? value->unavailable : length->unavailable;

	*out = (struct field){
		.name = name,
		.unavailable = reason[0] ? strdup(reason) : NULL,
		.type = data_type ? data_type : value->type,
		.lookup = (uint8_t)(length ? MAX(value->lookup, length->lookup) : value->lookup),
		.size = data_type ? 0 : value->size,
		.has_length = length,
		.length_signed = length && length->type == SDTRACE_TYPE_SIGNED,
		.value = reason[0] ? fetch_constant(0) : value->fetch,
		.length = reason[0] || !length ? fetch_constant(0) : length->fetch,
	};
	return out->name && (out->unavailable || !reason[0]);
}

static struct value length_of(const struct variable *variable)
{
	struct value length = constant(0);

	length.fetch = variable->length;
	length.type = SDTRACE_TYPE_SIGNED;
	return length;
}

/* Compiles a variable as its own type says, or as a string. Takes over `name`. */
static bool compile_variable(char *name, const struct variable *variable, bool as_string,
			     struct field *out)
{
	struct value value = constant(0), length = length_of(variable);

	if (variable->is_array && !as_string)
		give_up(&value, "it is an array; read it with str(), buf() or *");
	start_at_variable(variable, &value);
	if (as_string)
		need_integer(&value, "an address");
	as_string |= variable->value.type == SDTRACE_TYPE_STRING;
	return make_field(name, as_string ? SDTRACE_TYPE_STRING : 0, &value,
			  variable->has_length ? &length : NULL, out);
}

static bool compile_field(const struct scope *scope, const struct field_request *request,
			  struct field *out)
{
	bool has_length = request->length.source != SOURCE_NONE;
	struct variable variable;

	if (!has_length && request->value.operation_count == 0 &&
	    look_up(scope, &request->value, &variable))
		return compile_variable(strdup(request->name), &variable, request->data_type, out);

	struct value value = evaluate(scope, &request->value, request->data_type);
	struct value length = evaluate(scope, &request->length, false);

	if (request->data_type) {
		need_integer(&value, "an address");
		need_integer(&length, "a length");
	}
	return make_field(strdup(request->name), request->data_type, &value,
			  has_length ? &length : NULL, out);
}

static bool allocate(struct plan *plan, size_t count)
{
	*plan = (struct plan){.fields = count ? calloc(count, sizeof(*plan->fields)) : NULL};
	if (plan->fields)
		plan->field_count = (uint32_t)count;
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

int compile_all_arguments(const struct scope *scope, size_t count, struct plan *out,
			  struct error *err)
{
	if (!allocate(out, count))
		return fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		struct variable argument;

		scope->argument(scope, i, &argument);
		if (!compile_variable(format_new("arg%zu", i), &argument, false, &out->fields[i]))
			return fail_memory(err);
	}
	return 0;
}

/* C++ lets a parameter go without a name, and gives all the parameters of a pack the same name. */
static char *key_of(const struct variable *variables, size_t index)
{
	const char *name = variables[index].name;
	bool is_taken = !name;

	for (size_t i = 0; i < index && !is_taken; i++)
		is_taken = variables[i].name && !strcmp(variables[i].name, name);
	return is_taken ? format_new("%s#%zu", name ? name : "", index) : strdup(name);
}

int compile_variables(const struct variable *variables, size_t count, struct plan *out,
		      struct error *err)
{
	if (!allocate(out, count))
		return fail_memory(err);
	for (size_t i = 0; i < count; i++)
		if (!compile_variable(key_of(variables, i), &variables[i], false, &out->fields[i]))
			return fail_memory(err);
	return 0;
}
