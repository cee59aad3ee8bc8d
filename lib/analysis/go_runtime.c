#include "analysis/go_runtime.h"

#include "base/map.h"
#include "elf/go_table.h"
#include "elf/instructions.h"

/* allgadd appends to the list, so it uses the three words of a slice, and of no other. */
static uint64_t find_slice(struct object *object, struct decoder *decoder, struct code_range code)
{
	AUTO_MAP struct map used = {0};
	struct instruction instruction;
	uint64_t found = 0;
	void *each;

	for (uint64_t at = code.start;
	     at < code.end && decode_in_file(decoder, object, at, &instruction);
	     at += instruction.length)
		if (instruction.near &&
		    !map_put(&used, instruction.near, as_pointer(instruction.near)))
			return 0;
	map_each(each, &used) {
		uint64_t address = (uintptr_t)each;

		if (!map_get(&used, address + sizeof(address)) ||
		    !map_get(&used, address + 2 * sizeof(address)))
			continue;
		if (found)
			return 0;
		found = address;
	}
	return found;
}

static bool is_found(const struct go_runtime *runtime)
{
	return runtime->goroutines && runtime->parking.end;
}

bool go_runtime_find(struct go_runtime *runtime, struct object *object, struct decoder *decoder)
{
	const struct go_table *table = runtime->searched ? NULL : go_table(object);
	struct go_function function;

	runtime->searched = true;
	for (size_t i = 0; table && i < table->function_count && !is_found(runtime); i++) {
		if (!go_function(table, i, &function))
			continue;
		if (!runtime->goroutines && strcmp(function.name, "runtime.allgadd") == 0)
			runtime->goroutines = find_slice(object, decoder, function.range);
		if (!runtime->parking.end && strcmp(function.name, "runtime.asyncPreempt2") == 0)
			runtime->parking = function.range;
	}
	return is_found(runtime);
}
