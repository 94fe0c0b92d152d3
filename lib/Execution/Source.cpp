//===- Source.cpp - Reading MLIR as people save it ------------------------===//

#include "TensorDialect/Execution/Source.h"

#include "Execution/Isolation.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::td;

/// What `bytes` are, if they are plainly not MLIR in UTF-8.
static StringRef findWrongFormat(StringRef bytes) {
  // Without a mark, the zeros in the first character tell.
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ||
      (bytes.size() >= 2 && bytes.take_front(2).contains('\0') &&
       llvm::any_of(bytes.take_front(4), [](char c) { return c != 0; })))
    return "text in UTF-16 or UTF-32; save it as UTF-8";
  if (bytes.starts_with("\x93NUMPY"))
    return "a NumPy array, not MLIR";
  if (bytes.starts_with("\x1f\x8b"))
    return "compressed with gzip; unpack it first";
  return {};
}

/// Drops a comment, a string or a word from `rest`, or else one character.
static StringRef takeToken(StringRef &rest) {
  size_t size = 1;
  if (rest.starts_with("//")) {
    size = rest.find_first_of("\r\n");
  } else if (rest.starts_with("->") || rest.starts_with("<=")) {
    size = 2;
  } else if (rest.front() == '"') {
    while (size < rest.size() && rest[size] != '"' && rest[size] != '\n')
      size += rest[size] == '\\' ? 2 : 1;
    ++size;
  } else if (rest.front() == '#' || rest.front() == '!') {
    size = rest.find_if_not(
        [](char c) {
          return llvm::isAlnum(c) || StringRef("_$.-").contains(c);
        },
        1);
  }
  StringRef token = rest.take_front(size);
  rest = rest.drop_front(token.size());
  return token;
}

namespace {
struct Brackets {
  /// The offset at which they first nest too deeply.
  std::optional<size_t> tooDeep;
  bool areClosed = false;
};
} // namespace

/// An alias counts as the text that it stands for.
static Brackets scanBrackets(StringRef text) {
  constexpr StringRef kOpeners = "([{<", kClosers = ")]}>";
  std::string open;
  llvm::StringMap<size_t> aliases;
  size_t *defined = nullptr;
  for (StringRef rest = text; !rest.empty();) {
    StringRef token = takeToken(rest);
    char first = token.front();
    size_t hidden = 0;
    if (first == '#' || first == '!') {
      if (open.empty() && rest.ltrim().starts_with('='))
        defined = &aliases[token];
      else
        hidden = aliases.lookup(token);
    } else if (token.size() > 1) {
      continue;
    } else if (kOpeners.contains(first)) {
      open += first;
    } else if (size_t kind = kClosers.find(first); kind != StringRef::npos) {
      // A `>` may be a comparison, and a `<` may have been one.
      while (first != '>' && open.ends_with('<'))
        open.pop_back();
      if (open.ends_with(kOpeners[kind]))
        open.pop_back();
      if (open.empty())
        defined = nullptr;
    }
    if (open.size() + hidden > kMaxNesting)
      return {token.data() - text.data()};
    if (defined)
      *defined = std::max(*defined, open.size() + hidden);
    if (first == '\n' && open.empty())
      defined = nullptr;
  }
  return {std::nullopt, open.empty()};
}

/// The offset at which an expression has too many operators.
static std::optional<size_t> findLongExpression(StringRef text) {
  size_t operators = 0;
  for (StringRef rest = text; !rest.empty();) {
    bool isNamed = rest.starts_with("div") || rest.starts_with("mod");
    StringRef token = takeToken(rest);
    if (token.size() > 1)
      continue;
    if (StringRef(",:={}").contains(token))
      operators = 0;
    else if ((isNamed || StringRef("+-*").contains(token)) &&
             ++operators > kMaxAffineOperators)
      return token.data() - text.data();
  }
  return std::nullopt;
}

/// What to do about the first op or type of a front end's own dialect.
static std::string explainForeignDialect(StringRef text) {
  constexpr StringLiteral kFromTorch =
      "export with output_type=\"linalg-on-tensors\" or \"tosa\"";
  constexpr std::array<std::pair<StringLiteral, StringLiteral>, 8> kRemedies = {
      {{"= stablehlo.", "lower it with --stablehlo-legalize-to-linalg, and "
                        "print what that leaves in the generic syntax"},
       {"= chlo.", "lower it with --chlo-legalize-to-stablehlo and "
                   "--stablehlo-legalize-to-linalg"},
       {"!torch.", kFromTorch},
       {"= torch.", kFromTorch},
       {"= \"torch.", kFromTorch},
       {"= onnx.", "lower it to linalg or TOSA"},
       {"= \"onnx.", "lower it to linalg or TOSA"},
       {"= tm_tensor.", "print the module in the generic syntax, with "
                        "--mlir-print-op-generic or "
                        "get_asm(print_generic_op_form=True)"}}};
  for (auto [start, remedy] : kRemedies) {
    StringRef name =
        text.substr(text.find(start)).ltrim("= \"").take_while([](char c) {
          return llvm::isAlnum(c) || StringRef("!._").contains(c);
        });
    if (!name.empty())
      return ("'" + name + "' cannot be read; " + remedy).str();
  }
  return "";
}

std::string td::guessDamage(llvm::MemoryBufferRef file) {
  if (isBytecode(file))
    return "";
  return scanBrackets(file.getBuffer()).areClosed
             ? explainForeignDialect(file.getBuffer())
             : "a bracket is still open at the end of the file; it is cut off, "
               "or lacks one";
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
td::screenSource(std::unique_ptr<llvm::MemoryBuffer> file) {
  if (isBytecode(*file))
    return file;
  StringRef text = file->getBuffer(), name = file->getBufferIdentifier();
  if (StringRef format = findWrongFormat(text); !format.empty())
    return llvm::createStringError("'" + name + "' is " + format);
  if (std::optional<size_t> offset = scanBrackets(text).tooDeep)
    return llvm::createStringError(
        "'" + name + "' is nested too deeply: on line " +
        Twine(text.take_front(*offset).count('\n') + 1) +
        ", its brackets pass the limit of " + Twine(kMaxNesting) + " levels");
  if (std::optional<size_t> offset = findLongExpression(text))
    return llvm::createStringError(
        "'" + name + "' is nested too deeply: on line " +
        Twine(text.take_front(*offset).count('\n') + 1) +
        ", an affine expression passes the limit of " +
        Twine(kMaxAffineOperators) + " operators");
  if (text.consume_front("\xef\xbb\xbf"))
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  return file;
}

/// Empties `module` if its regions nest too deeply, since its destructor would
/// recurse too.
static LogicalResult verifyRegionNesting(ModuleOp module) {
  std::vector<std::pair<Operation *, size_t>> outerFirst = {{module, 0}};
  for (size_t next = 0; next < outerFirst.size(); ++next) {
    auto [outer, depth] = outerFirst[next];
    for (Region &region : outer->getRegions())
      for (Operation &op : region.getOps())
        if (op.getNumRegions() != 0)
          outerFirst.emplace_back(&op, depth + 1);
  }
  if (outerFirst.back().second <= kMaxNesting)
    return success();
  for (auto [op, depth] : llvm::reverse(llvm::drop_begin(outerFirst))) {
    op->dropAllReferences();
    op->dropAllDefinedValueUses();
    op->erase();
  }
  return emitError(UnknownLoc::get(module.getContext()))
         << "the module is nested too deeply: its regions pass the limit of "
         << kMaxNesting << " levels";
}

OwningOpRef<ModuleOp> td::parseSource(std::unique_ptr<llvm::MemoryBuffer> file,
                                      llvm::SourceMgr &sources,
                                      MLIRContext &context) {
  auto screened = screenSource(std::move(file));
  if (!screened) {
    emitError(UnknownLoc::get(&context), toString(screened.takeError()));
    return nullptr;
  }
  sources.AddNewSourceBuffer(std::move(*screened), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(
      sources, ParserConfig(&context, /*verifyAfterParse=*/false));
  if (!module) {
    llvm::MemoryBufferRef bytes =
        *sources.getMemoryBuffer(sources.getMainFileID());
    std::string damage =
        isBytecode(bytes)
            ? "the bytecode cannot be read; it may be cut off, or damaged"
            : guessDamage(bytes);
    if (!damage.empty())
      emitRemark(UnknownLoc::get(&context), damage);
    return nullptr;
  }
  if (failed(verifyRegionNesting(*module)) || failed(verify(*module)))
    return nullptr;
  return module;
}

runtime::Status
td::withParsedModule(std::string source, std::string name,
                     std::function<LogicalResult(ModuleOp)> use) {
  return runIsolated([source = std::move(source), name = std::move(name),
                      use = std::move(use)](const std::atomic<bool> &stops) {
    DialectRegistry registry;
    registerDialects(registry);
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    context.printOpOnDiagnostic(false);
    // Without its passes and patterns, abandoned work soon fails.
    context.registerActionHandler(
        [&](function_ref<void()> perform, const tracing::Action &) {
          if (!stops.load(std::memory_order_relaxed))
            perform();
        });
    llvm::SourceMgr sources;
    std::string diagnostics;
    llvm::raw_string_ostream os(diagnostics);
    SourceMgrDiagnosticHandler handler(sources, &context, os);
    OwningOpRef<ModuleOp> module = parseSource(
        llvm::MemoryBuffer::getMemBuffer(source, name), sources, context);
    return module && succeeded(use(*module))
               ? runtime::Status()
               : runtime::Status::error(StringRef(diagnostics).trim().str(), "",
                                        TD_ERROR_SOURCE);
  });
}
