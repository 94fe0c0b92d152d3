//===- ParserFuzzer.cpp - libFuzzer, for each parser of ours --------------===//
//
// TD_FUZZ names the parser. `scripts/sanitize fuzz` runs them all.
//
//===----------------------------------------------------------------------===//

#include "Execution/Cache/DiskCache.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "TensorDialect/Execution/Source.h"
#include "mlir/Pass/PassManager.h"
#include "tensor-run/Npy.h"
#include "llvm/Support/FileSystem.h"

#include <random>

using namespace mlir;
using namespace mlir::td;

static void expect(bool holds, const char *claim) {
  if (!holds)
    llvm::reportFatalInternalError(claim);
}

static void fuzzNpy(StringRef bytes) {
  static std::unique_ptr<runtime::Device> host = runtime::createCpuDevice(1);
  auto rewrite = [](StringRef file) {
    std::string written;
    llvm::raw_string_ostream os(written);
    if (auto array = llvm::expectedToOptional(readNpy(file, *host)))
      writeNpy(os, *array);
    return written;
  };
  std::string written = rewrite(bytes);
  expect(rewrite(written) == written, "what is written reads back");
}

/// What parses is printed, parsed again, optimized and lowered.
static void fuzzSyntax(StringRef text) {
  // Upstream's parser of linalg.transpose crashes on a malformed list.
  if (text.contains("linalg."))
    return;
  auto use = [](ModuleOp module) {
    std::string printed;
    llvm::raw_string_ostream(printed) << module;
    auto accept = [](ModuleOp) { return success(); };
    expect(!withParsedModule(printed, "printed", accept).failed(),
           "what is printed parses");
    PassManager pm(module.getContext());
    pm.addPass(createOptimizePass());
    pm.addPass(createConvertTDToLinalgPass({/*reportValues=*/true}));
    return pm.run(module);
  };
  runtime::Status status = withParsedModule(text.str(), "fuzzed", use);
  expect(!status.getMessage().starts_with("error: the compiler crashed"),
         "the compiler does not crash");
}

static void fuzzArtifact(StringRef bytes) {
  runtime::Artifact read, again;
  (void)runtime::Artifact::deserialize(bytes, read);
  // The same fields with a right checksum, which no fuzzer could find.
  std::string sealed = read.serialize();
  if (runtime::Artifact::deserialize(sealed, again).failed())
    return;
  expect(again.serialize() == sealed, "what is written reads back");
  for (const runtime::Guard &guard : again.arguments) {
    TdTensor tensor{.dtype = guard.dtype,
                    .device = {TD_CPU, 0},
                    .rank = static_cast<int32_t>(guard.sizes.size())};
    std::fill_n(tensor.sizes, tensor.rank, 2);
    std::string why;
    expect(runtime::complyWith(tensor, guard, tensor.device, &why) ||
               !why.empty(),
           "a guard says why it fails");
  }
}

/// The input overwrites a part of a sound entry, which is then missed or whole.
static void fuzzCache(StringRef damage) {
  static SmallString<128> folder;
  if (folder.empty())
    expect(!llvm::sys::fs::createUniqueDirectory("td", folder),
           "there is a temporary folder");
  CacheEntry entry(folder, {"key"});
  runtime::Artifact artifact{
      .arguments = {{.dtype = {TD_INT, 32}, .sizes = {2}, .strides = {1}}},
      .kernels = {{"name", "ptx"}},
      .object = "code"};
  entry.write(artifact, 1 << 20);
  expect(entry.read().has_value(), "a sound entry is found");
  std::error_code error;
  std::string path = llvm::sys::fs::directory_iterator(folder, error)->path();
  if (damage.size() >= 2) {
    llvm::raw_fd_ostream os(path, error, llvm::sys::fs::CD_OpenExisting);
    os.seek(uint64_t{2} * damage.bytes_begin()[0]);
    os << damage.drop_front();
  }
  std::optional<runtime::Artifact> found = entry.read();
  expect(!found || found->serialize() == artifact.serialize(),
         "a damaged entry is missed");
}

/// Puts another number or word in the place of one, which often still parses.
static std::string replaceWord(std::string text, std::minstd_rand &random) {
  static const std::vector<std::vector<StringRef>> kinds = {
      {"0", "1", "2", "3", "4", "6", "8", "-1", "-2", "?", "33", "4294967296",
       "9223372036854775807", "-9223372036854775808"},
      {"f32", "i64", "i32", "i1", "i8", "ui8", "i3", "f16", "bf16", "index",
       "f8E5M2", "complex<f32>"},
      {"view", "copy", "auto"},
      {"td.tile", "td.expand", "td.permute", "td.reshape auto"},
      {"td.clone", "td.contiguous"},
      {"order", "strides"},
      {"%x", "%n", "%0", "%1"},
      {"4x", "", "0x", "1x", "?x", "?x?x"}};
  const std::vector<StringRef> &kind =
      kinds[random() % 2 == 0 ? 0 : random() % kinds.size()];
  StringRef old = kind[random() % kind.size()],
            word = kind[random() % kind.size()];
  // A type must change wherever it is written.
  bool replacesAll = !old.empty() && random() % 2 == 0;
  size_t at = text.find(old, replacesAll ? 0 : random() % (text.size() + 1));
  for (; at != std::string::npos;
       at = replacesAll ? text.find(old, at + word.size()) : std::string::npos)
    text.replace(at, old.size(), word);
  return text;
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  std::string text(data, size);
  bool keepsSyntax = StringRef(text).contains("func.func") && random() % 4 != 0;
  for (int tries = 0; keepsSyntax && tries < 20; ++tries)
    if (std::string changed = replaceWord(text, random); changed != text)
      return changed.copy(data, room);
  return LLVMFuzzerMutate(data, size, room);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const llvm::StringMap<void (*)(StringRef)> parsers = {
      {"artifact", fuzzArtifact},
      {"cache", fuzzCache},
      {"npy", fuzzNpy},
      {"syntax", fuzzSyntax}};
  static auto *fuzz = parsers.lookup(StringRef(std::getenv("TD_FUZZ")));
  expect(fuzz != nullptr, "TD_FUZZ is artifact, cache, npy or syntax");
  fuzz({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
