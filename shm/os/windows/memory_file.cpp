// A section's size is fixed, and a file must grow. So the handle stands for a small section, the
// index, which holds the file's size and a random name. Each part is a section of its own, named
// for that and for its extent, which whoever maps it first creates. The paging file backs them all.
#include "shm/os/memory_file.hpp"

#include <array>
#include <atomic>

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {
namespace {

struct Index {
  std::array<wchar_t, 32> name;
  std::atomic<uint64_t> size;  // by the process that allocates
};

/// Opens the one of that name, if there is one.
Handle create_section(uint64_t bytes, const wchar_t* name) {
  return own(CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                static_cast<DWORD>(bytes >> 32), static_cast<DWORD>(bytes), name));
}

std::shared_ptr<Index> index_of(const Handle& file) {
  const auto view = map_view(duplicate(native(file.checked())), FILE_MAP_WRITE, sizeof(Index));
  return {view, reinterpret_cast<Index*>(view.get())};
}

}  // namespace

Handle anonymous_file(const char* /*label*/) {
  Handle file = create_section(sizeof(Index), nullptr);
  if (!file) refuse_for("create shared memory", GetLastError());
  const std::shared_ptr<Index> index = index_of(file);
  random_name().copy(index->name.data(), index->name.size());
  return file;
}

// The memory itself is committed by the first map(), which throws if there is none.
void allocate(const Handle& file, size_t bytes, size_t offset) {
  const std::shared_ptr<Index> index = index_of(file);
  if (index->size < offset + bytes) index->size = offset + bytes;
}

// This frees the pages. They count as committed until every process has unmapped the part.
void deallocate(std::span<std::byte> mapping) {
  VirtualAlloc(mapping.data(), mapping.size(), MEM_RESET, PAGE_READWRITE);
}

size_t size_of_file(const Handle& file) { return index_of(file)->size; }

std::shared_ptr<std::byte> map(const Handle& file, size_t bytes, size_t offset) {
  const std::shared_ptr<Index> index = index_of(file);
  std::wstring name = L"Local\\ringstep-";
  name.append(index->name.begin(), index->name.end());
  if (offset != 0) name += L'-' + std::to_wstring(offset) + L'-' + std::to_wstring(bytes);
  return map_view(create_section(bytes, name.c_str()), FILE_MAP_WRITE, bytes);
}

FileAnchor::FileAnchor(const Handle& file) : file_(file.get()) {}
const std::byte* FileAnchor::start() const { refuse_closed(file_); }
std::shared_ptr<std::byte> FileAnchor::map(size_t /*bytes*/) { refuse_closed(file_); }

void hide_from_forks(std::span<std::byte> /*mapping*/) {}

}  // namespace ringstep::os
