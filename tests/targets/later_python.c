/* The markers of CPython 3.12 to 3.14, which have none for calls. It waits for a line first. */
#include <sdt/sdt.h>
#include <stdio.h>

int main(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
	SDT_PROBE(python, gc__start, 2);
	SDT_PROBE(python, gc__done, 17L);
	SDT_PROBE(python, import__find__load__start, "json");
	SDT_PROBE(python, import__find__load__done, "json", 1);
}
