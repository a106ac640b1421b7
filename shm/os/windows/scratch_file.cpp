// A temporary file, which Windows keeps in its cache and deletes with the last handle.
#include "shm/os/scratch_file.hpp"

#include <algorithm>
#include <array>

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {
namespace {

BY_HANDLE_FILE_INFORMATION status_of(RawHandle file) {
  BY_HANDLE_FILE_INFORMATION status{};
  GetFileInformationByHandle(native(file), &status);
  return status;
}

size_t size_of(RawHandle file) {
  const BY_HANDLE_FILE_INFORMATION status = status_of(file);
  return size_t{status.nFileSizeHigh} << 32 | status.nFileSizeLow;
}

/// The mark is a time of last write that no write gives. The read-only attribute would keep the
/// file from being deleted.
constexpr FILETIME kSealed{0, 0x01A00000};

bool is_sealed(RawHandle file) {
  const FILETIME written = status_of(file).ftLastWriteTime;
  return CompareFileTime(&written, &kSealed) == 0;
}

OVERLAPPED at(size_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

}  // namespace

Handle scratch_file(const char* label) {
  std::array<wchar_t, MAX_PATH + 2> folder{};
  GetTempPathW(folder.size(), folder.data());
  const std::wstring path = folder.data() + widen(label) + L'-' + random_name();
  Handle file =
      own(CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, FILE_SHARE_DELETE, nullptr,
                      CREATE_NEW, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr));
  if (!file) {
    const DWORD error = GetLastError();
    refuse_for("create a file in the temporary folder " + narrow(folder.data()), error);
  }
  return file;
}

void write_at(const Handle& file, size_t offset, std::span<const std::byte> bytes) {
  const std::string what =
      "copy " + std::to_string(bytes.size()) + " bytes to the temporary folder";
  if (is_sealed(file.checked())) refuse_for(what, ERROR_ACCESS_DENIED);
  for (size_t done = 0; done < bytes.size();) {
    OVERLAPPED place = at(offset + done);
    auto count = static_cast<DWORD>(std::min(bytes.size() - done, size_t{1} << 30));
    if (WriteFile(native(file), &bytes[done], count, &count, &place) == 0) {
      refuse_for(what, GetLastError());
    }
    done += count;
  }
}

void seal(const Handle& file) {
  if (SetFileTime(native(file.checked()), nullptr, nullptr, &kSealed) == 0) {
    refuse_for("seal shared memory", GetLastError());
  }
}

std::shared_ptr<std::byte> map_privately(RawHandle file, size_t bytes) {
  if (!is_sealed(file) || size_of(file) != bytes) refuse_closed(file);
  return map_view(own(CreateFileMappingW(native(file), nullptr, PAGE_WRITECOPY, 0, 0, nullptr)),
                  FILE_MAP_COPY, bytes);
}

std::string read_new_text(const Handle& file, size_t& offset) {
  const size_t end = size_of(file.get());
  if (end <= offset) return {};
  std::string text(std::min<size_t>(end - std::exchange(offset, end), 16384), 0);
  // This moves the position that the writer shares to the end, where it was.
  OVERLAPPED place = at(end - text.size());
  DWORD count = 0;
  ReadFile(native(file), text.data(), static_cast<DWORD>(text.size()), &count, &place);
  text.resize(count);
  if (text.size() < kStackRequestHeading.size() && kStackRequestHeading.starts_with(text)) {
    offset -= text.size();  // The line is not whole yet.
    return {};
  }
  if (text.starts_with(kStackRequestHeading)) text.erase(0, kStackRequestHeading.size());
  return text;
}

}  // namespace ringstep::os
