#include "sim/report/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "sim/base/errors.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

bool write_all(std::FILE* stream, const std::string& text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

bool write_file(const fs::path& path, const std::string& text) {
  std::FILE* stream = std::fopen(path.c_str(), "wb");
  if (stream == nullptr) {
    return false;
  }
  const bool written = write_all(stream, text);
  return std::fclose(stream) == 0 && written;
}

}  // namespace

Output::Output(const std::string& path) : path_(path == "-" ? "" : path) {
  if (path_.empty()) {
    return;
  }
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (fs::is_directory(status)) {
    errno = EISDIR;
    fail();
  }
  if (fs::exists(status) && access(path_.c_str(), W_OK) != 0) {
    fail();
  }
  replaces_ = !fs::exists(status) || (fs::is_regular_file(status) && !path.starts_with("/dev/"));
  if (!replaces_) {
    return;
  }
  if (fs::exists(status)) {
    path_ = fs::canonical(path_);
  }
  if (!write_file(draft(), "")) {
    fail();
  }
  fs::remove(draft(), error);
}

fs::path Output::draft() const {
  return path_.parent_path() / fmt::format(".tilesim-{}.tmp", getpid());
}

void Output::fail() const {
  throw InputError(fmt::format("{}: cannot be written: {}.",
                               path_.empty() ? "stdout" : path_.string(), std::strerror(errno)));
}

void Output::write(const std::string& text) const {
  if (!replaces_) {
    if (!(path_.empty() ? write_all(stdout, text) : write_file(path_, text))) {
      fail();
    }
    return;
  }
  std::error_code ignored;
  const bool drafted = write_file(draft(), text);
  if (const fs::file_status old = fs::status(path_, ignored); drafted && fs::exists(old)) {
    fs::permissions(draft(), old.permissions(), ignored);
  }
  if (!drafted || std::rename(draft().c_str(), path_.c_str()) != 0) {
    const int cause = errno;
    fs::remove(draft(), ignored);
    errno = cause;
    fail();
  }
}

}  // namespace tilesim
