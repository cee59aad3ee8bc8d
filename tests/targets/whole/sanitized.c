/* Threads and the heap under AddressSanitizer, and then the state of its signals. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *shout(void *text)
{
	char *loud = strdup(text);

	for (char *at = loud; *at; at++)
		*at = (char)(*at & ~0x20);
	return loud;
}

int main(void)
{
	static char words[][8] = {"amber", "basil", "cedar"};
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		pthread_t thread;
		void *loud;

		if (pthread_create(&thread, NULL, shout, words[i]) || pthread_join(thread, &loud))
			return 1;
		puts(loud);
		free(loud);
	}
	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, "Sig", 3) == 0 && strchr("BIC", line[3]))
			fputs(line, stdout);
	return 3;
}
