/* Work in the shapes that compilers give to C: tables of jumps, calls of all sorts, floats. */
#include <setjmp.h>

#include "../target.h"
#include "rounds.h"

uint64_t throw_and_catch(uint64_t seed); /* throwing.cc */

enum operation {
	PUSH,
	ADD,
	MULTIPLY,
	DUPLICATE,
	SWAP,
	DECREMENT,
	REPEAT,
	DROP,
	STOP
};

static volatile uint64_t seed = 0x2545f491;
static __thread uint64_t per_thread;

/* The factorial of 4, plus 9. */
static const uint8_t bytecode[] = {PUSH, 1,    PUSH, 4, MULTIPLY, DECREMENT, DUPLICATE, REPEAT,
				   4,	 SWAP, PUSH, 9, ADD,	  SWAP,	     DROP,	STOP};

static NOINLINE uint64_t by_computed_goto(const uint8_t *program)
{
	static const void *const labels[] = {&&push,	  &&add,    &&multiply, &&duplicate, &&swap,
					     &&decrement, &&repeat, &&drop,	&&stop};
	uint64_t stack[8] = {0}, *top = stack + 1, other;
	const uint8_t *next = program;

	goto *labels[*next++];
push:
	*++top = *next++;
	goto *labels[*next++];
add:
	top[-1] += top[0];
drop:
	top--;
	goto *labels[*next++];
multiply:
	top[-1] *= top[0];
	goto *labels[*next++];
duplicate:
	top[1] = top[0];
	top++;
	goto *labels[*next++];
swap:
	other = top[0];
	top[0] = top[-1];
	top[-1] = other;
	goto *labels[*next++];
decrement:
	--*top;
	goto *labels[*next++];
repeat:
	next = *top-- ? program + *next : next + 1;
	goto *labels[*next++];
stop:
	return *top;
}

/* Cases that fall through are a few bytes apart, and only the table leads to them. */
static NOINLINE uint64_t by_switch(unsigned int choice, uint64_t value)
{
	switch (choice) {
	case 0:
		value++;
		__attribute__((fallthrough));
	case 1:
		value = ~value;
		__attribute__((fallthrough));
	case 2:
		value *= 2;
		__attribute__((fallthrough));
	case 3:
		return value;
	case 4:
		return value / 7;
	case 5:
		return value % (seed | 1);
	case 6:
		return (uint64_t)((unsigned __int128)value * value >> 64);
	case 7:
		return __builtin_bswap64(value);
	case 8:
		return per_thread = value >> 3;
	default:
		return per_thread;
	}
}

static NOINLINE uint64_t recurse(unsigned int depth)
{
	return depth < 2 ? depth + seed : fold(recurse(depth - 1), recurse(depth - 2));
}

static int compare(const void *left, const void *right)
{
	return *(const short *)left - *(const short *)right;
}

static NOINLINE uint64_t sort(uint64_t sum, size_t count)
{
	short values[count];

	for (size_t i = 0; i < count; i++)
		values[i] = (short)(sum >> 5 * i);
	qsort(values, count, sizeof(values[0]), compare);
	for (size_t i = 0; i < count; i++)
		sum = fold(sum, (uint64_t)values[i]);
	return sum;
}

static NOINLINE uint64_t average(int count, ...)
{
	long double total = 0.25L;
	va_list arguments;

	va_start(arguments, count);
	for (int i = 0; i < count; i++)
		total += va_arg(arguments, double) * 1.5 - 0.125F;
	va_end(arguments);
	return (uint64_t)(total / count * 1e6L);
}

struct block {
	uint32_t words[80];
};

static NOINLINE uint64_t by_value(struct block block)
{
	uint32_t total = 0;

	for (size_t i = 0; i < 16; i++)
		total += block.words[i] ^ 0x5a5a;
	return total;
}

static NOINLINE __attribute__((cold)) void bail_out(jmp_buf back)
{
	longjmp(back, 1);
}

static NOINLINE uint64_t leap(uint64_t value)
{
	jmp_buf back;

	if (setjmp(back))
		return value + 1;
	if (seed)
		bail_out(back);
	return 0;
}

uint64_t work(void)
{
	uint64_t (*volatile indirect)(uint64_t) = leap;
	uint64_t sum = by_computed_goto(bytecode);
	struct block block = {{(uint32_t)seed, 2, 3}};

	for (unsigned int i = 0; i < 10; i++)
		sum = fold(sum, by_switch(i, sum));
	sum = fold(sum, recurse(4));
	sum = sort(sum, 5 + seed % 2);
	sum = fold(sum, average(3, 1.0, (double)seed, (double)(sum & 0xff)));
	sum = fold(sum, by_value(block));
	return throw_and_catch(indirect(sum));
}
