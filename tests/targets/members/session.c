/* The one unit that defines a struct which server.c only declares. */
struct session {
	long id;
	const char *user;
};

struct session *session_open(void)
{
	static struct session session = {7, "ada"};

	return &session;
}
