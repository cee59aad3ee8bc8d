/* Passes structs, arrays and enums with the values that tools/test_trace_values.py expects. */
#define KEPT __attribute__((noipa))

enum kind {
	BOOK,
	FOOD,
	BROKEN = -1
};

struct point {
	int x, y;
};

struct parcel {
	enum kind kind;
	struct point ends[2];
	const char *names[3];
	double weight;
};

volatile int sink;

KEPT void begin(struct point p, enum kind kind)
{
	sink = p.x + kind;
}

KEPT void end(struct point p)
{
	sink = p.y;
}

KEPT void send(const struct parcel *parcel, int count)
{
	sink = parcel->kind + count;
}

int main(void)
{
	struct parcel parcel = {
		FOOD, {{1, -2}, {3, 4}}, {"a;\033\377", (const char *)8, "a long name"}, 1.5};

	/* The spans overlap, so only their points can pair them. */
	begin((struct point){1, -2}, FOOD);
	begin((struct point){1, 2}, BROKEN);
	end((struct point){1, -2});
	begin((struct point){1, -2}, FOOD);
	end((struct point){1, 2});
	end((struct point){1, -2});
	begin((struct point){0, 0}, (enum kind)7);
	send(&parcel, 3);
	send(&parcel, 5);
	return 0;
}
