/* Globals, some of which have namesakes in elsewhere.c. */
#define STAP_SDT_ARG_CONSTRAINT m
#include <sys/sdt.h>

#include "../typed/tell.h"

volatile short level = -3;
char title[] = "title";
__thread int own = 7;
unsigned __int128 large = (unsigned __int128)9 << 64 | 255;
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
	DTRACE_PROBE1(places, wide, large);
	return own != 7;
}
