/* A program and, with LIBRARY, its library. Each speaks as soon as any of its code runs. */
#include "tell.h"

int weigh(const char *label, int grams);

__attribute__((constructor)) static void announce(void)
{
	dprintf(1, "started\n");
}

#ifdef LIBRARY
int total_grams;

int weigh(const char *label, int grams)
{
	total_grams += grams; /* line: sum */
	return label[0];
}
#else
KEEP void weigh_nothing(void)
{
	sink = 0;
}

int main(int argc, char **argv)
{
	getchar();
	weigh_nothing();
	return weigh(argv[argc - 1], 250) == 0;
}
#endif
