#include <sdt/sdt.h>

void marked(int value)
{
	SDT_PROBE(adopter, marked, value);
}
