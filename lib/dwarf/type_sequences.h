/* The strings, slices, vectors and smart pointers of C++, Go and Rust. */
#pragma once

#include "dwarf/type_model.h"

enum sequence_form {
	SEQUENCE_COUNTED, /* a pointer, and the number of elements at `length_offset` */
	SEQUENCE_RANGE,	  /* a pointer, and another to the end at `length_offset` */
	SEQUENCE_SHARED,  /* libstdc++'s old string: its length lies three words before the text */
	SEQUENCE_SHORT,	  /* libc++'s string: counted if its lowest bit is set, or else inline */
};

struct sequence {
	enum sequence_form form;
	uint64_t pointer_offset, length_offset;
	struct type_facts element; /* in a string of C++, it has no DWARF type */
	bool is_text;
	bool is_go_string;
};

/* C++'s strings are known by name, so a declaration will do for them. */
bool type_sequence(struct object *object, const struct type_facts *facts, struct sequence *out);

/* What a std::unique_ptr or a std::shared_ptr points to with its first word; or else no type. */
struct type type_owned(struct object *object, const struct type_facts *facts);

/* Whether it is one of C++'s references, or one of Rust's, which DWARF has as pointers. */
bool type_is_borrowed(const struct type_facts *facts);
