/* This unit defines structs that server.c only declares. */
struct session {
	long id;
	const char *user;
};

/* twin.c defines this one too, in another way. */
struct twin {
	int left;
} left_twin;

struct session *session_open(void)
{
	static struct session session = {7, "ada"};

	return &session;
}
