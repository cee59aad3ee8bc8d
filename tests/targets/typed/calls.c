/* Functions whose parameters take every way that the calling convention has. */
#include <complex.h>
#include <stdarg.h>
#include <stdbool.h>

#include "tell.h"

/* clang-format off */
enum colour { RED = -2, BLUE = 7 };
typedef const char *text;
typedef float lanes __attribute__((vector_size(16)));
struct pair { long a, b; };
struct mixed { double d; int i; };
struct floats { float x[3]; };
struct big { long words[5]; };
struct wide { long double value; };
struct __attribute__((packed)) packed { char c; long l; };
struct bits { unsigned low : 3, high : 20; float f; };
struct aligned { _Alignas(32) long l; };
union either { double d; long l; };
/* clang-format on */

#define PAIR(name) WHOLE(name, INTEGER(a) INTEGER(b))

KEEP short t_scalars(signed char c, unsigned short s, bool b, enum colour e, text name, void *p)
{
	ENTRY(INTEGER(c) INTEGER(s) INTEGER(b) INTEGER(e) STRING(name) POINTER(p), (long)c, (long)s,
	      (long)b, (long)e, name, p);
	RETURN("%d", (short)(c * 100));
}

KEEP float t_floats(float f, long n, double d)
{
	ENTRY(FLOAT(f) INTEGER(n) FLOAT(d), f, n, d);
	RETURN("%.17g", f * 3);
}

KEEP const char *t_many(long a, long b, long c, long d, long e, long f, int g, const char *h,
			double i, char j)
{
	ENTRY(INTEGER(a) INTEGER(b) INTEGER(c) INTEGER(d) INTEGER(e) INTEGER(f) INTEGER(g) STRING(h)
		      FLOAT(i) INTEGER(j),
	      a, b, c, d, e, f, (long)g, h, i, (long)j);
	RETURN("\"%s\"", h + 1);
}

KEEP double t_many_floats(double a, double b, double c, double d, double e, double f, double g,
			  double h, float i, long n, double j)
{
	ENTRY(FLOAT(a) FLOAT(b) FLOAT(c) FLOAT(d) FLOAT(e) FLOAT(f) FLOAT(g) FLOAT(h) FLOAT(i)
		      INTEGER(n) FLOAT(j),
	      a, b, c, d, e, f, g, h, i, n, j);
	RETURN("%.17g", j / 3);
}

KEEP void t_structs(struct pair p, struct mixed m, struct floats f, struct big b, long n, double d)
{
	sink = p.a + m.i + (long)f.x[2] + b.words[4];
	ENTRY(PAIR(p) WHOLE(m, FLOAT(d) INTEGER(i)) WHOLE(f, LIST(x, "%g, %g, %g"))
		      WHOLE(b, LIST(words, "1, 2, 3, 4, %ld")) INTEGER(n) FLOAT(d),
	      p.a, p.b, m.d, (long)m.i, f.x[0], f.x[1], f.x[2], b.words[4], n, d);
	RESULT("");
}

KEEP struct big t_hidden_pointer(long n, const char *name)
{
	ENTRY(INTEGER(n) STRING(name), n, name);
	RESULT(RETURNED_IN_MEMORY(WHOLE(retval, LIST(words, "%ld, %ld, 0, 0, 0"))), n, n);
	return (struct big){{n, n}};
}

/* The pair does not fit the last register, which the next parameter then gets. */
KEEP struct pair t_spilled(long a, long b, long c, long d, long e, struct pair p, long f, long g)
{
	ENTRY(INTEGER(a) INTEGER(b) INTEGER(c) INTEGER(d) INTEGER(e) PAIR(p) INTEGER(f) INTEGER(g),
	      a, b, c, d, e, p.a, p.b, f, g);
	RESULT(PAIR(retval), p.a, p.b);
	return p;
}

KEEP struct wide t_wide(__int128 big, long double ld, __int128 more, long a, long b, long c,
			long double last, long d, double x)
{
	sink = (long)(big + more);
	ENTRY(NONE(big) NONE(ld) NONE(more) INTEGER(a) INTEGER(b) INTEGER(c) NONE(last) INTEGER(d)
		      FLOAT(x),
	      a, b, c, d, x);
#ifdef __x86_64__
	RESULT(NONE(retval));
#else
	RESULT(WHOLE(retval, NONE(value)));
#endif
	return (struct wide){ld + last};
}

KEEP long double complex t_odd(struct packed p, struct bits b, union either u, double complex z,
			       lanes v, long n, double d)
{
	sink = p.l + b.high + u.l + (long)v[3];
	ENTRY(WHOLE(p, INTEGER(c) INTEGER(l)) WHOLE(b, INTEGER(low) INTEGER(high) FLOAT(f))
		      WHOLE(u, FLOAT(d) INTEGER(l)) NONE(z) LIST(v, "1, %g, None, None") INTEGER(n)
			      FLOAT(d),
	      (long)p.c, p.l, (long)b.low, (long)b.high, b.f, u.d, u.l, v[1], n, d);
	RESULT(NONE(retval));
	return z;
}

KEEP bool t_aligned(struct pair p, struct pair q, struct pair r, long a, struct aligned s, long b)
{
	sink = p.a + q.a + r.a + s.l;
	ENTRY(PAIR(p) PAIR(q) PAIR(r) INTEGER(a) WHOLE(s, INTEGER(l)) INTEGER(b), p.a, p.b, q.a,
	      q.b, r.a, r.b, a, s.l, b);
	RETURN("%d", a < b);
}

KEEP unsigned long t_variadic(int count, ...)
{
	unsigned long sum = 0;
	va_list list;

	ENTRY(INTEGER(count), (long)count);
	va_start(list, count);
	while (count-- > 0)
		sum -= va_arg(list, unsigned long);
	va_end(list);
	RETURN("%lu", sum);
}

/* The first statement changes the parameter, and needs no instruction for it. */
KEEP long t_changed(long n)
{
	n += 5;
	ENTRY(INTEGER(n), n - 5);
	RETURN("%ld", n);
}

/* clang-format off */
KEEP int t_old_style(f, c)
	float f;
	char c;
{
	ENTRY(FLOAT(f) INTEGER(c), f, (long)c);
	RETURN("%d", -c);
}
/* clang-format on */

#define PAIR(name) WHOLE(name, INTEGER(a) INTEGER(b))

/* Compilers are free to drop parameters and results of the functions called private_*. */
static __attribute__((noinline)) int private_trimmed(int unused, long fixed, const struct pair *p,
						     long n)
{
	(void)unused;
	ENTRY(INTEGER(unused) INTEGER(fixed) POINTER(p) INTEGER(n), 77L, fixed, (void *)p, n);
	RETURN("%d", (int)(p->b + n));
}

static __attribute__((noinline)) long private_ignored(long n)
{
	ENTRY(INTEGER(n), n);
	RETURN("%ld", n * 1001);
}

static __attribute__((noinline)) double private_handed_on(double d)
{
	ENTRY(FLOAT(d), d);
	RETURN("%.17g", d * 7);
}

KEEP double hand_on(double d)
{
	return private_handed_on(d + 1);
}

static long private_callback(long n)
{
	ENTRY(INTEGER(n), n);
	RETURN("%ld", n * 3);
}

int main(int argc, char **argv)
{
	long (*volatile callback)(long) = private_callback;
	const struct big big = {{1, 2, 3, 4, 5}};

	for (long n = argc; n < argc + 2; n++) {
		struct pair pair = {n + 40, n + 50};
		double d = (double)n / 3;

		sink = t_scalars((signed char)-n, 65000, n & 1, RED, argv[0], &pair);
		sink = (long)t_floats((float)d, -n, -d);
		sink = (unsigned char)*t_many(n, 2, 3, 4, 5, 6, -7, "eight", d, 10);
		sink = (long)t_many_floats(1, 2, 3, 4, 5, 6, 7, 8, 9.5F, n, d);
		t_structs(pair, (struct mixed){1, 2}, (struct floats){{1, 2, 3}}, big, n, d);
		sink = t_hidden_pointer(n, "hidden").words[1];
		sink = t_spilled(n, 2, 3, 4, 5, pair, 6, 7).b;
		sink = (long)t_wide(n, 1.5L, -n, 11, 12, 13, 2.5L, 14, d).value;
		sink = (long)t_odd((struct packed){1, 2}, (struct bits){1, 2, 3}, (union either){4},
				   d, (lanes){1, 2, 3, 4}, n, d);
		sink = t_aligned(pair, pair, pair, n, (struct aligned){9}, 2);
		sink = (long)t_variadic(7, n, 20L, 30L, 40L, 50L, 60L, 70L);
		sink = t_changed(n);
		sink = t_old_style(1.25F, (char)n);
		sink = private_trimmed(77, 5, &pair, n);
		private_ignored(n);
		sink = (long)hand_on(d);
		callback(n);
	}
	return 0;
}
