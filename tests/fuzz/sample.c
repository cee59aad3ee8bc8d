/* The file that fuzzed probes are resolved in, and that the ELF seeds are built from. It never
 * runs. */
#include "sdt/sdt.h"

struct order {
	long id;
	const char *item;
	double price;
	enum {
		OPEN,
		PAID
	} state : 2;
	int weight : 21;
	short shelves[2][3];
	union {
		struct order *next;
		struct supplier *supplier;
	};
	char note[];
};

long total;
char motto[16] = "fair prices";

long deliver(const struct order *order);

__attribute__((noinline)) long count(long id, int amount)
{
	SDT_PROBE(shop, count, id, amount);
	return total += amount;
}

__attribute__((noinline)) long sell(const struct order *order, const char *buyer, float discount)
{
	double due = order->price * discount;

	SDT_GUARDED_PROBE(shop, sale__done, order->id, buyer, due, total, (signed char)-2);
	if (due > 100)
		return deliver(order);
	return count(order->id, 1);
}

long stock(const char *name, unsigned long length)
{
	long sum = 0;

	SDT_PROBE(store, name, name, length);
	for (unsigned long i = 0; i < length; i++)
		sum += count(name[i], (int)i);
	SDT_PROBE(store, closed);
	return sum;
}
