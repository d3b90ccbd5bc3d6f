#include "platform/shared_library.h"

#include <mipgrad/error.h>
#include <windows.h>

#include <string>

namespace mipgrad::platform {

void* library_function(Library library, const char* name) {
  const char* const file = library == Library::heif ? "libheif.dll" : "nvcuda.dll";
  // Not from the current folder, which may be a stranger's capture.
  const HMODULE handle = ::LoadLibraryExA(file, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const FARPROC function = handle != nullptr ? ::GetProcAddress(handle, name) : nullptr;
  if (function == nullptr) throw Error(std::string(file) + ": can't load " + name);
  return reinterpret_cast<void*>(function);
}

}  // namespace mipgrad::platform
