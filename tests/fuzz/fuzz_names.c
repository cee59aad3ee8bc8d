/* An input is a symbol's name. */
#include "elf/demangle.h"
#include "elf/demangler.h"
#include "fuzz/fuzz.h"

bool fuzz_one(const uint8_t *data, size_t size)
{
	AUTO_FREE char *name = fuzz_copy(data, size, true);
	struct demangled source;

	if (demangle(name_split(name).stem, &source) < 0)
		return false;

	AUTO_FREE char *text = source.text;
	AUTO_FREE char *shorter = malloc(source.name.length + 1);

	INVARIANT(strlen(text) <= DEMANGLED_MAX);
	INVARIANT(source.name.text >= text &&
		  source.name.text + source.name.length <= text + strlen(text));
	INVARIANT(demangled_abridge(shorter, &source, true) <= source.name.length);
	INVARIANT(demangled_abridge(shorter, &source, false) <= source.name.length);
	return true;
}
