/* Has all that the manual of release 1.0 names. data/released-1.0/texts.txt has its values. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <new>

#include "sdt/sdt.h"

#define KEPT __attribute__((noipa))

enum colour {
	RED,
	GREEN = 5
};

struct record {
	int id, count;
	const char *name;
	double weight;
};

int level = 1, retval = 3;
int counts[4] = {10, 20, -30, 40};
char line[16] = "first line";
volatile long sink;

namespace outer
{
int level = 2;
}

namespace shop
{
struct Cart {
	KEPT void add(int count) const
	{
		sink = count;
	}
	KEPT void add(double weight)
	{
		sink = (long)weight;
	}
	KEPT void add(int count)
	{
		sink = -count;
	}
};
} // namespace shop

struct Vec {
	KEPT int operator*(int n)
	{
		return n;
	}
	KEPT int operator+(int n)
	{
		return n + 1;
	}
	KEPT int operator()(int n)
	{
		return n + 2;
	}
};

template <class T> KEPT T twice(T value)
{
	return value + value;
}

extern "C" KEPT void PyList_New(long size)
{
	sink = size;
}

extern "C" KEPT void typed(int n, unsigned long u, bool flag, colour shade, const char *name,
			   unsigned char *raw, float ratio, double weight)
{
	sink = n + (long)u + flag + shade + name[0] + (long)raw + (long)ratio + (long)weight;
}

extern "C" KEPT void follow(record *r, const double *weight, long *word)
{
	sink = r->id + (long)*weight + *word;
}

extern "C" int parse_request(const char *method, int length);

int main(int argc, char **argv)
{
	record r = {7, -8, "amber", 2.5};
	int numbers[] = {2, 1};
	long word = 99;
	shop::Cart cart;
	Vec vec;

	if (argc > 1 && argv[1][0] == 'm') { /* marker ROUNDS */
		for (long i = atol(argv[2]); i-- > 0;)
			SDT_PROBE(test, bench, i - 1);
		return 0;
	}
	if (argc > 1 && (puts("ready") < 0 || fflush(stdout) || getchar() != '\n'))
		return 1;
	for (int id = 1; id <= 2; id++) {
		SDT_PROBE(shop, start, id);
		SDT_PROBE(shop, done, id);
	}
	SDT_PROBE(shop, sale, -1, "a\"b\\\n\r\t\x01 # c", 3);
	SDT_PROBE(line, NAME, 4);
	typed(-1, 4096, true, GREEN, "the amber room", (unsigned char *)0x1000, 1.5F, 2.5);
	follow(&r, &r.weight, &word);
	parse_request("GET", 12);
	((const shop::Cart &)cart).add(1);
	cart.add(2.0);
	cart.add(3);
	sink = (vec * 4) + (vec + 5) + vec(6) + twice(7L) + twice(8);
	std::sort(numbers, numbers + 2);
	PyList_New(9);
	operator delete(operator new(4321));
	for (const char *path : {"/etc/hosts", "/etc/sdtrace-none", "/dev/null"})
		sink = open(path, O_RDONLY);
}

#line 118 "http/parse.c"
extern "C" KEPT int parse_request(const char *method, int length)
{
	sink = method[0];
	return -length;
}
