#include "lang/compile.h"

#include <stdio.h>

#include "arch/dialects.h"
#include "arch/register_names.h"
#include "base/text.h"
#include "dwarf/type_sequences.h"

/* The value of an expression so far. It is always extended to 64 bits, as its type says. */
struct value {
	struct ir *ir;
	ir_ref ref;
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

static bool is_go_string(const struct variable *variable)
{
	struct type_facts facts = type_facts(variable->type);
	struct sequence sequence;

	return variable->is_compound && !variable->is_array && variable->value.size == 16 &&
	       facts.name && !starts_with(facts.name, "basic_string") && !strchr(facts.name, '<') &&
	       type_sequence(NULL, &facts, &sequence) && sequence.is_go_string;
}

/* Within an expression, a string and an array are their address. */
static void start_at_variable(const struct variable *variable, struct value *value)
{
	const struct operand *operand = &variable->value;
	bool is_address = variable->is_array || is_go_string(variable);

	value->type = operand->type == SDTRACE_TYPE_STRING || is_address ? SDTRACE_TYPE_POINTER
									 : operand->type;
	value->lookup = variable->lookup;
	if (operand->unreadable[0])
		give_up(value, "%s", operand->unreadable);
	if (!is_address && (variable->is_compound || operand->size > sizeof(uint64_t)))
		give_up(value, "it is a struct or a wide number, and a field holds one value");
	if (value->unavailable[0])
		return;
	value->size = is_address ? sizeof(uint64_t) : (uint8_t)operand->size;
	value->ref =
		variable->is_array
			? variable_address(variable, value->ir)
			: ir_extend(value->ir, variable_read(variable, value->ir, 0, value->size),
				    value->size, value->type == SDTRACE_TYPE_SIGNED);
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
	value->ref = ir_fetch(value->ir, &fetch);
	for (size_t i = 0; i < fetch.step_count; i++)
		if (fetch.steps[i].op == FETCH_NARROW)
			value->size = fetch.steps[i].size;
}

/* Loads or narrows, to a value of this type and size. */
static void become(struct value *value, enum fetch_op op, enum sdtrace_type type, uint8_t size)
{
	value->ref = (op == FETCH_LOAD ? ir_load : ir_extend)(value->ir, value->ref, size,
							      type == SDTRACE_TYPE_SIGNED);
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
		value->ref = ir_offset(value->ir, value->ref, (int64_t)operation->amount);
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

static struct value constant(struct ir *ir, uint64_t number)
{
	return (struct value){
		.ir = ir,
		.ref = ir_constant(ir, number),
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
static size_t read_pointees(const struct expression *expression, struct type type, bool is_address,
			    struct value *value)
{
	size_t done = 0;

	for (; done < expression->operation_count &&
	       expression->operations[done].kind == OPERATION_READ;
	     done++) {
		struct type_facts pointer = type_facts(type);

		if (!type_is_pointer(&pointer) && pointer.kind != TYPE_ARRAY)
			break;
		type = type_target(&pointer);

		struct type_facts target = type_facts(type);

		if (target.kind == TYPE_VOID || target.kind == TYPE_ARRAY ||
		    type_has_members(&target) ||
		    (!type_is_pointer(&target) && is_read_through(expression, done, is_address)))
			break;
		if (type_is_scalar(&target))
			become(value, FETCH_LOAD,
			       type_is_pointer(&target)	   ? SDTRACE_TYPE_POINTER
			       : target.kind == TYPE_FLOAT ? SDTRACE_TYPE_FLOAT
			       : target.is_signed	   ? SDTRACE_TYPE_SIGNED
							   : SDTRACE_TYPE_UNSIGNED,
			       (uint8_t)target.size);
		else
			give_up(value, "no field can hold the type that it points to; read a part "
				       "with a cast, as in u64(*p)");
	}
	return done;
}

/* `is_address` is set for the first operand of str() and buf(). */
static struct value evaluate(struct ir *ir, const struct scope *scope,
			     const struct expression *expression, bool is_address)
{
	struct value value = constant(ir, 0);
	struct variable variable;
	size_t done = 0;

	if (look_up(scope, expression, &variable)) {
		start_at_variable(&variable, &value);
		done = read_pointees(expression, variable.type, is_address, &value);
	} else if (expression->source == SOURCE_REGISTER) {
		start_at_register(scope, expression->name, &value);
	} else {
		value = constant(ir, expression->number);
	}
	for (size_t i = done; i < expression->operation_count; i++)
		apply(scope, &expression->operations[i], &value);
	return value;
}

/* A field, or an operand of the filter. */
struct compiled {
	struct field_form form;
	enum name_lookup lookup;
};

/* `data_type` is 0 for a number, and `length` may be NULL. */
static struct compiled make_field(struct ir *ir, enum sdtrace_type data_type,
				  const struct value *value, const struct value *length)
{
	const char *reason =
		value->unavailable[0] || !length ? value->unavailable : length->unavailable;
	ir_ref ref = reason[0] ? ir_fail(ir, "%s", reason) : value->ref;

	if (data_type)
		ref = ir_text(ir, ref, length ? length->ref : IR_NONE,
			      (struct text_form){1, data_type == SDTRACE_TYPE_STRING,
						 length && length->type == SDTRACE_TYPE_SIGNED});
	return (struct compiled){
		{NULL, data_type ? data_type : value->type, data_type ? 0 : value->size, ref},
		length ? MAX(value->lookup, length->lookup) : value->lookup};
}

static struct value length_of(struct ir *ir, const struct variable *variable)
{
	struct value length = constant(ir, 0);

	length.ref = variable_read(variable, ir, sizeof(uint64_t), sizeof(uint64_t));
	length.type = SDTRACE_TYPE_SIGNED;
	return length;
}

/* Compiles a variable as its own type says, or as a string. */
static struct compiled compile_variable(struct ir *ir, const struct variable *variable,
					bool as_string)
{
	struct value value = constant(ir, 0), length = length_of(ir, variable);

	if (variable->is_array && !as_string)
		give_up(&value, "it is an array; read it with str(), buf() or *");
	start_at_variable(variable, &value);
	if (as_string)
		need_integer(&value, "an address");
	as_string |= variable->value.type == SDTRACE_TYPE_STRING || is_go_string(variable);
	return make_field(ir, as_string ? SDTRACE_TYPE_STRING : 0, &value,
			  is_go_string(variable) ? &length : NULL);
}

static struct compiled compile_field(struct ir *ir, const struct scope *scope,
				     const struct field_request *request)
{
	bool has_length = request->length.source != SOURCE_NONE;
	struct variable variable;

	if (!has_length && request->value.operation_count == 0 &&
	    look_up(scope, &request->value, &variable))
		return compile_variable(ir, &variable, request->data_type);

	struct value value = evaluate(ir, scope, &request->value, request->data_type);
	struct value length = evaluate(ir, scope, &request->length, false);

	if (request->data_type) {
		need_integer(&value, "an address");
		need_integer(&length, "a length");
	}
	return make_field(ir, request->data_type, &value, has_length ? &length : NULL);
}

/* Takes over `name`. */
static void add_field(struct ir *ir, char *name, struct compiled field)
{
	field.form.name = name;
	ir->out_of_memory |= !name;
	if (name)
		ir_add_field(ir, NO_FIELD, field.form);
	free(name);
}

static enum ir_kind kind_of(const struct field_form *form)
{
	if (form->type == SDTRACE_TYPE_FLOAT)
		return form->size == 2 ? IR_HALF : form->size == 4 ? IR_SINGLE : IR_DOUBLE;
	return form->type == SDTRACE_TYPE_SIGNED ? IR_SIGNED : IR_UNSIGNED;
}

static struct field_form operand_of(struct ir *ir, const struct probe_spec *probe,
				    const struct compiled *values,
				    const struct filter_operand *operand)
{
	const struct sdtrace_field *constant = &operand->constant;

	if (operand->kind != FILTER_CONSTANT)
		return values[operand->index +
			      (operand->kind == FILTER_LISTED ? 0 : probe->fields.count)]
			.form;
	return (struct field_form){NULL, constant->type, sizeof(uint64_t),
				   constant->type == SDTRACE_TYPE_STRING
					   ? ir_literal(ir, constant->value.data, constant->size)
					   : ir_constant(ir, constant->value.u64)};
}

static ir_ref compile_test(struct ir *ir, const struct filter_test *test, struct field_form left,
			   struct field_form right)
{
	bool is_text = left.type >= SDTRACE_TYPE_STRING;

	if (is_text != (right.type >= SDTRACE_TYPE_STRING))
		return ir_fail(ir, "a string is compared with a number");
	if (!is_text)
		return ir_compare(ir, test->holds_for, left.value, kind_of(&left), right.value,
				  kind_of(&right));
	return ir_select(ir, ir_match(ir, left.value, right.value, test->is_glob),
			 ir_constant(ir, !!(test->holds_for & ORDER_EQUAL)),
			 ir_constant(ir, !!(test->holds_for & ORDER_NONE)));
}

static void compile_filter(struct ir *ir, const struct probe_spec *probe,
			   const struct compiled *values)
{
	ir_ref from[FILTER_REJECT + 1] = {IR_NONE};

	from[FILTER_ACCEPT] = ir_constant(ir, true);
	from[FILTER_REJECT] = ir_constant(ir, false);
	for (size_t i = probe->filter->test_count; i-- > 0;) {
		const struct filter_test *test = &probe->filter->tests[i];
		ir_ref holds = compile_test(ir, test, operand_of(ir, probe, values, &test->left),
					    operand_of(ir, probe, values, &test->right));

		from[i] = ir_select(ir, holds, from[test->if_true], from[test->if_false]);
	}
	ir_set_filter(ir, from[0]);
}

/* Adds the listed fields and the filter to what is there, and makes the plan. */
static int finish(struct ir *ir, const struct scope *scope, const struct probe_spec *probe,
		  struct plan *out, struct error *err)
{
	struct compiled values[PLAN_MAX_FIELDS];
	size_t listed = probe->fields.count;

	for (size_t i = 0; i < listed + probe->filter_fields.count; i++) {
		const struct field_request *request =
			i < listed ? &probe->fields.items[i]
				   : &probe->filter_fields.items[i - listed];

		values[i] = compile_field(ir, scope, request);
		if (i < listed)
			add_field(ir, strdup(request->name), values[i]);

		AUTO_FREE char *reason =
			values[i].lookup ? strdup(ir_failure(ir, values[i].form.value)) : NULL;

		ir_note_lookup(ir, (uint16_t)i, values[i].lookup, reason);
	}
	if (probe->filter)
		compile_filter(ir, probe, values);
	*out = (struct plan){0};
	return plan_make(out, ir) ? 0 : fail_memory(err);
}

int compile_fields(const struct scope *scope, const struct probe_spec *probe, struct plan *out,
		   struct error *err)
{
	return finish(&(struct ir){0}, scope, probe, out, err);
}

int compile_all_arguments(const struct scope *scope, const struct probe_spec *probe, size_t count,
			  struct plan *out, struct error *err)
{
	struct ir ir = {0};

	for (size_t i = 0; i < count; i++) {
		struct variable argument;

		scope->argument(scope, i, &argument);
		add_field(&ir, format_new("arg%zu", i), compile_variable(&ir, &argument, false));
	}
	return finish(&ir, scope, probe, out, err);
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

int compile_variables(const struct scope *scope, const struct probe_spec *probe,
		      const struct variable *variables, size_t count, struct plan *out,
		      struct error *err)
{
	struct ir ir = {0};

	for (size_t i = 0; i < count; i++)
		add_field(&ir, key_of(variables, i), compile_variable(&ir, &variables[i], false));
	return finish(&ir, scope, probe, out, err);
}
