#include "analysis/unsized_functions.h"

#include "analysis/function_extent.h"
#include "elf/eh_frame.h"
#include "elf/functions.h"

struct search {
	struct binary_functions functions;
	struct code_ranges *ranges;
};

static int add_if_unsized(void *context, const struct function_symbol *function)
{
	struct search *s = context;
	uint64_t start = function->symbol.link_address;
	struct code_range range;

	if (function->symbol.size || object_code_range(s->functions.object, start, &range) ||
	    !functions_find_extent(&s->functions, start, &range))
		return 0;
	return vec_push(s->ranges, range) ? 0 : -ENOMEM;
}

void unsized_functions_find(struct unsized_functions *unsized, struct object *object,
			    struct decoder *decoder)
{
	struct search s = {{.object = object, .decoder = decoder}, &unsized->ranges};

	if (!unsized->searched)
		object_each_function_place(object, add_if_unsized, &s);
	unsized->searched = true;
	vec_free(&s.functions.starts);
}
