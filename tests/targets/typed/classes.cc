/* C++ passes some classes by reference and returns them through a pointer, whatever their size. */
#include <memory>
#include <string>

#include "tell.h"

/* clang-format off */
struct Empty {};
struct Plain { double d; Plain(double v) : d(v) {} Plain(const Plain &) = default; static int shared; };
struct Destroyed { double d; ~Destroyed() { sink = 1; } };
struct Copied { double d; Copied() : d(1) {} Copied(const Copied &o) : d(o.d + 1) {} };
struct Holder { Destroyed inner; };
struct Derived : Plain { Derived() : Plain(2) {} float f = 3; };
struct Virtual { virtual void method() {} double d = 4; };
enum class Small : unsigned char { top = 250 };
/* clang-format on */

namespace outer
{
long level = 41;
namespace inner
{
long level = 42;
}
} // namespace outer

extern "C" {
KEEP long t_trivial(Empty e, Plain p, Derived v, long n, double d)
{
	sink = (long)(p.d + v.f);
	ENTRY(WHOLE(e, "") WHOLE(p, FLOAT(d)) WHOLE(v, FLOAT(d) FLOAT(f)) INTEGER(n) FLOAT(d), p.d,
	      v.d, v.f, n, d);
	RETURN("%ld", n + outer::level + outer::inner::level);
}

KEEP Small t_not_trivial(Destroyed a, Copied b, Holder c, Virtual v, long n, double d)
{
	sink = (long)(a.d + b.d + c.inner.d + v.d);
	ENTRY(WHOLE(a, FLOAT(d)) WHOLE(b, FLOAT(d)) WHOLE(c, WHOLE(inner, FLOAT(d)))
		      WHOLE(v, FLOAT(d)) INTEGER(n) FLOAT(d),
	      a.d, b.d, c.inner.d, v.d, n, d);
	RESULT(INTEGER(retval), 250L);
	return Small::top;
}

KEEP Destroyed t_returns_class(long n, const long &reference)
{
	ENTRY(INTEGER(n) POINTER(reference), n, (const void *)&reference);
	RESULT(RETURNED_IN_MEMORY(WHOLE(retval, FLOAT(d))), 1.0);
	return Destroyed{1};
}

KEEP std::string t_library(std::string s, std::unique_ptr<int> p, void (Virtual::*m)(), long n)
{
	sink = *p + (m != nullptr);
	ENTRY(STRING(s) POINTER(p) NONE(m) INTEGER(n), s.c_str(), (void *)p.get(), n);
	RESULT(RETURNED_IN_MEMORY(STRING(retval)), s.c_str());
	return s;
}
}

/* Without optimisation, clang's DWARF leaves out the two that are never used. */
KEEP long omitted(long first, Destroyed, Destroyed, bool flag, long a, long b, char on_stack,
		  long last)
{
	return first + flag + a + b + on_stack + last;
}

struct Account {
	long total;
	KEEP Account(long start, const char *name) : total(start + name[0])
	{
	}
	KEEP long add(int amount)
	{
		return total += amount;
	}
	template <typename... Rest> KEEP long sum(Rest... rest)
	{
		return total += (rest + ...);
	}
};

KEEP long range(long factor, const long (&values)[3])
{
	long total = 0;
	auto add = [&](long x) {
		sink = total += x * factor; /* line: lambda */
	};

	for (long value : values) /* line: range */
		add(value);
	return total;
}

int main(int argc, char **)
{
	Account account(argc + 99, "savings");
	long n = argc;

	sink = t_trivial({}, 1.5, {}, n, 0.25);
	sink = (long)t_not_trivial({1}, {}, {{2}}, {}, n, 0.5);
	sink = (long)t_returns_class(n, n).d;
	sink = t_library("text", std::make_unique<int>(3), &Virtual::method, n)[0];
	sink = account.add(-argc);
	sink = account.sum(n + 1, n + 2);
	sink = omitted(n, {1}, {2}, true, 3, 4, 5, 6);
	sink = range(n + 1, {n, n + 1, n + 2});
	return 0;
}
