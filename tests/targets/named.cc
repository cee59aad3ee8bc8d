// C++ functions under every kind of name. Each is called once, with a number of its own.
#include <string>

#define OPAQUE __attribute__((noipa))

volatile long sink;

namespace shop
{
struct Cart {
	OPAQUE void add(int id)
	{
		sink = id;
	}
	OPAQUE void add(long id, const char *note) const
	{
		sink = id + note[0];
	}
	OPAQUE long operator+(int id)
	{
		return sink + id;
	}
	OPAQUE long operator()(int id)
	{
		return sink - id;
	}
	OPAQUE bool operator<(int id)
	{
		return sink < id;
	}
};

template <typename T> OPAQUE T twice(void *, T id)
{
	return id + id;
}

OPAQUE std::string label(int id)
{
	return std::string(id, 'x');
}
} // namespace shop

namespace
{
OPAQUE void unseen(void *, int id)
{
	sink = id * 3;
}
} // namespace

OPAQUE void plain(void *, int id)
{
	sink = id * 5;
}

int main()
{
	shop::Cart cart;

	cart.add(1);
	cart.add(2L, "x");
	sink = cart + 3;
	sink = cart(4);
	sink = cart < 5;
	sink = shop::twice<int>(nullptr, 6);
	sink = shop::twice<long>(nullptr, 7);
	sink = shop::label(8).size();
	unseen(nullptr, 9);
	plain(nullptr, 10);
}
