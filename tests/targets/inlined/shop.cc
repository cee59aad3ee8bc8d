/* Inlined C++ functions, each of which tallies its calls. It prints "NAME CALLS SUM" for each. */
#include <cstdio>

struct Tally {
	const char *name;
	long calls, sum;
};

Tally tallies[] = {{"shop::Cart::add(int)"}, {"shop::Cart::add(long,long)"},
		   {"shop::twice<int>"},     {"shop::twice<long>"},
		   {"shop::hidden"},	     {"other::hidden"},
		   {"shop::Guard::Guard"}};

#define TALLY(index) (tallies[index].calls++, tallies[index].sum += x)
#define INLINE inline __attribute__((always_inline))

volatile long sink;

__attribute__((noinline)) long opaque(long x)
{
	return sink = x;
}

namespace shop
{
struct Cart {
	long total;

	INLINE void add(int x)
	{
		TALLY(0);
		total += opaque(x);
	}

	void add(long x, long times);
};

INLINE void Cart::add(long x, long times)
{
	TALLY(1);
	total += opaque(x) * times;
}

template <typename T> INLINE T twice(T x)
{
	TALLY(sizeof(T) == sizeof(int) ? 2 : 3);
	return (T)opaque(2 * x);
}

namespace
{
INLINE void hidden(long x)
{
	TALLY(4);
	opaque(x);
}
} // namespace

struct Guard {
	INLINE explicit Guard(long x)
	{
		TALLY(6);
		opaque(x);
	}
};
} // namespace shop

namespace other
{
static INLINE void hidden(long x)
{
	TALLY(5);
	opaque(x + 1);
}
} // namespace other

__attribute__((noinline)) long host(shop::Cart &cart, long x)
{
	shop::Guard guard(x);

	cart.add((int)x);
	if (x & 1)
		cart.add(x, 3);
	if (x % 3 == 0)
		shop::hidden(x);
	other::hidden(x);
	sink = shop::twice((int)x);
	if (x & 2)
		sink = shop::twice(x);
	return cart.total;
}

int main()
{
	shop::Cart cart = {0};

	for (long x = 0; x < 30; x++)
		host(cart, x);
	for (const Tally &tally : tallies)
		printf("%s %ld %ld\n", tally.name, tally.calls, tally.sum);
}
