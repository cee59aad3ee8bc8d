// Code that is entered in each of the ways that a file's tables can record.
#include <stdexcept>
#include <string>
#include <sys/sdt.h>

int calls;

extern "C" __attribute__((noinline)) void may_throw(int n)
{
	STAP_PROBE2(entries, check, n, calls);
	if (n > 3)
		throw std::runtime_error(std::to_string(n));
}

extern "C" int catches(int n)
{
	std::string text(static_cast<size_t>(n), 'x');

	try {
		may_throw(n);
		std::string longer = text + text;
		may_throw(static_cast<int>(longer.size()));
	} catch (const std::runtime_error &) {
		return -1;
	}
	may_throw(n + 1);
	return static_cast<int>(text.size());
}

extern "C" int interprets(const unsigned char *code)
{
	static const void *const labels[] = {&&add, &&twice, &&stop};
	int value = 0;

	goto *labels[*code++];
add:
	value += calls;
	goto *labels[*code++];
twice:
	value *= 2;
	goto *labels[*code++];
stop:
	return value;
}

int main(int argc, char **)
{
	return catches(argc);
}
