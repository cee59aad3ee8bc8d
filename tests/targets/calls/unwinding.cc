/* Frames that are left by an exception or a longjmp. The probed functions are traced_*. */
#include <csetjmp>
#include <stdexcept>

#include "journal.h"

static jmp_buf back;
static bool by_longjmp;
static long cleanups;

struct cleanup {
	~cleanup()
	{
		cleanups++;
	}
};

static PROBED void escape(long n)
{
	if (by_longjmp)
		longjmp(back, 1);
	throw std::out_of_range(std::to_string(n));
}

extern "C" {

/* The last digit of `n` is how far there is to go down. Odd tens escape from the bottom. */
PROBED long traced_descend(long n)
{
	ENTER();
	if (n % 10)
		RETURN(traced_descend(n - 1) + n);
	if (n / 10 % 2)
		escape(n);
	RETURN(-n);
}

PROBED long traced_clean_up(long n)
{
	cleanup guard;

	ENTER();
	RETURN(traced_descend(n) + 1);
}

PROBED long traced_catch(long n)
{
	ENTER();
	if (by_longjmp) {
		if (setjmp(back))
			RETURN(-1);
		RETURN(traced_descend(n));
	}
	try {
		RETURN(traced_clean_up(n));
	} catch (const std::out_of_range &error) {
		RETURN(1000 * number(error.what()) + cleanups);
	}
}

/* It is not probed, so only its caller's probe puts sites in it. */
PROBED long tail_target(long n)
{
	if (n % 2)
		escape(n);
	return 7 * n;
}

PROBED long traced_tail_caller(long n)
{
	ENTER();
	return tail_target(n);
}
}

static void nested(void)
{
	for (long n = 3; n < 60; n += 10)
		traced_catch(n);
}

/* Every call is made from here, so each finds the frame that the last one left. */
static PROBED void attempt(long (*function)(long), long n)
{
	try {
		if (setjmp(back))
			return;

		long value = function(n);

		if (function == traced_tail_caller)
			note_return("traced_tail_caller", n, value);
	} catch (const std::out_of_range &) {
	}
}

/* Each of the four ways to call and to end is followed by each. */
static void tail(void)
{
	long serial = 0;

	for (int pair = 0; pair < 16; pair++)
		for (int way : {pair / 4, pair % 4})
			attempt(way / 2 ? traced_tail_caller : tail_target, 2 * serial++ + way % 2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {{"nested", nested}, {"tail", tail}};

	by_longjmp = strcmp(argv[--argc], "longjmp") == 0;
	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
