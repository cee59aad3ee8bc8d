/* The classes and the strings of C++. */
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "expect.h"

#define STRING(value) EXPECT(#value, "\"%s\"", std::string(value).c_str())

/* clang-format off */
namespace art {
enum class Kind : unsigned char { Line, Arc = 200 };
struct Named { std::string name; int id = 1; static int made; };
struct Sized { long size = 2; int id = 3; };
struct Shape : Named, Sized { Kind kind = Kind::Arc; long size = 4; };
struct Root { virtual ~Root() = default; int depth = 5; };
struct Left : virtual Root { int left = 6; };
struct Right : virtual Root { int right = 7; };
struct Both : Left, Right { int both = 8; };
int Named::made = 9;
}
/* clang-format on */

using namespace art;

extern "C" KEEP void draw(const Shape &shape, Right *right, Both *both,
			  const std::vector<Shape> &all, int i)
{
	const char *probe = "uprobe:draw";

	STRING(shape.name);
	SIGNED(shape.size);
	EXPECT("shape.Sized.size", "%ld", shape.Sized::size);
	EXPECT("shape.Named.id", "%d", shape.Named::id);
	SIGNED(shape.kind);
	SIGNED(shape.kind == Kind::Arc);
	IS("shape.kind == Line", "0");
	SIGNED(right->depth);
	SIGNED(both->depth);
	SIGNED(both->right);
	STRING(all[i].name);
	SIGNED(all[i].name[2]);
	ADDRESS(&all[1].size);
	EXPECT("shape", "\"%p\"", (const void *)&shape);
	IS("both[0].Left", "{\"depth\": 5, \"left\": 6}");
	IS("shape[0]", "{\"name\": \"circle\", \"id\": 1, \"size\": 2, \"id#3\": 3, \"kind\": 200, "
		       "\"size#5\": 4}");
	UNAVAILABLE("all[i + 1].size", "out of range");
}

extern "C" KEEP void label(const std::string &brief, const std::string &lengthy, std::string copy,
			   std::string_view view, const std::wstring &wide,
			   const std::u16string &narrow, const std::string *pointer)
{
	const char *probe = "uprobe:label";

	STRING(brief);
	STRING(lengthy);
	STRING(view);
	IS("copy", "\"a\\u0000b\"");
	IS("wide", "\"größe ☃\"");
	IS("narrow", "\"ab\"");
	ADDRESS(pointer);
	EXPECT("str(pointer)", "\"%s\"", pointer->c_str());
	EXPECT("str(lengthy, 4)", "\"%.4s\"", lengthy.c_str());
	EXPECT("str(view, 99)", "\"%s\"", std::string(view).c_str());
	IS("buf(brief)", "\"6869\"");
	IS("brief == \"hi\" && lengthy ~ \"*heap\"", "1");
	asm volatile("" : : "r"(&copy), "r"(&wide), "r"(&narrow) : "memory");
}

extern "C" KEEP void own(const std::unique_ptr<Shape> &one, std::shared_ptr<Sized> many)
{
	const char *probe = "uprobe:own";

	SIGNED(one->size);
	SIGNED(many->id);
	EXPECT("many", "\"%p\"", (void *)many.get());
}

int main()
{
	std::vector<Shape> all(2);
	std::string lengthy = "this one is so long that it lies on the heap";
	Both both;

	all[0].name = "circle";
	all[1].name = lengthy;
	draw(all[0], &both, &both, all, 1);
	own(std::make_unique<Shape>(), std::make_shared<Sized>());
	label("hi", lengthy, std::string("a\0b", 3), std::string_view(lengthy).substr(5, 3),
	      L"größe ☃", u"ab", &lengthy);
}
