static volatile long count = 20;
static volatile unsigned char hidden = 30;

void far(void)
{
	count++;
	hidden++;
}
