#include "ir/filter.h"

void filter_free(struct filter *filter)
{
	for (size_t i = 0; filter && i < filter->test_count; i++) {
		const struct filter_operand *operands[] = {&filter->tests[i].left,
							   &filter->tests[i].right};

		for (size_t j = 0; j < ARRAY_SIZE(operands); j++)
			if (operands[j]->constant.type == SDTRACE_TYPE_STRING)
				free((void *)operands[j]->constant.value.data);
	}
	free(filter);
}

size_t filter_field_index(const struct filter_operand *operand, const struct plan *plan)
{
	return operand->index + (operand->kind == FILTER_UNLISTED ? plan->filter_start : 0U);
}

bool filter_integer(const struct filter_operand *operand, const struct plan *plan,
		    struct fetch *fetch, bool *is_signed)
{
	enum sdtrace_type type = operand->constant.type;

	*fetch = fetch_constant(operand->constant.value.i64);
	if (operand->kind != FILTER_CONSTANT) {
		const struct field *field = &plan->fields[filter_field_index(operand, plan)];

		if (field->unavailable)
			return false;
		type = field->type;
		*fetch = field->value;
	}
	*is_signed = type == SDTRACE_TYPE_SIGNED;
	return type <= SDTRACE_TYPE_POINTER;
}

/* Integers compare by their values, so -1 is less than any unsigned integer. */
enum filter_order integer_order(uint64_t left, bool left_signed, uint64_t right, bool right_signed)
{
	bool left_negative = left_signed && (int64_t)left < 0,
	     right_negative = right_signed && (int64_t)right < 0;

	if (left_negative != right_negative)
		return left_negative ? ORDER_LESS : ORDER_GREATER;
	if (left == right)
		return ORDER_EQUAL;
	return left < right ? ORDER_LESS : ORDER_GREATER;
}

bool filter_is_all_integers(const struct filter *filter, const struct plan *plan)
{
	struct fetch fetch;
	bool is_signed;

	for (size_t i = 0; i < filter->test_count; i++)
		if (!filter_integer(&filter->tests[i].left, plan, &fetch, &is_signed) ||
		    !filter_integer(&filter->tests[i].right, plan, &fetch, &is_signed))
			return false;
	return true;
}

bool filter_drops(const struct filter *filter, const struct plan *plan,
		  const struct capture_source *source)
{
	size_t at = 0;

	while (at < filter->test_count) {
		const struct filter_test *test = &filter->tests[at];
		bool left_signed, right_signed;
		uint64_t left, right;
		struct fetch fetch;

		if (!filter_integer(&test->left, plan, &fetch, &left_signed) ||
		    !fetch_evaluate(&fetch, source, &left) ||
		    !filter_integer(&test->right, plan, &fetch, &right_signed) ||
		    !fetch_evaluate(&fetch, source, &right))
			return false;
		at = integer_order(left, left_signed, right, right_signed) & test->holds_for
			     ? test->if_true
			     : test->if_false;
	}
	return at == FILTER_REJECT;
}
