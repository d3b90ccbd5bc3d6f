#include "platform/shared_library.h"

#include <dlfcn.h>
#include <mipgrad/error.h>

#include <string>

namespace mipgrad::platform {

void* library_function(const char* library, const char* name) {
  void* const handle = ::dlopen(library, RTLD_LAZY);
  void* const function = handle != nullptr ? ::dlsym(handle, name) : nullptr;
  if (function == nullptr) throw Error(std::string(library) + ": can't load " + name);
  return function;
}

}  // namespace mipgrad::platform
