/* Landing pads, which only the unwinder's tables lead to: cleanups, catches and a rethrow. */
#include "rounds.h"

namespace
{
struct failure {
	uint64_t code;
};

struct cleanup {
	uint64_t &sum;

	~cleanup()
	{
		sum = fold(sum, 11);
	}
};

__attribute__((noinline)) void descend(uint64_t &sum, int depth, int how)
{
	cleanup guard{sum};

	if (depth)
		descend(sum, depth - 1, how);
	else if (how == 1)
		throw failure{sum};
	else if (how == 2)
		throw how;
	sum++;
}

__attribute__((noinline)) void pass_on(uint64_t &sum, int how)
{
	try {
		descend(sum, 2, how);
	} catch (int number) {
		sum += number;
		throw;
	}
}
} // namespace

extern "C" uint64_t throw_and_catch(uint64_t sum)
{
	for (int how = 0; how < 3; how++) {
		try {
			pass_on(sum, how);
		} catch (const failure &caught) {
			sum = fold(sum, caught.code);
		} catch (...) {
			sum = ~sum;
		}
	}
	return sum;
}
