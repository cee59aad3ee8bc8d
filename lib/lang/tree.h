/* Building the tree of an expression, and refusing what is wrong at every site. */
#pragma once

#include "lang/probe_kind.h"
#include "lang/scanner.h"
#include "lang/syntax.h"

/* The functions that return a node return NULL after a failure, which `result` then has. */
struct parser {
	struct scanner *scanner;
	struct clauses *clauses;
	enum probe_kind kind;
	size_t nesting;
	bool is_in_filter, is_in_entry;
	int result;
};

#define parser_fail(parser, where, ...) \
	((parser)->result = scan_fail((parser)->scanner, where, __VA_ARGS__), NULL)
#define parser_expected(parser, what) \
	((parser)->result = scan_expected((parser)->scanner, what), NULL)

/* A copy that lives as long as the clauses. */
char *tree_keep_text(struct parser *parser, const char *text, size_t length);

/* Adds a node, whose operands have been added. */
struct syntax *tree_add(struct parser *parser, struct syntax node);

struct syntax *tree_add_name(struct parser *parser, const char *where, const char *name,
			     size_t length);

/* Finishes a whole field or filter. Accepts NULL. */
struct syntax *tree_finish(struct parser *parser, struct syntax *root);
