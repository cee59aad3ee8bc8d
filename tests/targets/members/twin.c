/* session.c has a struct of this name too. */
struct twin {
	int right, left;
} right_twin;
