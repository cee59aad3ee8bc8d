// Fires from a constructor that the loader runs, under names that need demangling.
#include <sys/sdt.h>

namespace shop
{
struct Cart {
	__attribute__((noipa)) void add(long id) const
	{
		STAP_PROBE1(test, here, id);
		__asm__ volatile("nop; nop; nop; nop");
	}

	__attribute__((always_inline)) void add_one() const
	{
		add(1);
		__asm__ volatile("");
	}
};

template <typename T> __attribute__((noipa)) void fill(const T &cart)
{
	cart.add_one();
}
} // namespace shop

__attribute__((constructor)) static void begin()
{
	shop::fill(shop::Cart());
	__asm__ volatile("");
}
