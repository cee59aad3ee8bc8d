/*
 * A Lua 5.4 module that lets a script define and fire markers. shop.lua shows its use.
 *
 *	cc -shared -fPIC -o sdt.so sdt.c $(pkg-config --cflags lua5.4) \
 *		$(pkg-config --cflags --libs libsdtprovider)
 */
#include <lauxlib.h>
#include <lua.h>
#include <sdt/provider.h>

#define PROVIDER "sdt.provider"
#define MARKER "sdt.marker"

struct marker {
	struct sdt_provider **owner; /* the provider's userdata, which holds NULL once collected */
	struct sdt_marker *handle;
	enum sdt_type types[SDT_MAX_ARGUMENTS];
	int count;
};

int luaopen_sdt(lua_State *lua);

static int fail(lua_State *lua, const struct sdt_provider *provider)
{
	return luaL_error(lua, "%s", sdt_provider_error(provider));
}

/* A finaliser may still reach a provider that has been collected. */
static struct sdt_provider **check_provider(lua_State *lua)
{
	struct sdt_provider **provider = luaL_checkudata(lua, 1, PROVIDER);

	luaL_argcheck(lua, *provider, 1, "the provider has been collected");
	return provider;
}

/* sdt.provider(name) */
static int provider_new(lua_State *lua)
{
	const char *name = luaL_checkstring(lua, 1);
	struct sdt_provider **provider = lua_newuserdatauv(lua, sizeof(*provider), 0);

	*provider = NULL;
	luaL_setmetatable(lua, PROVIDER);
	return sdt_provider_new(name, provider) < 0 ? fail(lua, NULL) : 1;
}

/* provider:add(name, type...), where a type is "integer", "number" or "string" */
static int provider_add(lua_State *lua)
{
	static const char *const names[] = {"integer", "number", "string", NULL};
	static const enum sdt_type types[] = {SDT_I64, SDT_F64, SDT_STRING};
	struct marker made = {.owner = check_provider(lua), .count = lua_gettop(lua) - 2};
	const char *name = luaL_checkstring(lua, 2);

	luaL_argcheck(lua, made.count <= SDT_MAX_ARGUMENTS, SDT_MAX_ARGUMENTS + 3,
		      "too many types");
	for (int i = 0; i < made.count; i++)
		made.types[i] = types[luaL_checkoption(lua, i + 3, NULL, names)];
	if (sdt_provider_add(*made.owner, name, made.types, (size_t)made.count, &made.handle) < 0)
		return fail(lua, *made.owner);

	*(struct marker *)lua_newuserdatauv(lua, sizeof(made), 1) = made;
	luaL_setmetatable(lua, MARKER);
	lua_pushvalue(lua, 1); /* a marker keeps its provider alive */
	lua_setiuservalue(lua, -2, 1);
	return 1;
}

static int provider_load(lua_State *lua)
{
	struct sdt_provider *provider = *check_provider(lua);

	return sdt_provider_load(provider) < 0 ? fail(lua, provider) : 0;
}

static int provider_unload(lua_State *lua)
{
	struct sdt_provider *provider = *check_provider(lua);

	return sdt_provider_unload(provider) < 0 ? fail(lua, provider) : 0;
}

static int provider_collect(lua_State *lua)
{
	struct sdt_provider **provider = luaL_checkudata(lua, 1, PROVIDER);

	sdt_provider_free(*provider);
	*provider = NULL;
	return 0;
}

static bool is_enabled(const struct marker *marker)
{
	return *marker->owner && sdt_marker_enabled(marker->handle);
}

static int marker_enabled(lua_State *lua)
{
	lua_pushboolean(lua, is_enabled(luaL_checkudata(lua, 1, MARKER)));
	return 1;
}

/* marker:fire(value...). Values are checked traced or not, so tracing never brings an error. */
static int marker_fire(lua_State *lua)
{
	const struct marker *marker = luaL_checkudata(lua, 1, MARKER);
	union sdt_value values[SDT_MAX_ARGUMENTS];

	for (int i = 0; i < marker->count; i++) {
		if (marker->types[i] == SDT_STRING)
			values[i].str = luaL_checkstring(lua, i + 2);
		else if (marker->types[i] == SDT_F64)
			values[i].f64 = luaL_checknumber(lua, i + 2);
		else
			values[i].i64 = luaL_checkinteger(lua, i + 2);
	}
	if (is_enabled(marker))
		sdt_marker_fire(marker->handle, values);
	return 0;
}

static void define_class(lua_State *lua, const char *name, const luaL_Reg *methods)
{
	luaL_newmetatable(lua, name);
	luaL_setfuncs(lua, methods, 0);
	lua_pushvalue(lua, -1);
	lua_setfield(lua, -2, "__index");
	lua_pop(lua, 1);
}

int luaopen_sdt(lua_State *lua)
{
	static const luaL_Reg provider[] = {{"add", provider_add},
					    {"load", provider_load},
					    {"unload", provider_unload},
					    {"__gc", provider_collect},
					    {NULL, NULL}};
	static const luaL_Reg marker[] = {
		{"enabled", marker_enabled}, {"fire", marker_fire}, {NULL, NULL}};
	static const luaL_Reg module[] = {{"provider", provider_new}, {NULL, NULL}};

	define_class(lua, PROVIDER, provider);
	define_class(lua, MARKER, marker);
	luaL_newlib(lua, module);
	return 1;
}
