// A coroutine, which a compiler splits into the function that starts it and one that resumes it.
#include <coroutine>
#include <cstdio>

struct task {
	struct promise_type {
		task get_return_object()
		{
			return {std::coroutine_handle<promise_type>::from_promise(*this)};
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};

	std::coroutine_handle<promise_type> handle;
};

task count_to(long n)
{
	for (long i = 0; i < n; i++)
		co_await std::suspend_always{};
}

static task (*volatile start)(long) = count_to;

int main()
{
	int calls = 0, resumptions = 0;

	for (long n = 2; n <= 3; n++, calls++) {
		task counting = start(n);

		for (; !counting.handle.done(); resumptions++)
			counting.handle.resume();
		counting.handle.destroy();
	}
	std::printf("%d calls, %d resumptions\n", calls, resumptions);
}
