/* Loops around exclusive sequences, which never end if anything comes between load and store. */
#include "macros.inc"

/* Adds 1 to the word at x0, and returns how many attempts that took. */
BEGIN increment
	mov x3, 0
1:	add x3, x3, 1
	ldaxr x1, [x0]
	add x1, x1, 1
	stlxr w2, x1, [x0]
	cbnz w2, 1b
	mov x0, x3
	ret
END increment

/* Replaces x1 with x2 in the word at x0, and returns what was there. It has a marker inside. */
BEGIN exchange_if_equal
1:	ldxr x3, [x0]
	cmp x3, x1
	b.ne 2f
	MARK inside
	stxr w4, x2, [x0]
	cbnz w4, 1b
2:	MARK outside, "8@x3"
	mov x0, x3
	ret
END exchange_if_equal
