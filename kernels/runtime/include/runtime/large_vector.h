// Vectors of many megabytes, whose first use costs more in page faults than in work.
#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace mipgrad {

/// Reserves room in huge pages, where the system has them. Works for strings too.
template <class Vector>
void reserve_large(Vector& vector, std::size_t count) {
  vector.reserve(count);
  constexpr std::size_t huge_page = 2 << 20;
  char* const start = reinterpret_cast<char*>(vector.data());
  const std::size_t bytes = count * sizeof(*vector.data());
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % huge_page;
  if (bytes < skipped + huge_page) return;
  ::madvise(start + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
}

template <class Vector>
void assign_large(Vector& vector, std::size_t count,
                  const typename Vector::value_type& value = {}) {
  vector.clear();
  reserve_large(vector, count);
  vector.resize(count, value);
}

}  // namespace mipgrad
