/* The members of structs, classes and unions. */
#pragma once

#include "dwarf/type_model.h"

enum __attribute__((packed)) member_role {
	MEMBER_PLAIN,
	MEMBER_ANONYMOUS, /* a struct or a union whose members count as the outer one's */
	MEMBER_EMBEDDED,  /* in Go: the same, but it has a name, and may be a pointer */
	MEMBER_BASE,
	MEMBER_VIRTUAL_BASE, /* `offset` is how far below the vtable's start its own offset lies */
	MEMBER_VARIANT,	     /* of a Rust enum */
	MEMBER_STATIC,
	MEMBER_ARTIFICIAL, /* such as the pointer to the vtable */
	MEMBER_UNPLACED,   /* DWARF gives its place in a way that is not understood */
};

struct member {
	const char *name; /* a base has its class's; "" if there is none */
	struct type type;
	uint64_t offset;
	uint8_t bit_offset; /* from the lowest bit of the byte at `offset`: 0 to 7 */
	uint8_t bit_size;   /* 0 unless it is a bit field */
	enum member_role role;
	bool is_last; /* so an array may run on past its declared length */
	bool has_tag; /* a variant without one stands for all the tags that no other has */
	uint64_t tag;
};

/* Visits the type's own members and its bases, until `visit` says no. */
typedef bool member_visitor(void *context, const struct member *member);
void type_each_member(const struct type_facts *facts, member_visitor *visit, void *context);

/* Whether it is a Rust enum with data. `tag` gets no type if there is only one variant. */
bool type_has_variants(const struct type_facts *facts, struct member *tag);

#define MEMBER_MAX_STEPS 16

/* The way to a member, through bases and through anonymous and embedded members. */
struct member_path {
	struct member steps[MEMBER_MAX_STEPS];
	size_t count;
};

enum member_search {
	MEMBER_IS_FOUND,
	MEMBER_IS_MISSING,
	MEMBER_IS_AMBIGUOUS,
	MEMBER_MAY_BE_HIDDEN, /* the path leads to a base that is only declared */
};

/* Looks a name up as the type's language does. A base is found by its own name too. */
enum member_search type_find_member(struct object *object, const struct type_facts *facts,
				    const char *name, struct member_path *out);

/* Visits the members that type_find_member() can find, but for bases and static ones. */
void type_each_named_member(struct object *object, const struct type_facts *facts,
			    member_visitor *visit, void *context);
