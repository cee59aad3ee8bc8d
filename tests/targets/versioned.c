/* A library with two versions of one function; see versioned.map. */
__asm__(".symver first_edition, versioned@OLD");
__asm__(".symver second_edition, versioned@@NEW");

int first_edition(int value)
{
	return value + 1;
}

int second_edition(int value)
{
	return value * 2;
}
