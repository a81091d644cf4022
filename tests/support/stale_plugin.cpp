// A plug-in as another version of ndrt would have built it.

#include <cstdlib>

extern "C" const char* ndrt_plugin_version() { return "0.0.0"; }
extern "C" void ndrt_plugin_register() { std::abort(); }
