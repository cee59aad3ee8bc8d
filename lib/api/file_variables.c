#include "api/file_variables.h"

#include "base/text.h"
#include "dwarf/parameters.h"
#include "dwarf/type_index.h"
#include "dwarf/type_members.h"
#include "dwarf/type_sequences.h"
#include "elf/go.h"

struct lister {
	struct object *object;
	struct listed_variables *list;
	bool is_go;
	bool failed;

	/* The variable whose members are being listed. */
	const struct variable *variable;
	size_t position;
	struct type_facts holder;
	bool is_pointer;
	const char *separator;
};

static void variable_free(const struct sdtrace_variable *variable)
{
	free((char *)variable->name);
	free((char *)variable->type);
	free((char *)variable->error);
}

/* Takes over `item.name`, and copies `error`. */
static bool add(struct lister *lister, struct sdtrace_variable item, const char *type,
		const char *error)
{
	item.type = strdup(type);
	item.error = error ? strdup(error) : NULL;
	if (item.name && item.type && (item.error || !error) && vec_push(lister->list, item))
		return true;
	variable_free(&item);
	lister->failed = true;
	return false;
}

/* A struct in registers may have lost some of its members. */
static const char *try_member(const struct lister *lister, const char *name, struct ir *ir)
{
	const struct sdtrace_variable *owner = &lister->list->items[lister->position];
	const struct variable *variable = lister->variable;
	struct member_path path;
	uint64_t offset = 0;

	if (owner->error)
		return owner->error;
	if (type_find_member(lister->object, &lister->holder, name, &path) != MEMBER_IS_FOUND)
		return "several members have this name; name its base class or its variant too";
	if (lister->is_pointer || !ir_failure(ir, variable_address(variable, ir)))
		return NULL;
	for (size_t i = 0; i < path.count; i++) {
		struct type_facts step = type_facts(path.steps[i].type);

		offset += path.steps[i].offset;
		if (type_is_pointer(&step))
			break;
	}
	return offset < variable->value.size
		       ? ir_failure(ir, variable_read(variable, ir, offset, 1))
		       : NULL;
}

static bool add_member(void *context, const struct member *member)
{
	struct lister *lister = context;
	struct sdtrace_variable *owner = &lister->list->items[lister->position];
	AUTO_IR struct ir ir = {0};

	if (owner->member_count == LISTED_MEMBERS_MAX) {
		owner->members_omitted++;
		return true;
	}
	owner->member_count++;

	struct sdtrace_variable item = {
		.name = format_new("%s%s%s", owner->name, lister->separator, member->name),
		.size = type_facts(member->type).size,
		.is_result = owner->is_result,
		.is_member = true,
	};

	return add(lister, item, type_name(member->type).text,
		   try_member(lister, member->name, &ir));
}

/* A string is shown as its text, so its members would only be in the way. */
static void add_members(struct lister *lister, const struct variable *variable)
{
	struct type_facts own = type_facts(variable->type);
	struct sequence sequence;

	lister->variable = variable;
	lister->position = lister->list->count - 1;
	lister->is_pointer = type_is_pointer(&own);
	lister->separator =
		lister->is_pointer && !lister->is_go && !type_is_borrowed(&own) ? "->" : ".";
	lister->holder = lister->is_pointer ? type_facts(type_target(&own)) : own;
	if (!type_has_members(&lister->holder) ||
	    (type_sequence(lister->object, &lister->holder, &sequence) && sequence.is_text) ||
	    type_complete(lister->object, &lister->holder) != TYPE_IS_COMPLETE)
		return;
	type_each_named_member(lister->object, &lister->holder, add_member, lister);
}

/* Only reading a variable shows whether any caller tells its value. */
static const char *try_variable(const struct variable *variable, struct ir *ir)
{
	const char *problem = NULL;

	for (size_t at = 0; at < MIN(MAX(variable->value.size, 1), LAYOUT_MAX_SIZE); at++)
		if (!(problem = ir_failure(ir, variable_read(variable, ir, at, 1))))
			break;
	return problem;
}

/* Takes over `name`. */
static void add_variable(struct lister *lister, char *name, const struct variable *variable,
			 bool is_result)
{
	const struct operand *value = &variable->value;
	struct sdtrace_variable item = {.name = name, .size = value->size, .is_result = is_result};
	AUTO_IR struct ir ir = {0};
	/* A float that is passed as a double has no type of its own. */
	bool is_promoted = !type_is_known(variable->type) && value->type == SDTRACE_TYPE_FLOAT;

	if (add(lister, item, is_promoted ? "double" : type_name(variable->type).text,
		try_variable(variable, &ir)) &&
	    name[0] != '#')
		add_members(lister, variable);
}

bool variables_list(struct object *object, uint64_t function, struct listed_variables *out)
{
	struct lister lister = {
		.object = object, .list = out, .is_go = object_has_go_convention(object, function)};
	AUTO_VEC struct variables parameters = {0};
	struct variable result;

	if (!object_parameters(object, function, &parameters))
		return false;
	for (size_t i = 0; i < parameters.count && !lister.failed; i++) {
		const struct variable *parameter = &parameters.items[i];

		add_variable(&lister,
			     parameter->name ? strdup(parameter->name) : format_new("#%zu", i),
			     parameter, false);
	}
	for (size_t i = 0; !lister.failed && object_result(object, function, i, &result) &&
			   type_is_known(result.type);
	     i++)
		add_variable(&lister, i ? format_new("retval%zu", i) : strdup("retval"), &result,
			     true);
	return !lister.failed;
}

void listed_variables_free(struct listed_variables *list)
{
	vec_each(variable, list)
		variable_free(variable);
	vec_free(list);
}
