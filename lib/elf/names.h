/* What compilers and linkers add to a function's name, and how to read it back. */
#pragma once

#include "base/text.h"

/* A piece of a string. */
struct span {
	const char *text;
	size_t length;
};

static inline struct span span_of(const char *text)
{
	return (struct span){text, strlen(text)};
}

static inline bool span_equals(struct span a, struct span b)
{
	return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

#define OUTLINED_PREFIX "OUTLINED_FUNCTION_"

/*
 * What a symbol stands for, going by its suffix. With several suffixes, the latest role in this
 * list wins.
 */
enum function_role {
	FUNCTION_WHOLE,
	FUNCTION_CLONE,	   /* a copy that some callers use instead: f.isra.0 */
	FUNCTION_OUTLINED, /* another function, made of some of its source: _Z1fv.resume */
	FUNCTION_THUNK, /* code that no source has, which calls pass through: __x86_return_thunk */
	FUNCTION_PART,	/* the rest of a function whose first tests were split off: f.part.0 */
	FUNCTION_COLD,	/* a piece of a function that lies elsewhere: f.cold */
};

struct name_parts {
	struct span whole; /* without the version */
	struct span stem;  /* without the version and the compiler's suffixes */
	enum function_role role;
	const char *version; /* or NULL */
	bool is_default;     /* written NAME@@VERSION */
};

struct name_parts name_split(const char *name);

/* How many underscores a name starts with. The more it has, the less it is meant for users. */
static inline size_t name_underscores(const char *name)
{
	size_t count = 0;

	while (name[count] == '_')
		count++;
	return count;
}

/* Whether C++ or Rust mangled the name. In Rust's newer scheme the kind of a path follows "_R". */
static inline bool name_is_mangled(const char *name)
{
	return name[0] == '_' &&
	       (name[1] == 'Z' || (name[1] == 'R' && name[2] && strchr("CIMNXY", name[2])));
}

/* Whether two stems are equal, or are forms of one constructor or destructor, such as C1 and C2. */
bool stems_are_one_function(struct span a, struct span b);

/* The identifier of a mangled name that needs no "::" in the source; otherwise an empty span. */
struct span name_unqualified(const char *name);

/* Returns what a name is indexed by: its name_unqualified(), or else its stem. */
struct span name_key(const char *name);
