/* Parameters that are dead at a line, where only the caller can still tell what they were. */
#include "../typed/tell.h"

static volatile long input = 40;

/* It overwrites the registers of all arguments. */
KEEP void forget(void)
{
	sink = snprintf(NULL, 0, "%d%d%d%d%f", 1, 2, 3, 4, 5.0);
}

KEEP long leaf(long first, int second, const char *name)
{
	long kept = input;

	sink = first + second + *name;
	forget();
	sink = kept; /* line: leaf */
	return kept;
}

/* Its own parameter is dead by the time that it is asked for. */
KEEP long relay(long handed)
{
	return leaf(handed, 6, "relayed") + 1;
}

KEEP long by_tail_call(long changed)
{
	return leaf(changed + 1, 8, "tail");
}

KEEP long pong(long count);

KEEP long ping(long count)
{
	sink = count;
	forget();
	sink = 0; /* line: ping */
	return input++ < 42 ? pong(input) : 0;
}

KEEP long pong(long count)
{
	return ping(count + 100);
}

KEEP long popular(long number)
{
	sink = number;
	forget();
	return sink; /* line: popular */
}

#define FOUR(call) (call), (call), (call), (call)

KEEP void crowd(void)
{
	if (!input)
		FOUR(FOUR(FOUR(popular(1))));
	popular(2);
	sink = 0;
}

int main(void)
{
	long (*volatile pointer)(long, int, const char *) = leaf;
	long saved = input;

	leaf(1, 2, "constant");
	leaf(saved, 4, "saved");
	relay(5);
	by_tail_call(7);
	pointer(9, 10, "pointer");
	ping(11);
	crowd();
	return saved != 40;
}
