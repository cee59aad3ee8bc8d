/* Becomes the command in its arguments once it has read a byte. */
#include <unistd.h>

int main(int argc, char **argv)
{
	char cue;

	if (argc > 1 && read(STDIN_FILENO, &cue, 1) == 1)
		execv(argv[1], argv + 1);
	return 1;
}
