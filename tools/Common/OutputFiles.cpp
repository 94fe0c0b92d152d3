//===- OutputFiles.cpp - Files that appear whole, or not at all -----------===//

#include "Common/OutputFiles.h"

#include "Common/Process.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::td;
namespace fs = llvm::sys::fs;

static LogicalResult cannotWrite(StringRef path, const Twine &reason) {
  return reportError("cannot write '" + path + "': " + reason);
}

static LogicalResult fill(llvm::raw_fd_ostream &os, StringRef path,
                          function_ref<LogicalResult(raw_ostream &)> write) {
  LogicalResult written = write(os);
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error ? cannotWrite(path, error.message()) : written;
}

OutputFiles::~OutputFiles() {
  for (auto &[file, path] : pending)
    llvm::consumeError(file.discard());
}

LogicalResult OutputFiles::add(StringRef path,
                               function_ref<void(raw_ostream &)> write) {
  return tryAdd(path, [&](raw_ostream &os) {
    write(os);
    return success();
  });
}

LogicalResult
OutputFiles::tryAdd(StringRef path,
                    function_ref<LogicalResult(raw_ostream &)> write) {
  if (path == "-")
    return write(llvm::outs());
  fs::file_status old;
  bool exists = !fs::status(path, old);
  if (exists && !fs::is_regular_file(old)) {
    std::error_code error;
    llvm::raw_fd_ostream os(path, error);
    return error ? cannotWrite(path, error.message()) : fill(os, path, write);
  }

  if (std::error_code error = fs::access(path, fs::AccessMode::Write);
      exists && error)
    return cannotWrite(path, error.message());
  // A link keeps pointing at the file.
  SmallString<128> target;
  if (!exists || fs::real_path(path, target))
    target = path;
  if (std::error_code error = fs::make_absolute(target))
    return cannotWrite(path, error.message());
  if (llvm::is_contained(llvm::make_second_range(pending), target.str()))
    return cannotWrite(path, "it is named for two outputs");
  llvm::Expected<fs::TempFile> file = fs::TempFile::create(
      llvm::sys::path::parent_path(target) + "/.td-%%%%%%%%");
  if (!file)
    return cannotWrite(path, toString(file.takeError()));
  if (exists)
    (void)fs::setPermissions(file->FD, old.permissions());
  llvm::raw_fd_ostream os(file->FD, /*shouldClose=*/false);
  pending.emplace_back(std::move(*file), target.str());
  return fill(os, path, write);
}

LogicalResult OutputFiles::commit() {
  if (failed(flushStandardOutput()))
    return failure();
  while (!pending.empty()) {
    auto [file, path] = std::move(pending.back());
    pending.pop_back();
    if (llvm::Error error = file.keep(path))
      return cannotWrite(path, toString(std::move(error)));
  }
  return success();
}
