//===- Parser.cpp - Reading the PTX that LLVM writes ----------------------===//

#include "Simulator/Interpreter/Ptx.h"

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
    // A kernel may call a function that is defined after it.
    std::vector<Lexer> entries;
    while (error.empty() && !lexer.peek().empty()) {
      StringRef word = lexer.take();
      if (word == ".entry")
        entries.push_back(skipDefinition());
      else if (word == ".func")
        noteFunction();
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
    Module module;
    for (const Lexer &entry : entries) {
      lexer = entry;
      parseKernel(module.kernels[lexer.take()]);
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

  /// The names of a kernel, or of one call of a function.
  struct Scope {
    StringMap<uint64_t> addresses;
    StringMap<uint32_t> registers;
    /// The names in `.reg` lines; each also stands for itself plus a number.
    StringSet<> declared;
    /// A call's parameters belong to its thread, so they are in local memory.
    StringSet<> callParameters;
    StringMap<size_t> labels;
    std::vector<std::pair<size_t, StringRef>> branches;
    unsigned depth = 0;
  };
  static constexpr unsigned kMaxCallDepth = 16;
  static constexpr StringLiteral kReturnLabel = "<return>";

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

  /// Returns where the kernel or function starts.
  Lexer skipDefinition() {
    Lexer start = lexer;
    while (lexer.peek() != "{" && isBefore(";"))
      lexer.take();
    if (lexer.accept("{"))
      skipBlock();
    return start;
  }

  void skipBlock() {
    while (isBefore("}"))
      if (lexer.take() == "{")
        skipBlock();
  }

  void noteFunction() {
    Lexer start = lexer;
    parseDeclarations();
    StringRef name = lexer.take();
    while (!is_contained({"{", ";", ""}, lexer.peek()))
      lexer.take();
    if (!lexer.accept("{"))
      return;
    functions.insert_or_assign(name, start);
    skipBlock();
  }

  /// A list in parentheses, if there is one.
  SmallVector<Declaration> parseDeclarations() {
    SmallVector<Declaration> list;
    if (lexer.accept("("))
      for (; isBefore(")"); lexer.accept(","))
        list.push_back(parseDeclaration());
    return list;
  }

  void declare(Variables &space, const Declaration &declaration) {
    scope.addresses[declaration.name] = space.add(declaration.bytes);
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
    if (auto found = scope.registers.find(name); found != scope.registers.end())
      return found->second;
    if (scope.declared.contains(name) ||
        scope.declared.contains(name.rtrim("0123456789")))
      return scope.registers[name] = kernel->numRegisters++;
    if (auto found = scope.addresses.find(name); found != scope.addresses.end())
      return getConstant(found->second);
    for (const Declaration &declaration : moduleShared) {
      if (declaration.name != name)
        continue;
      auto [entry, isNew] = sharedAddresses.try_emplace(name);
      if (isNew)
        entry->second = kernel->shared.add(declaration.bytes);
      return getConstant(entry->second);
    }
    fail("'" + name + "' is unknown");
    return kZero;
  }

  /// A value, a list in braces, a pair such as `p|q`, or an address.
  void parseOperand(Instruction &instruction, bool isResult) {
    if (lexer.accept("[")) {
      if (scope.callParameters.contains(lexer.peek()))
        instruction.space = Space::Local;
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
    StringRef name = mnemonic.split('.').first;
    if (name == "bra") {
      scope.branches.emplace_back(kernel->code.size() - 1, lexer.take());
    } else if (name == "ret" && scope.depth != 0) {
      scope.branches.emplace_back(kernel->code.size() - 1, kReturnLabel);
      mnemonic = "bra";
    }
    for (bool isFirst = true; isBefore(";"); isFirst = false) {
      parseOperand(instruction, isFirst);
      lexer.accept(",");
    }
    bool isLocal = instruction.space == Space::Local;
    if (!decode(mnemonic, instruction))
      failAt(instruction.line,
             "the instruction '" + mnemonic + "' is not supported");
    if (isLocal)
      instruction.space = Space::Local;
  }

  /// The function's body takes the place of the call.
  void parseCall() {
    StringRef name;
    SmallVector<uint64_t> actuals;
    while (isBefore(";")) {
      StringRef word = lexer.take();
      if (scope.callParameters.contains(word))
        actuals.push_back(scope.addresses.lookup(word));
      else if (!is_contained({"(", ")", ","}, word))
        name = word;
    }
    auto function = functions.find(name);
    if (function == functions.end())
      return fail("the function '" + name + "' is not defined");
    if (scope.depth == kMaxCallDepth)
      return fail("the function '" + name + "' is recursive");

    Lexer resume = std::exchange(lexer, function->second);
    Scope caller = std::exchange(scope, createScope(scope.depth + 1));
    SmallVector<Declaration> formals = parseDeclarations();
    lexer.take();
    formals.append(parseDeclarations());
    if (formals.size() != actuals.size())
      fail("a call of '" + name + "' has the wrong number of parameters");
    for (auto [formal, address] : zip(formals, actuals)) {
      scope.addresses[formal.name] = address;
      scope.callParameters.insert(formal.name);
    }
    while (isBefore("{"))
      lexer.take();
    parseBody();
    lexer = resume;
    scope = std::move(caller);
  }

  void parseStatements() {
    while (isBefore("}")) {
      StringRef word = lexer.take();
      if (word == "{") {
        parseStatements();
      } else if (word == ".reg" || word == ".pragma") {
        while (isBefore(";"))
          scope.declared.insert(lexer.take());
      } else if (word == ".shared" || word == ".local") {
        declare(word == ".local" ? kernel->local : kernel->shared,
                parseDeclaration());
      } else if (word == ".param") {
        Declaration parameter = parseDeclaration();
        declare(kernel->local, parameter);
        scope.callParameters.insert(parameter.name);
      } else if (word.split('.').first == "call") {
        parseCall();
      } else if (lexer.accept(":")) {
        scope.labels[word] = kernel->code.size();
      } else if (word != ";") {
        parseInstruction(word);
      }
    }
  }

  void parseBody() {
    parseStatements();
    scope.labels[kReturnLabel] = kernel->code.size();
    for (auto [index, label] : scope.branches) {
      if (!scope.labels.contains(label))
        fail("the label '" + label + "' is unknown");
      kernel->code[index].offset =
          static_cast<int64_t>(scope.labels.lookup(label));
    }
  }

  Scope createScope(unsigned depth) const {
    Scope fresh;
    fresh.depth = depth;
    fresh.addresses = globals;
    fresh.registers = {{"_", kDiscard}, {"%laneid", kLaneId}};
    for (auto [name, first] :
         {std::pair("%tid.", kThreadId), std::pair("%ntid.", kBlockSize),
          std::pair("%ctaid.", kBlockId), std::pair("%nctaid.", kGridSize)})
      for (unsigned axis = 0; axis < 3; ++axis)
        fresh.registers[std::string(name) + "xyz"[axis]] = first + axis;
    return fresh;
  }

  void parseKernel(Kernel &target) {
    kernel = &target;
    target.maxParameterBytes = version < VersionTuple(8, 1) ? 4096 : 32764;
    constants.clear();
    sharedAddresses.clear();
    scope = createScope(0);
    for (const Declaration &parameter : parseDeclarations())
      declare(target.parameters, parameter);
    while (isBefore("{")) {
      if (!is_contained({".maxntid", ".reqntid"}, lexer.take()))
        continue;
      for (target.maxThreads = parseNumber(); lexer.accept(",");)
        target.maxThreads *= parseNumber();
    }
    parseBody();
    target.code.emplace_back().effect = Effect::Exit;
  }

  Lexer lexer;
  function_ref<uint64_t(ArrayRef<uint8_t>)> addGlobal;
  std::string error;
  VersionTuple version;
  StringMap<uint64_t> globals;
  std::vector<Declaration> moduleShared;
  StringMap<Lexer> functions;

  Kernel *kernel = nullptr;
  std::map<uint64_t, uint32_t> constants;
  /// Of the module's shared variables that the kernel uses.
  StringMap<uint64_t> sharedAddresses;
  Scope scope;
};

} // namespace

Expected<Module> parsePtx(StringRef text,
                          function_ref<uint64_t(ArrayRef<uint8_t>)> addGlobal) {
  return Parser(text, addGlobal).parseModule();
}

} // namespace mlir::td::sim
