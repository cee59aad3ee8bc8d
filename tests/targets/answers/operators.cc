// Uses each form of new and delete, and prints for each function the blocks and bytes that it left.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <vector>

struct Plain {
	char bytes[40];
};

struct alignas(128) Aligned {
	char bytes[256];
};

static volatile size_t too_much = SIZE_MAX / 4;

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks, bugprone-macro-parentheses)

#define LEAKER(name, size, allocation, release)              \
	extern "C" __attribute__((noipa)) void name()        \
	{                                                    \
		for (int i = 0; i < 30; i++) {               \
			auto *volatile block = allocation;   \
			if (i % 3)                           \
				release block;               \
		}                                            \
		printf("%s 10 %d\n", __func__, 10 * (size)); \
	}

LEAKER(by_new, 40, new Plain, delete)
LEAKER(by_array, 120, new Plain[3], delete[])
LEAKER(by_nothrow, 40, new (std::nothrow) Plain, delete)
LEAKER(by_nothrow_array, 80, new (std::nothrow) Plain[2], delete[])
LEAKER(by_aligned, 256, new Aligned, delete)
LEAKER(by_aligned_array, 512, new Aligned[2], delete[])
LEAKER(by_aligned_nothrow, 256, new (std::nothrow) Aligned, delete)

// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks, bugprone-macro-parentheses)

extern "C" __attribute__((noipa)) void by_nothing()
{
	alignas(Plain) static char room[sizeof(Plain)];
	std::vector<std::string> words(50, std::string(100, 'x'));
	Plain *volatile placed = new (room) Plain;

	(void)placed;
	try {
		char *volatile huge = new char[too_much];

		delete[] huge;
	} catch (const std::bad_alloc &) {
		words.resize(500);
	}
}

int main()
{
	setvbuf(stdout, nullptr, _IONBF, 0);
	try {
		by_nothing();
	} catch (const std::exception &) {
		return 1;
	}
	by_new();
	by_array();
	by_nothrow();
	by_nothrow_array();
	by_aligned();
	by_aligned_array();
	by_aligned_nothrow();
	return 0;
}
