#include "sdt-trace/options/values.h"

#include <errno.h>
#include <stdlib.h>

#define SECONDS_MAX 1e9 /* which still fit in 64 bits as nanoseconds */

/* Returns what follows the digits, or NULL. strtoull() alone would take a sign and spaces. */
static const char *read_digits(const char *text, uint64_t *out)
{
	char *end;

	errno = 0;
	*out = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !errno ? end : NULL;
}

bool read_positive(const char *text, uint64_t most, uint64_t *out)
{
	const char *end = read_digits(text, out);

	return end && !*end && *out > 0 && *out <= most;
}

bool read_size(const char *text, size_t least, size_t most, size_t *out)
{
	static const char units[] = "kmg";
	uint64_t number;
	const char *end = read_digits(text, &number);
	const char *unit = end && *end ? strchr(units, *end | 0x20) : NULL;
	unsigned int shift = unit ? 10 * (unsigned int)(unit - units + 1) : 0;

	if (unit)
		end += !strcmp(end + 1, "iB") ? 3 : 1 + !strcmp(end + 1, "B");
	if (!end || *end || number > most >> shift)
		return false;
	*out = (size_t)number << shift;
	return *out >= least;
}

/* Returns what follows a number with no sign and no exponent. */
static const char *read_decimal(const char *text, double *out)
{
	const char *digits_end = text + strspn(text, "0123456789.");
	char *end;

	*out = strtod(text, &end);
	return end == digits_end && end != text ? end : NULL;
}

bool read_seconds(const char *text, uint64_t *out)
{
	double seconds;
	const char *end = read_decimal(text, &seconds);

	if (!end || *end || !(seconds > 0 && seconds <= SECONDS_MAX))
		return false;
	*out = (uint64_t)(seconds * (double)NS_PER_SECOND) + 1;
	return true;
}

bool read_time(const char *text, uint64_t *out)
{
	static const struct {
		const char *name;
		double nanoseconds;
	} units[] = {{"ns", 1},	  {"us", 1e3}, {"µs", 1e3},   {"μs", 1e3},
		     {"ms", 1e6}, {"s", 1e9},  {"min", 60e9}, {"h", 3600e9}};
	double number;
	const char *unit = read_decimal(text, &number);

	*out = 0;
	if (!unit)
		return false;
	unit += *unit == ' ';
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcmp(unit, units[i].name) != 0)
			continue;
		number *= units[i].nanoseconds;
		if (number > SECONDS_MAX * (double)NS_PER_SECOND)
			return false;
		*out = (uint64_t)(number + 0.5);
		return true;
	}
	return number == 0 && !*unit;
}

bool read_choice(const char *text, const char *const *names, size_t count, unsigned int *out)
{
	for (*out = 0; *out < count; (*out)++)
		if (names[*out] && !strcmp(names[*out], text))
			return true;
	return false;
}
