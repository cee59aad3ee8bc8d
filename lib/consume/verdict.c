#include "consume/verdict.h"

#include <string.h>

#include "lang/glob.h"

#define UNKNOWN 0 /* in place of an order */

static bool is_text(const struct sdtrace_field *field)
{
	return field->type == SDTRACE_TYPE_STRING || field->type == SDTRACE_TYPE_BYTES;
}

/* A long double holds every 64-bit integer exactly, where it matters most. */
static long double as_float(const struct sdtrace_field *field)
{
	if (field->type == SDTRACE_TYPE_FLOAT)
		return field->value.f64;
	return field->type == SDTRACE_TYPE_SIGNED ? (long double)field->value.i64
						  : (long double)field->value.u64;
}

static unsigned int number_order(const struct sdtrace_field *left,
				 const struct sdtrace_field *right)
{
	if (left->type != SDTRACE_TYPE_FLOAT && right->type != SDTRACE_TYPE_FLOAT)
		return integer_order(left->value.u64, left->type == SDTRACE_TYPE_SIGNED,
				     right->value.u64, right->type == SDTRACE_TYPE_SIGNED);

	long double a = as_float(left), b = as_float(right);

	if (a < b || a > b)
		return a < b ? ORDER_LESS : ORDER_GREATER;
	return a <= b ? ORDER_EQUAL : ORDER_NONE;
}

/* All that is known about the end of a string that was cut is that there is more. */
static unsigned int text_order(const struct sdtrace_field *left, const struct sdtrace_field *right)
{
	if (memcmp(left->value.data, right->value.data, MIN(left->size, right->size)) != 0)
		return ORDER_NONE;
	if (!left->truncated && !right->truncated)
		return left->size == right->size ? ORDER_EQUAL : ORDER_NONE;
	if ((!right->truncated && right->size <= left->size) ||
	    (!left->truncated && left->size <= right->size))
		return ORDER_NONE;
	return UNKNOWN;
}

static unsigned int glob_order(const struct sdtrace_field *text,
			       const struct sdtrace_field *pattern)
{
	const char *wanted = pattern->value.data;
	bool matches =
		glob_matches(&(struct glob){(char *)wanted, false}, text->value.data, text->size);
	size_t plain = strcspn(wanted, "*?");

	if (!text->truncated)
		return matches ? ORDER_EQUAL : ORDER_NONE;
	if (matches && pattern->size && wanted[pattern->size - 1] == '*')
		return ORDER_EQUAL;
	if (memcmp(text->value.data, wanted, MIN(plain, text->size)) != 0 ||
	    (!wanted[plain] && plain <= text->size))
		return ORDER_NONE;
	return UNKNOWN;
}

static const struct sdtrace_field *value_of(const struct filter_operand *operand,
					    const struct plan *plan,
					    const struct sdtrace_field *fields)
{
	return operand->kind == FILTER_CONSTANT ? &operand->constant
						: &fields[filter_field_index(operand, plan)];
}

enum verdict filter_verdict(const struct filter *filter, const struct plan *plan,
			    const struct sdtrace_field *fields)
{
	size_t at = 0;

	while (at < filter->test_count) {
		const struct filter_test *test = &filter->tests[at];
		const struct sdtrace_field *left = value_of(&test->left, plan, fields);
		const struct sdtrace_field *right = value_of(&test->right, plan, fields);
		unsigned int order;

		if (left->error || right->error || is_text(left) != is_text(right))
			return VERDICT_UNKNOWN;
		if (test->is_glob)
			order = glob_order(left, right);
		else
			order = is_text(left) ? text_order(left, right) : number_order(left, right);
		if (order == UNKNOWN)
			return VERDICT_UNKNOWN;
		at = order & test->holds_for ? test->if_true : test->if_false;
	}
	return at == FILTER_ACCEPT ? VERDICT_ACCEPT : VERDICT_REJECT;
}
