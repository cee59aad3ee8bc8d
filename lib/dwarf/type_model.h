/* What a DWARF type means. Names live as long as the type's object. */
#pragma once

#include "dwarf/variables.h"

enum __attribute__((packed)) type_kind {
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_REFERENCE,
	TYPE_ARRAY,
	TYPE_STRUCT, /* or a class */
	TYPE_UNION,
	TYPE_WIDE_INTEGER, /* of more than 8 bytes */
	TYPE_OTHER,	   /* such as long double, which no field can hold */
};

struct type_facts {
	struct type type; /* without typedefs and qualifiers; no type for void */
	const char *name; /* its own, or else a typedef's; or NULL */
	uint64_t size;	  /* in bytes; 0 if it is not known */
	uint64_t count;	  /* of an array's elements; 0 if it is not known */
	enum type_kind kind;
	uint8_t text_unit; /* the size of a type that text is made of, such as wchar_t; or 0 */
	bool is_signed;
	bool is_declaration; /* of a struct or a union, whose members are elsewhere */
};

struct type_facts type_facts(struct type type);

/* What a pointer or a reference leads to, or an array's element. */
struct type type_target(const struct type_facts *facts);

static inline bool type_is_known(struct type type)
{
	return type.entry;
}

static inline bool type_is_pointer(const struct type_facts *facts)
{
	return facts->kind == TYPE_POINTER || facts->kind == TYPE_REFERENCE;
}

static inline bool type_has_members(const struct type_facts *facts)
{
	return facts->kind == TYPE_STRUCT || facts->kind == TYPE_UNION;
}

/* Whether one word holds its value. */
static inline bool type_is_scalar(const struct type_facts *facts)
{
	return facts->kind >= TYPE_INTEGER && facts->kind <= TYPE_REFERENCE;
}

struct type_name {
	char text[120];
};

/* The type much as the source spells it, such as "const struct client *". A long name is cut. */
struct type_name type_name(struct type type);

/* Visits an enum's names until `visit` says no. A value is extended as the enum's type says. */
typedef bool enumerator_visitor(void *context, const char *name, uint64_t value);
void type_each_enumerator(const struct type_facts *facts, enumerator_visitor *visit, void *context);
