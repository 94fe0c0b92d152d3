//===- Parser.cpp - Reading the PTX that LLVM writes ----------------------===//

#include "Simulator/Ptx.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/VersionTuple.h"

#include <map>

using namespace llvm;

// LLVM has a Type, a Module and an Instruction too; in here, ours are meant.
namespace mlir::td::sim {

namespace {

/// A token is a word, a string, or one other character; empty at the end.
class Lexer {
public:
  explicit Lexer(StringRef text) : rest(text) { advance(); }

  StringRef peek() const { return token; }
  StringRef take() {
    StringRef taken = token;
    advance();
    return taken;
  }
  bool accept(StringRef expected) {
    if (token != expected)
      return false;
    advance();
    return true;
  }

  unsigned line = 1;

private:
  void advance() {
    while (!rest.empty() && (isSpace(rest[0]) || rest.starts_with("//"))) {
      line += rest[0] == '\n' ? 1 : 0;
      rest = rest.substr(isSpace(rest[0]) ? 1 : rest.find('\n'));
    }
    size_t length = rest.starts_with("\"") ? rest.find('"', 1) + 1 : 0;
    while (length < rest.size() &&
           (isAlnum(rest[length]) || StringRef("_$%.").contains(rest[length])))
      ++length;
    token = rest.take_front(std::max<size_t>(length, 1));
    rest = rest.drop_front(token.size());
  }

  StringRef rest, token;
};

/// After the first error every step does nothing, and every loop ends.
class Parser {
public:
  Parser(StringRef text, function_ref<uint64_t(ArrayRef<uint8_t>)> addGlobal)
      : lexer(text), addGlobal(addGlobal) {}

  Expected<Module> parseModule() {
    Module module;
    while (error.empty() && !lexer.peek().empty()) {
      StringRef word = lexer.take();
      if (word == ".entry")
        parseKernel(module.kernels[lexer.take()]);
      else if (word == ".global" || word == ".const")
        parseGlobal();
      else if (word == ".shared")
        moduleShared.push_back(parseDeclaration());
      else if (word == ".version")
        (void)version.tryParse(lexer.take());
      else if (is_contained({".target", ".address_size"}, word))
        lexer.take();
      else if (!is_contained({".visible", ".weak", ".extern", ";"}, word))
        fail("the directive '" + word + "' is not supported");
    }
    if (!error.empty())
      return createStringError(error);
    return module;
  }

private:
  struct Declaration {
    StringRef name;
    uint64_t elementBytes = 0, bytes = 0;
  };

  void failAt(unsigned line, const Twine &message) {
    if (error.empty())
      error = ("line " + Twine(line) + " of the PTX: " + message).str();
  }
  void fail(const Twine &message) { failAt(lexer.line, message); }
  void expect(StringRef token) {
    if (!lexer.accept(token))
      fail("expected '" + token + "', not '" + lexer.peek() + "'");
  }
  /// Whether there is more before `end`.
  bool isBefore(StringRef end) {
    if (lexer.peek().empty())
      fail("expected '" + end + "'");
    return error.empty() && !lexer.accept(end);
  }

  uint64_t parseNumber() {
    bool isNegative = lexer.accept("-");
    StringRef word = lexer.take().rtrim('U');
    // A float is written as its bits.
    bool isBits = word.consume_front_insensitive("0f") ||
                  word.consume_front_insensitive("0d");
    uint64_t value = 0;
    if (word.getAsInteger(isBits ? 16 : 0, value))
      fail("expected a number, not '" + word + "'");
    return isNegative ? -value : value;
  }

  Declaration parseDeclaration() {
    Declaration declaration;
    while (lexer.peek().starts_with(".")) {
      StringRef word = lexer.take();
      if (word == ".align")
        parseNumber();
      else if (std::optional<Type> type = Type::parse(word.drop_front()))
        declaration.elementBytes = type->bits / 8;
    }
    declaration.name = lexer.take();
    declaration.bytes = declaration.elementBytes;
    for (; lexer.accept("["); expect("]"))
      declaration.bytes = SaturatingMultiply(declaration.bytes, parseNumber());
    if (declaration.bytes >> (Variable::kAddressShift - 1) != 0)
      fail("the variable '" + declaration.name + "' is too large");
    return declaration;
  }

  void parseGlobal() {
    Declaration declaration = parseDeclaration();
    std::vector<uint8_t> data;
    if (lexer.accept("=")) {
      while (isBefore(";")) {
        if (lexer.accept("{") || lexer.accept("}") || lexer.accept(","))
          continue;
        uint64_t value = parseNumber();
        for (uint64_t byte = 0; byte < declaration.elementBytes; ++byte)
          data.push_back(value >> 8 * byte);
      }
    }
    if (error.empty()) {
      data.resize(declaration.bytes);
      globals[declaration.name] = addGlobal(data);
    }
  }

  void declare(Variables &space, const Declaration &declaration) {
    addresses[declaration.name] = space.add(declaration.bytes);
  }

  uint32_t getConstant(uint64_t value) {
    auto [entry, isNew] = constants.try_emplace(value, kernel->numRegisters);
    if (isNew)
      kernel->constants.emplace_back(kernel->numRegisters++, value);
    return entry->second;
  }

  uint32_t parseValue() {
    StringRef name = lexer.peek();
    if (name == "-" || (!name.empty() && isDigit(name[0])))
      return getConstant(parseNumber());
    lexer.take();
    if (auto found = registers.find(name); found != registers.end())
      return found->second;
    if (declared.contains(name) || declared.contains(name.rtrim("0123456789")))
      return registers[name] = kernel->numRegisters++;
    for (const Declaration &declaration : moduleShared)
      if (declaration.name == name && !addresses.contains(name))
        declare(kernel->shared, declaration);
    if (auto found = addresses.find(name); found != addresses.end())
      return getConstant(found->second);
    fail("'" + name + "' is unknown");
    return kZero;
  }

  /// A value, a list in braces, a pair such as `p|q`, or an address.
  void parseOperand(Instruction &instruction, bool isResult) {
    if (lexer.accept("[")) {
      instruction.sources.push_back(parseValue());
      if (lexer.accept("+"))
        instruction.offset = static_cast<int64_t>(parseNumber());
      return expect("]");
    }
    auto &list = isResult ? instruction.results : instruction.sources;
    bool isList = lexer.accept("{");
    do
      list.push_back(parseValue());
    while (lexer.accept(isList ? "," : "|"));
    if (isList)
      expect("}");
  }

  void parseInstruction(StringRef mnemonic) {
    Instruction &instruction = kernel->code.emplace_back();
    instruction.line = lexer.line;
    if (mnemonic == "@") {
      instruction.guardValue = !lexer.accept("!");
      instruction.guard = parseValue();
      mnemonic = lexer.take();
    }
    if (mnemonic.split('.').first == "bra")
      branches.emplace_back(kernel->code.size() - 1, lexer.take());
    for (bool isFirst = true; isBefore(";"); isFirst = false) {
      parseOperand(instruction, isFirst);
      lexer.accept(",");
    }
    if (!decode(mnemonic, instruction))
      failAt(instruction.line,
             "the instruction '" + mnemonic + "' is not supported");
  }

  void parseStatements() {
    while (isBefore("}")) {
      StringRef word = lexer.take();
      if (word == "{") {
        parseStatements();
      } else if (word == ".reg" || word == ".pragma") {
        while (isBefore(";"))
          declared.insert(lexer.take());
      } else if (word == ".shared" || word == ".local") {
        declare(word == ".local" ? kernel->local : kernel->shared,
                parseDeclaration());
      } else if (lexer.accept(":")) {
        labels[word] = kernel->code.size();
      } else if (word != ";") {
        parseInstruction(word);
      }
    }
  }

  void startKernel(Kernel &target) {
    kernel = &target;
    target.maxParameterBytes = version < VersionTuple(8, 1) ? 4096 : 32764;
    addresses = globals;
    constants.clear();
    declared.clear();
    labels.clear();
    branches.clear();
    registers = {{"_", kDiscard}, {"%laneid", kLaneId}};
    for (auto [name, first] :
         {std::pair("%tid.", kThreadId), std::pair("%ntid.", kBlockSize),
          std::pair("%ctaid.", kBlockId), std::pair("%nctaid.", kGridSize)})
      for (unsigned axis = 0; axis < 3; ++axis)
        registers[std::string(name) + "xyz"[axis]] = first + axis;
  }

  void parseKernel(Kernel &target) {
    startKernel(target);
    for (expect("("); isBefore(")"); lexer.accept(","))
      declare(target.parameters, parseDeclaration());
    while (isBefore("{")) {
      if (!is_contained({".maxntid", ".reqntid"}, lexer.take()))
        continue;
      for (target.maxThreads = parseNumber(); lexer.accept(",");)
        target.maxThreads *= parseNumber();
    }
    parseStatements();
    target.code.emplace_back().effect = Effect::Exit;
    for (auto [index, label] : branches) {
      if (!labels.contains(label))
        fail("the label '" + label + "' is unknown");
      target.code[index].offset = static_cast<int64_t>(labels.lookup(label));
    }
  }

  Lexer lexer;
  function_ref<uint64_t(ArrayRef<uint8_t>)> addGlobal;
  std::string error;
  VersionTuple version;
  StringMap<uint64_t> globals;
  std::vector<Declaration> moduleShared;

  Kernel *kernel = nullptr;
  StringMap<uint64_t> addresses;
  StringMap<uint32_t> registers;
  std::map<uint64_t, uint32_t> constants;
  /// The names in `.reg` lines; each also stands for itself plus a number.
  StringSet<> declared;
  StringMap<size_t> labels;
  std::vector<std::pair<size_t, StringRef>> branches;
};

} // namespace

Expected<Module> parsePtx(StringRef text,
                          function_ref<uint64_t(ArrayRef<uint8_t>)> addGlobal) {
  return Parser(text, addGlobal).parseModule();
}

} // namespace mlir::td::sim
