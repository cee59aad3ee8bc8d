// Prints the marker and the mangled type of each throw, rethrow and catch.
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <typeinfo>

namespace {
struct Local {};
}
struct First { virtual ~First() {} long pad = 0; };
struct Both : First, std::runtime_error { Both() : std::runtime_error("a message") {} };

template <typename Thrown, typename Caught> void circulate(Thrown value) {
  const char *type = typeid(Thrown).name();
  std::exception_ptr kept;
  try { throw value; } catch (Caught &) { kept = std::current_exception(); }
  try {
    try { std::rethrow_exception(kept); } catch (Caught &) { throw; }
  } catch (...) {}
  for (const char *marker : {"throw", "catch", "catch", "rethrow", "catch"})
    printf("libstdcxx:%s %s\n", marker, type);
}

int main() {
  circulate<std::runtime_error, std::exception>(std::runtime_error("a message"));
  circulate<Both, std::exception>(Both());  // what is caught lies inside what was thrown
  circulate<Local, Local>(Local());
  circulate<int, int>(7);
  circulate<const char *, const char *const>("text");
}
