/* usage: shapes [FUNCTION ARGUMENT]...  Calls functions of shapes.S, and prints each result. */
#include <dlfcn.h>

#include "../target.h"

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		long (*function)(long) = (long (*)(long))dlsym(RTLD_DEFAULT, argv[i]);

		CHECK(function);
		say("%ld %ld", thread_id(), function(number(argv[i + 1])));
	}
	return 0;
}
