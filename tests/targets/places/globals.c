/* Globals, some of which have namesakes in elsewhere.c. */
#include <sys/sdt.h>

#include "../typed/tell.h"

volatile short level = -3;
char title[] = "title";
__thread int own = 7;
static volatile int count = 1;

void far(void);

KEEP void work(void)
{
	DTRACE_PROBE(places, ready);
	far();
	count++;
}

int main(void)
{
	work();
	return own != 7;
}
