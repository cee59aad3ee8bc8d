#include "kinds.h"

int main(void)
{
	fire_kinds();
	return 0;
}
