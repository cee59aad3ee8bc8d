#pragma once

#include <sdt/sdt.h>

void fire_kinds(void);
void fire_elsewhere(void);
void never_called(int n);

#ifdef __cplusplus
/* Each file has a copy of these, and the linker keeps one. */
template <typename T> __attribute__((noinline)) void in_template(T value)
{
	SDT_GUARDED_PROBE(kinds, header, value);
}

__attribute__((noinline)) inline void in_header(int n)
{
	in_template(n);
}
#else
static inline void in_header(int n)
{
	SDT_GUARDED_PROBE(kinds, header, n);
}
#endif
