#include "lang/advice.h"

#include <stdio.h>

#include "lang/glob.h"

#define DEBUG_FILES                                                                             \
	"install the debug package (PACKAGE-dbgsym on Debian), or say where the debug file is " \
	"with --debug-dir or DEBUGINFOD_URLS"

struct value advise_on_type(struct lowering *lowering, const struct value *value, const char *parts)
{
	struct ir *ir = lowering->ir;

	if (type_is_known(value->facts.type))
		return value_mistake(
			NAME_NOT_FOUND,
			ir_fail(ir, "its type, %s, has no %s%s", type_name(value->facts.type).text,
				parts,
				type_is_pointer(&value->facts) &&
						value_target(value).kind == TYPE_VOID
					? "; read at an offset instead, as in u32(*(p + 8))"
					: ""));
	if (type_is_known(value->target.type))
		return value_mistake(NAME_NOT_FOUND,
				     ir_fail(ir, "what it points to, %s, has no %s",
					     type_name(value->target.type).text, parts));
	if (value->holding != HELD_IN_VARIABLE)
		return value_mistake(
			NAME_NOT_FOUND,
			ir_fail(ir,
				"a value that is computed or read by offset has no %s; write "
				"p[1].m in place of (p + 8)->m, or go on by offset, as in "
				"u32(*(p + 8))",
				parts));
	if (lowering->scope->is_marker && !value->variable->name)
		return value_mistake(
			NAME_NOT_FOUND,
			ir_fail(ir,
				"a marker's argument has no type, and so no %s; read at an offset "
				"instead, as in u32(*(arg0 + 8))",
				parts));
	return value_mistake(NAME_NOT_DESCRIBED,
			     ir_fail(ir,
				     "no DWARF gives this value a type, so it has no %s; build "
				     "with -g, " DEBUG_FILES
				     ", or read at an offset, as in u32(*(arg0 + 8))",
				     parts));
}

struct value advise_on_declaration(struct lowering *lowering, const struct type_facts *facts,
				   enum type_completion completion)
{
	struct type_name name = type_name(facts->type);
	struct ir *ir = lowering->ir;

	if (!lowering->may_search)
		return value_lost(ir_fail(
			ir,
			"this unit only declares %s; list the field to have the others searched",
			name.text));
	if (completion == TYPE_IS_AMBIGUOUS)
		return value_mistake(
			NAME_NOT_FOUND,
			ir_fail(ir,
				"this unit only declares %s, and others define it in "
				"different ways; read at an offset, as in u32(*(p + 8))",
				name.text));
	return value_mistake(
		NAME_NOT_DESCRIBED,
		ir_fail(ir,
			"this file's DWARF only declares %s; build the code that defines it "
			"with -g, and with -fstandalone-debug for clang or "
			"-femit-class-debug-always for gcc. If it is a library's, "
			"probe that library, and " DEBUG_FILES,
			name.text));
}

/* ---- Lists of names ---- */

struct name_list {
	struct glob wanted;
	char text[280];
	size_t left_out;
	const char *nearest;
	size_t distance;
};

static void list_name(struct name_list *list, const char *name)
{
	size_t used = strlen(list->text), distance = glob_distance(&list->wanted, name);

	if (!list->nearest || distance < list->distance) {
		list->nearest = name;
		list->distance = distance;
	}
	if (list->left_out || used + strlen(name) + sizeof(", ") > sizeof(list->text))
		list->left_out++;
	else
		snprintf(list->text + used, sizeof(list->text) - used, "%s%s", used ? ", " : "",
			 name);
}

static bool list_member(void *context, const struct member *member)
{
	list_name(context, member->name);
	return true;
}

static bool list_enumerator(void *context, const char *name, uint64_t value)
{
	(void)value;
	list_name(context, name);
	return true;
}

/* A list that is cut may lack just the name that was meant. */
static struct value offer(struct ir *ir, const struct type_facts *facts, const char *what,
			  const struct name_list *list)
{
	char rest[100] = "";

	if (list->left_out)
		snprintf(rest, sizeof(rest), " and %zu more; the nearest is %.50s", list->left_out,
			 list->nearest);
	return value_mistake(NAME_NOT_FOUND,
			     ir_fail(ir, "%.70s has no %s '%.40s'; it has %s%s",
				     facts->name ?: type_name(facts->type).text, what,
				     list->wanted.text, list->nearest ? list->text : "none", rest));
}

struct value advise_on_member(struct lowering *lowering, const struct type_facts *facts,
			      const char *name, enum member_search search,
			      const struct member_path *path)
{
	struct name_list list = {.wanted = {(char *)name, true}};

	if (search == MEMBER_IS_AMBIGUOUS)
		return value_mistake(
			NAME_NOT_FOUND,
			ir_fail(lowering->ir,
				"%s has several members called '%s'; say which, as in .%.60s.%s",
				type_name(facts->type).text, name, path->steps[0].name, name));
	type_each_named_member(lowering->scope->object, facts, list_member, &list);

	struct value mistake = offer(lowering->ir, facts, "member", &list);

	if (search == MEMBER_MAY_BE_HIDDEN)
		mistake.ref = ir_fail(
			lowering->ir,
			"%.340s. DWARF only declares its base %.60s, which "
			"-fstandalone-debug or -femit-class-debug-always would describe",
			ir_failure(lowering->ir, mistake.ref), path->steps[path->count - 1].name);
	return mistake;
}

struct value advise_on_enumerator(struct lowering *lowering, const struct type_facts *facts,
				  const char *name)
{
	struct name_list list = {.wanted = {(char *)name, true}};

	type_each_enumerator(facts, list_enumerator, &list);
	return offer(lowering->ir, facts, "enumerator", &list);
}
