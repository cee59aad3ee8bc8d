/* Apart from guarded.c, so that the marker can be in a library or be inlined at link time. */
#include "guarded.h"
#include "target.h"

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	run_guarded((int)number(argv[1]));
	return 0;
}
