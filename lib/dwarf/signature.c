#include "dwarf/signature.h"

#include "base/text.h"
#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "dwarf/subprogram.h"
#include "dwarf/types.h"

#define MAX_VISITS 2000

struct writer {
	size_t visits;
	size_t depth;
	bool is_c; /* C, unlike C++, spells out "struct" */
};

/*
 * The next functions take over `inner`, the declarator so far, and return NULL if memory ran out.
 */
static char *declare(struct writer *writer, Dwarf_Die *holder, char *inner);

static char *prepend(const char *before, const char *name, char *inner)
{
	AUTO_FREE char *old = inner;

	return old ? format_new("%s%s%s%s", before, name, old[0] ? " " : "", old) : NULL;
}

/* Frees `text` and `more`. */
static char *join(char *text, const char *separator, char *more)
{
	AUTO_FREE char *first = text;
	AUTO_FREE char *second = more;

	return first && second ? format_new("%s%s%s", first, separator, second) : NULL;
}

static char *add_item(char *list, char *item)
{
	return join(list, list && list[0] ? ", " : "", item);
}

static char *enclose(char *text)
{
	AUTO_FREE char *old = text;

	return old ? format_new("(%s)", old) : NULL;
}

/* A suffix binds tighter than a pointer. */
static char *add_suffix(char *inner, char *suffix)
{
	return join(inner && (inner[0] == '*' || inner[0] == '&') ? enclose(inner) : inner, "",
		    suffix);
}

static char *finish_list(const struct writer *writer, char *list, bool is_variadic)
{
	if (is_variadic)
		list = add_item(list, strdup("..."));
	else if (list && !list[0] && writer->is_c)
		list = add_item(list, strdup("void"));
	return enclose(list);
}

static char *parameter_types(struct writer *writer, Dwarf_Die *type)
{
	char *list = strdup("");
	bool is_variadic = false;

	die_each_child(child, type) {
		is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
		if (dwarf_tag(&child) == DW_TAG_formal_parameter && writer->visits < MAX_VISITS)
			list = add_item(list, declare(writer, &child, strdup("")));
	}
	return finish_list(writer, list, is_variadic);
}

static char *dimensions(Dwarf_Die *type)
{
	char *text = strdup("");
	size_t rank = 0;

	die_each_child(range, type) {
		unsigned long long count = subrange_length(&range);

		if (rank++ < DIE_MAX_DEPTH)
			text = join(text, "", count ? format_new("[%llu]", count) : strdup("[]"));
	}
	return text;
}

static char *qualify(struct writer *writer, Dwarf_Die *type, const char *word, char *inner)
{
	Dwarf_Die target;

	if (die_type(type, &target) && dwarf_tag(&target) == DW_TAG_pointer_type)
		return declare(writer, type, prepend("", word, inner));
	return join(strdup(word), " ", declare(writer, type, inner));
}

static char *declare_type(struct writer *writer, Dwarf_Die *type, char *inner)
{
	const char *known = dwarf_diename(type), *name = known ? known : "{...}";

	switch (dwarf_tag(type)) {
	case DW_TAG_pointer_type:
		return declare(writer, type, join(strdup("*"), "", inner));
	case DW_TAG_ptr_to_member_type:
		return declare(writer, type, join(strdup("::*"), "", inner));
	case DW_TAG_reference_type:
		return declare(writer, type, join(strdup("&"), "", inner));
	case DW_TAG_rvalue_reference_type:
		return declare(writer, type, join(strdup("&&"), "", inner));
	case DW_TAG_const_type:
		return qualify(writer, type, "const", inner);
	case DW_TAG_volatile_type:
		return qualify(writer, type, "volatile", inner);
	case DW_TAG_atomic_type:
		return qualify(writer, type, "_Atomic", inner);
	case DW_TAG_restrict_type:
		return declare(writer, type, inner);
	case DW_TAG_array_type:
		return declare(writer, type, add_suffix(inner, dimensions(type)));
	case DW_TAG_subroutine_type:
		return declare(writer, type, add_suffix(inner, parameter_types(writer, type)));
	case DW_TAG_structure_type:
		return prepend(writer->is_c || !known ? "struct " : "", name, inner);
	case DW_TAG_union_type:
		return prepend(writer->is_c || !known ? "union " : "", name, inner);
	case DW_TAG_enumeration_type:
		return prepend(writer->is_c || !known ? "enum " : "", name, inner);
	default:
		return prepend("", name, inner);
	}
}

static char *declare(struct writer *writer, Dwarf_Die *holder, char *inner)
{
	Dwarf_Die type;

	if (!die_type(holder, &type))
		return prepend("", "void", inner);
	if (++writer->visits > MAX_VISITS || writer->depth == DIE_MAX_DEPTH)
		return prepend("", "?", inner);
	writer->depth++;

	char *text = declare_type(writer, &type, inner);

	writer->depth--;
	return text;
}

static char *c_signature(struct subprogram *subprogram)
{
	struct writer writer = {
		.is_c = language_is_c(die_language(&subprogram->die, subprogram->unit))};
	AUTO_VEC struct parameters parameters = {0};

	if (!parameters_collect(subprogram, &parameters))
		return NULL;

	char *list = strdup("");

	vec_each(parameter, &parameters) {
		const char *name = dwarf_diename(&parameter->declared);

		list = add_item(list,
				declare(&writer, &parameter->declared, strdup(name ? name : "")));
	}
	return declare(&writer, &subprogram->die,
		       finish_list(&writer, list, parameters.is_variadic));
}

/* Go's DWARF spells each type out in its name. */
static char *go_list(struct subprogram *subprogram, bool of_results)
{
	AUTO_VEC struct parameters values = {0};

	if (!(of_results ? results_collect : parameters_collect)(subprogram, &values))
		return NULL;

	char *list = strdup("");

	vec_each(value, &values) {
		Dwarf_Die type;
		const char *name = dwarf_diename(&value->declared);
		const char *type_name =
			die_type(&value->declared, &type) ? dwarf_diename(&type) : NULL;
		char *item = strdup(type_name ? type_name : "?");

		list = add_item(list, name && name[0] != '~' ? prepend("", name, item) : item);
	}
	return list;
}

static char *go_signature(struct subprogram *subprogram)
{
	char *results = go_list(subprogram, true);

	if (results && strchr(results, ' '))
		results = enclose(results);
	return join(enclose(go_list(subprogram, false)), results && results[0] ? " " : "", results);
}

char *subprogram_signature(struct subprogram *subprogram)
{
	return subprogram->unit->compiler == COMPILER_GO ? go_signature(subprogram)
							 : c_signature(subprogram);
}

char *object_function_signature(struct object *object, uint64_t link_address)
{
	struct subprogram *subprogram = subprogram_described(object, link_address);

	return subprogram ? subprogram_signature(subprogram) : NULL;
}
