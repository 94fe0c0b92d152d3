//===- SharedLibrary.cpp - An artifact as a library and a header ----------===//

#include "TensorDialect/Execution/Artifacts.h"

#include "Execution/Jit.h"
#include "TensorDialect/Conversion/CudaToolkit.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::td;
namespace fs = llvm::sys::fs;

static std::string toIdentifier(StringRef name) {
  std::string identifier = name.empty() || llvm::isDigit(name[0]) ? "td_" : "";
  for (char character : name)
    identifier += llvm::isAlnum(character) ? character : '_';
  return identifier;
}

static std::string writeHeader(const CompiledFunction &function,
                               StringRef name) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "// Written by tensor-compile, for "
     << (function.artifact.isForGpu ? "a GPU" : "the CPU")
     << ". Pass the artifact to tdFunctionLoad.\n//\n";
  for (auto [index, argument] : llvm::enumerate(function.arguments))
    os << "// argument " << index << ": " << argument.getType() << "\n";
  for (auto [index, result] : llvm::enumerate(function.results))
    os << "// result " << index << ": " << result.getType() << "\n";
  os << llvm::formatv(R"(
#pragma once

#include <TensorDialect/CAPI/Runtime.h>

#define {0}_NUM_ARGUMENTS {2}
#define {0}_NUM_RESULTS {3}

#ifdef __cplusplus
extern "C" const TdArtifact {1}_artifact;
#else
extern const TdArtifact {1}_artifact;
#endif
)",
                      name.upper(), name, function.arguments.size(),
                      function.results.size());
  return text;
}

/// It spells `TdArtifact` out, so that linking needs no header of ours.
static std::string writeDescriptor(StringRef bytes, StringRef name) {
  std::string text = "static const unsigned char bytes[] = {";
  for (uint8_t byte : bytes)
    text += std::to_string(byte) + ",\n";
  return text + llvm::formatv(R"(};
void {1}(void);
const struct {{ __UINT32_TYPE__ version; __UINT64_TYPE__ size; const void *data; void (*entry)(void); }
    {0}_artifact = {{{2}, sizeof(bytes), bytes, {1}};
)",
                              name, kEntrySymbol, TD_ABI_VERSION)
                    .str();
}

static llvm::Expected<std::string> runLinker(StringRef object,
                                             StringRef source) {
  llvm::ErrorOr<std::string> compiler = llvm::sys::findProgramByName(
      llvm::sys::Process::GetEnv("CC").value_or("cc"));
  if (!compiler)
    return llvm::createStringError("a shared library is linked by a C "
                                   "compiler; put cc on the PATH, or set CC");
  SmallString<128> folder;
  if (std::error_code error = fs::createUniqueDirectory("td", folder))
    return llvm::createStringError("cannot create a temporary folder: " +
                                   error.message());
  llvm::scope_exit cleanup([&] { (void)fs::remove_directories(folder); });
  std::string stem = folder.str().str() + "/function.", log = stem + "log";
  for (auto [extension, content] :
       {std::pair("o", object), std::pair("c", source)})
    if (llvm::Error error =
            llvm::writeToOutput(stem + extension, [&](raw_ostream &os) {
              os << content;
              return llvm::Error::success();
            }))
      return error;

  std::string message;
  int status = llvm::sys::ExecuteAndWait(
      *compiler,
      {*compiler, "-shared", "-fPIC", "-Wl,-z,defs", "-o", stem + "so",
       stem + "c", stem + "o", "-lm"},
      std::nullopt, {std::nullopt, log, log}, 0, 0, &message);
  auto output = llvm::MemoryBuffer::getFile(status == 0 ? stem + "so" : log);
  if (status == 0 && output)
    return (*output)->getBuffer().str();
  return llvm::createStringError(
      *compiler + " failed: " + (output ? (*output)->getBuffer().trim() : "") +
      message);
}

llvm::Expected<SharedLibrary>
td::linkSharedLibrary(CompiledFunction function, StringRef name,
                      ArrayRef<std::string> chips) {
  runtime::Artifact &artifact = function.artifact;
  for (runtime::Artifact::Kernels &kernels : artifact.kernels) {
    for (StringRef chip : chips) {
      llvm::Expected<std::string> cubin = assemblePtx(kernels.ptx, chip);
      if (!cubin)
        return cubin.takeError();
      kernels.cubins.push_back({0, *cubin});
      chip.drop_until(llvm::isDigit)
          .take_while(llvm::isDigit)
          .getAsInteger(10, kernels.cubins.back().chip);
    }
  }
  std::string identifier = toIdentifier(name),
              object = std::exchange(artifact.object, "");
  llvm::Expected<std::string> library =
      runLinker(object, writeDescriptor(artifact.serialize(), identifier));
  if (!library)
    return library.takeError();
  return SharedLibrary{*library, writeHeader(function, identifier)};
}
