#include "platform/shared_library.h"

#include <dlfcn.h>
#include <mipgrad/error.h>

#include <string>

namespace mipgrad::platform {

void* library_function(Library library, const char* name) {
  const char* const file = library == Library::heif ? "libheif.so.1" : "libcuda.so.1";
  void* const handle = ::dlopen(file, RTLD_LAZY);
  void* const function = handle != nullptr ? ::dlsym(handle, name) : nullptr;
  if (function == nullptr) throw Error(std::string(file) + ": can't load " + name);
  return function;
}

}  // namespace mipgrad::platform
