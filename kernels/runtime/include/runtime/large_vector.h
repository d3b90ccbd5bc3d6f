// Vectors of many megabytes, whose first use costs more in page faults than in work.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <span>

#include "runtime/parallel.h"

namespace mipgrad {

constexpr std::size_t kHugePageBytes = 2 << 20;

/// Reserves room in huge pages, where the system has them, and returns the whole ones. Works for
/// strings too.
template <class Vector>
std::span<char> reserve_large(Vector& vector, std::size_t count) {
  vector.reserve(count);
  char* const start = reinterpret_cast<char*>(vector.data());
  const std::size_t bytes = count * sizeof(*vector.data());
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % kHugePageBytes;
  if (bytes < skipped + kHugePageBytes) return {};
  const std::span pages(start + skipped, (bytes - skipped) / kHugePageBytes * kHugePageBytes);
  ::madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
  return pages;
}

template <class Vector>
void assign_large(Vector& vector, std::size_t count,
                  const typename Vector::value_type& value = {}) {
  vector.clear();
  reserve_large(vector, count);
  vector.resize(count, value);
}

/// The same, with the system clearing the pages on all threads.
template <class Vector>
void assign_large(const Context& context, Vector& vector, std::size_t count,
                  const typename Vector::value_type& value = {}) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older C libraries don't name.
  vector.clear();
  const std::span<char> pages = reserve_large(vector, count);
  parallel_ranges(context, pages.size() / kHugePageBytes, 4, [&](auto begin, auto end) {
    ::madvise(&pages[begin * kHugePageBytes], (end - begin) * kHugePageBytes, kPopulateWrite);
  });
  vector.resize(count, value);
}

}  // namespace mipgrad
